//! A browser's session. It is in a cookie that scripts cannot read.
//!
//! The cookie counts only beside the console's own header. Another site's page cannot send that
//! without asking first, and the gateway never says yes, so no request can be forged across sites.

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue,
    header::{COOKIE, ORIGIN},
};
use outlay_api::{
    Refusal, Result, Rpc,
    time::{self, SECOND},
    v1::{
        EndSessionRequest, FinishSingleSignOnRequest, LoginRequest, Session, SignInWithCodeRequest,
        SignInWithPasskeyRequest,
    },
};
use prost::Message;

use crate::Call;

const CONSOLE_HEADER: &str = "outlay-console";
const SIGN_INS: [&str; 4] = [
    LoginRequest::METHOD.path,
    SignInWithPasskeyRequest::METHOD.path,
    FinishSingleSignOnRequest::METHOD.path,
    SignInWithCodeRequest::METHOD.path,
];

pub fn credential(headers: &HeaderMap) -> Option<&str> {
    let (name, _) = headers.contains_key(CONSOLE_HEADER).then(|| name(headers))?;
    let mut cookies = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|header| header.to_str().ok())
        .flat_map(|header| header.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='))
}

/// Moves a new session's token from the response to a cookie, or clears one that has ended.
pub fn after(call: &Call, request: &[u8], response: Bytes) -> Result<(Bytes, Option<HeaderValue>)> {
    let is_sign_out = || call.method.path == EndSessionRequest::METHOD.path && request.is_empty();
    let (response, token, seconds) = match call.headers.contains_key(CONSOLE_HEADER) {
        true if SIGN_INS.contains(&call.method.path) => {
            let mut session = Session::decode(response).map_err(Refusal::internal)?;
            let token = std::mem::take(&mut session.token);
            let left = session.expire_time.map_or(0, time::micros) - call.gateway.parts.clock.now();
            (session.encode_to_vec().into(), token, left / SECOND)
        }
        true if is_sign_out() => (response, String::new(), 0),
        _ => return Ok((response, None)),
    };
    let (name, secure) = name(&call.headers);
    let cookie =
        format!("{name}={token}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}");
    Ok((response, Some(cookie.try_into().map_err(Refusal::internal)?)))
}

/// Under TLS, a name that no other subdomain can set. Otherwise one for each port, since a browser
/// shares its cookies among all the servers on localhost.
fn name(headers: &HeaderMap) -> (String, &'static str) {
    let origin = headers.get(ORIGIN).and_then(|origin| origin.to_str().ok()).unwrap_or_default();
    if origin.starts_with("https://") {
        return ("__Host-outlay".into(), "; Secure");
    }
    (
        format!(
            "outlay-{}",
            origin.rsplit(':').next().and_then(|port| port.parse::<u16>().ok()).unwrap_or(80)
        ),
        "",
    )
}
