//! Reading requests and writing replies.

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode};
use outlay_api::{Reason, Refusal, Result};
use outlay_client::Client;
use outlay_runtime::{serve, web};
use tonic::body::Body;

pub type Incoming = Request<Bytes>;
pub type Reply = Response<Body>;

pub async fn receive(request: Request<Body>) -> Result<Incoming> {
    let (head, body) = request.into_parts();
    Ok(Request::from_parts(head, web::read_body(body).await?))
}

/// Empty if it is missing.
pub fn header<'a>(request: &'a Incoming, name: &str) -> Result<&'a str> {
    let bytes = request.headers().get(name).map_or(&[][..], HeaderValue::as_bytes);
    str::from_utf8(bytes).map_err(|_| Refusal::invalid(name, "it is not UTF-8"))
}

/// A client with the request's own credential, which Outlay judges as it would any other.
pub fn as_caller(client: &Client, request: &Incoming) -> Result<Client> {
    let missing = || {
        Refusal::new(
            Reason::BadCredential,
            "Send your Outlay key or token as `authorization: Bearer …`.",
        )
    };
    let client = client.with_credential(serve::bearer(request.headers()).ok_or_else(missing)?)?;
    Ok(match header(request, "outlay-workspace")? {
        "" => client,
        workspace => client.in_workspace(workspace.parse()?),
    })
}

pub fn reply(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    web::respond(status, web::JSON, Body::new(http_body_util::Full::new(body.into())))
}

pub fn with_header(mut reply: Reply, name: &'static str, value: impl AsRef<[u8]>) -> Reply {
    if let Ok(value) = HeaderValue::from_bytes(value.as_ref()) {
        reply.headers_mut().insert(name, value);
    }
    reply
}
