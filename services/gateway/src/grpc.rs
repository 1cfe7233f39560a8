//! gRPC's framing. Messages pass through as bytes: only the service that acts on one decodes it.

use std::convert::Infallible;

use bytes::{BufMut, Bytes};
use futures_util::{StreamExt, future::ready, stream};
use http::{HeaderMap, HeaderValue, Response, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use outlay_api::{Refusal, Result};
use tonic::{Status, body::Body};

use crate::Call;

pub async fn handle(call: Option<Call>, body: Body) -> Response<Body> {
    let Some(call) = call else {
        return Status::unimplemented("Outlay has no such method.").into_http();
    };
    answer(call, body).await.unwrap_or_else(|refusal| status(refusal).into_http())
}

async fn answer(call: Call, body: Body) -> Result<Response<Body>> {
    let (context, body) = call.receive(body).await?;
    let request = unframe(body)?;
    let body = if call.method.is_stream {
        let messages = Box::pin(call.stream(request)).await?;
        let frames = messages.map(|message| {
            message.map_or_else(|refusal| end(Some(refusal)), |message| frame(&message))
        });
        // The first trailers end the body, so these last are sent only if there was no refusal.
        Body::new(StreamBody::new(
            frames.chain(stream::once(ready(end(None)))).map(Ok::<_, Infallible>),
        ))
    } else {
        Body::new(StreamBody::new(stream::iter(
            [frame(&call.unary(context, request).await?), end(None)].map(Ok::<_, Infallible>),
        )))
    };
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    Ok(response)
}

fn unframe(body: Bytes) -> Result<Bytes> {
    match body.split_first_chunk::<5>() {
        Some(([0, length @ ..], message))
            if usize::try_from(u32::from_be_bytes(*length)) == Ok(message.len()) =>
        {
            Ok(body.slice_ref(message))
        }
        Some(([1, _, _, _, _], _)) => {
            Err(Refusal::invalid("request", "it is compressed; send it as it is"))
        }
        _ => Err(Refusal::invalid("request", "it is not one gRPC message")),
    }
}

fn frame(message: &[u8]) -> Frame<Bytes> {
    let mut framed = Vec::with_capacity(5 + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len().try_into().unwrap_or(u32::MAX));
    framed.put_slice(message);
    Frame::data(framed.into())
}

fn end(refusal: Option<Refusal>) -> Frame<Bytes> {
    let mut trailers = HeaderMap::with_capacity(1);
    match refusal {
        Some(refusal) => drop(status(refusal).add_header(&mut trailers)),
        None => drop(trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"))),
    }
    Frame::trailers(trailers)
}

fn status(refusal: Refusal) -> Status {
    crate::count(&refusal);
    refusal.into()
}
