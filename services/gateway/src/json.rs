//! The same API as JSON over HTTP, as Connect's unary calls have it: POST to the method's path.
//! A stream comes as one object a line.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{
    Request, Response, StatusCode,
    header::{CONTENT_TYPE, SET_COOKIE},
};
use http_body::Frame;
use http_body_util::StreamBody;
use outlay_api::{Reason, Refusal, Result, json};
use outlay_runtime::web::{JSON, refuse, respond};
use tonic::body::Body;

use crate::{Call, cookie};

pub async fn handle(call: Option<Call>, request: Request<Body>) -> Response<Body> {
    let Some(call) = call else {
        let message = "Outlay has no such method. A path is like /outlay.v1.SpendService/GetSpend.";
        return refuse(None, &Refusal::new(Reason::NotFound, message));
    };
    let content_type = call.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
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
    answer(call, request.into_body())
        .await
        .inspect_err(crate::count)
        .unwrap_or_else(|refusal| refuse(None, &refusal))
}

async fn answer(call: Call, body: Body) -> Result<Response<Body>> {
    let method = call.method;
    let (context, body) = call.receive(body).await?;
    let request = Bytes::from(json::read_request(&method, &body)?);
    if !method.is_stream {
        let (response, cookie) =
            cookie::after(&call, &request, call.unary(context, request.clone()).await?)?;
        let mut response =
            respond(StatusCode::OK, JSON, Body::new(json::write_response(&method, &response)?));
        response.headers_mut().extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
        return Ok(response);
    }
    let lines = call.stream(request).await?.map(move |message| {
        let line = message.and_then(|message| json::write_response(&method, &message));
        let line = line.unwrap_or_else(|refusal| json::write_refusal(&refusal).to_string());
        Ok::<_, Infallible>(Frame::data(Bytes::from(line + "\n")))
    });
    Ok(respond(StatusCode::OK, "application/x-ndjson", Body::new(StreamBody::new(lines))))
}
