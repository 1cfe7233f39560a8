//! Reading requests and writing replies.

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use outlay_api::{Reason, Refusal, Result, json};
use outlay_client::Client;
use outlay_runtime::serve;
use tonic::body::Body;

const REQUEST_BYTES_MAX: usize = 1024 * 1024;

pub type Incoming = Request<Bytes>;
pub type Reply = Response<Body>;

pub async fn receive(request: Request<Body>) -> Result<Incoming> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, REQUEST_BYTES_MAX).collect().await;
    let body = body.map_err(|error| {
        Refusal::invalid("body", format!("{error}; send all of it, and at most 1 MiB"))
    })?;
    Ok(Request::from_parts(head, body.to_bytes()))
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
    let mut reply = Response::new(Body::new(http_body_util::Full::new(body.into())));
    *reply.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    reply
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

pub fn with_header(mut reply: Reply, name: &'static str, value: impl AsRef<[u8]>) -> Reply {
    if let Ok(value) = HeaderValue::from_bytes(value.as_ref()) {
        reply.headers_mut().insert(name, value);
    }
    reply
}

pub fn refuse(refusal: &Refusal) -> Reply {
    reply(json::status(refusal).1, json::write_refusal(refusal).to_string())
}
