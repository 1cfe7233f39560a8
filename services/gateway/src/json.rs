//! The same API as JSON over HTTP, as Connect's unary calls have it: POST to the method's path.

use http::{
    HeaderValue, Request, Response, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
};
use http_body_util::{BodyExt, Limited};
use outlay_api::{Reason, Refusal, Result, json};
use tonic::{Code, body::Body};

use crate::{Admitted, REQUEST_BYTES_MAX};

const JSON: &str = "application/json";
/// The same for every id, real or not: a link is no credential, and fetching it changes nothing.
const CARD_PAGE: &str = "A payment may be waiting for your approval in Outlay.\n\n\
    To see it, run `outlay approval list`. Then run `outlay approval approve ID` or \
    `outlay approval decline ID`.\n";

pub async fn handle(
    admitted: Option<Result<Admitted<'_>>>,
    request: Request<Body>,
) -> Response<Body> {
    let Some(admitted) = admitted else {
        if request.uri().path().split('/').nth(1) == Some("confirm") {
            return respond(StatusCode::OK, "text/plain; charset=utf-8", CARD_PAGE.into());
        }
        let message = "Outlay has no such method. A path is like /outlay.v1.SpendService/GetSpend.";
        return refuse(None, &Refusal::new(Reason::NotFound, message));
    };
    let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = content_type.and_then(|value| value.split(';').next()).unwrap_or_default();
    if request.method() != http::Method::POST {
        return refuse(
            Some(StatusCode::METHOD_NOT_ALLOWED),
            &Refusal::invalid("method", "use POST"),
        );
    } else if !media_type.trim().eq_ignore_ascii_case(JSON) {
        let refusal = Refusal::invalid("content-type", "send application/json, or use gRPC");
        return refuse(Some(StatusCode::UNSUPPORTED_MEDIA_TYPE), &refusal);
    }
    match call(admitted, request.into_body()).await {
        Ok(body) => respond(StatusCode::OK, JSON, body),
        Err(refusal) => refuse(None, &refusal),
    }
}

async fn call(admitted: Result<Admitted<'_>>, body: Body) -> Result<String> {
    let admitted = admitted?;
    let method = admitted.context.method;
    let body = Limited::new(body, REQUEST_BYTES_MAX).collect().await.map_err(|error| {
        Refusal::invalid("body", format!("{error}; send all of it, and at most 1 MiB"))
    })?;
    let request = json::read_request(&method, &body.to_bytes())?;
    json::write_response(&method, &admitted.forward(request.into()).await?)
}

fn refuse(status: Option<StatusCode>, refusal: &Refusal) -> Response<Body> {
    let (code, usual) = match refusal.code() {
        Code::InvalidArgument => ("invalid_argument", StatusCode::BAD_REQUEST),
        Code::FailedPrecondition => ("failed_precondition", StatusCode::BAD_REQUEST),
        Code::Unauthenticated => ("unauthenticated", StatusCode::UNAUTHORIZED),
        Code::PermissionDenied => ("permission_denied", StatusCode::FORBIDDEN),
        Code::NotFound => ("not_found", StatusCode::NOT_FOUND),
        Code::AlreadyExists => ("already_exists", StatusCode::CONFLICT),
        Code::Aborted => ("aborted", StatusCode::CONFLICT),
        Code::Unavailable => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        _ => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
    };
    let (reason, message) = (refusal.reason().as_str_name(), &refusal.message);
    let body = serde_json::json!({ "code": code, "reason": reason, "message": message });
    respond(status.unwrap_or(usual), JSON, body.to_string())
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<Body> {
    let mut response = Response::new(Body::new(body));
    *response.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
