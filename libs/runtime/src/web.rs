//! Plain HTTP bodies and replies, for the ports that serve JSON.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use outlay_api::{Refusal, Result, json};
use tonic::body::Body;

pub const JSON: &str = "application/json";
/// Holds the largest policy file or spend with room to spare.
pub const REQUEST_BYTES_MAX: usize = 1024 * 1024;

pub async fn read_body(body: Body) -> Result<Bytes> {
    let body = Limited::new(body, REQUEST_BYTES_MAX).collect().await;
    let body = body.map_err(|error| {
        Refusal::invalid("body", format!("{error}; send all of it, and at most 1 MiB"))
    })?;
    Ok(body.to_bytes())
}

/// With the refusal's own status, unless another is given.
pub fn refuse(status: Option<StatusCode>, refusal: &Refusal) -> Response<Body> {
    let status = status.unwrap_or(json::status(refusal).1);
    respond(status, JSON, Body::new(json::write_refusal(refusal).to_string()))
}

pub fn respond(status: StatusCode, content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
