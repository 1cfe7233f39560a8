//! gRPC. Messages pass through as bytes: only the service that acts on one decodes it.

use bytes::{Buf, BufMut, Bytes};
use futures_util::TryStreamExt;
use http::{Request, Response};
use tonic::{
    Status,
    body::Body,
    codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    server::Grpc,
};

use crate::{Call, REQUEST_BYTES_MAX};

/// Fits an ordinary spend. The default would allocate 8 KiB twice for each call.
const BUFFER_BYTES: usize = 1024;
const YIELD_BYTES: usize = 32 * 1024;

pub async fn handle(mut call: Option<Call>, request: Request<Body>) -> Response<Body> {
    let mut grpc = Grpc::new(Opaque).max_decoding_message_size(REQUEST_BYTES_MAX);
    let is_stream = call.as_ref().is_some_and(|call| call.method.is_stream);
    let mut take =
        || call.take().ok_or_else(|| Status::unimplemented("Outlay has no such method."));
    if is_stream {
        let stream = tower::service_fn(|request: tonic::Request<Bytes>| {
            let call = take();
            async {
                Ok(tonic::Response::new(
                    call?.stream(request.into_inner()).await?.map_err(Status::from),
                ))
            }
        });
        return Box::pin(grpc.server_streaming(stream, request)).await;
    }
    let forward = tower::service_fn(|request: tonic::Request<Bytes>| {
        let call = take();
        async { Ok(tonic::Response::new(call?.forward(request.into_inner()).await?)) }
    });
    grpc.unary(forward, request).await
}

struct Opaque;

impl Codec for Opaque {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Opaque {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put(message);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, YIELD_BYTES)
    }
}

impl Decoder for Opaque {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, YIELD_BYTES)
    }
}
