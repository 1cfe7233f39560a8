//! The gateway: the public door. It limits, translates and routes, and holds no business rule.
//!
//! It checks only that a credential is genuine. Whether it may make the call is decided behind the
//! gateway, with the configuration in force.

mod cookie;
mod forward;
mod grpc;
mod json;

use std::{collections::HashMap, sync::Arc};

use forward::Call;
use futures_util::future::BoxFuture;
use http::{Request, Response, header::CONTENT_TYPE};
use outlay_api::{Method, PUBLIC_DESCRIPTORS, PUBLIC_METHODS};
pub use outlay_issuer::Issuer;
use outlay_keys::Keys;
use outlay_runtime::{
    Clock, Link,
    serve::{self, CancellationToken},
    web::REQUEST_BYTES_MAX,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tonic::body::Body;

/// Each open stream reads its spend once a second, and keeps a call open behind the gateway.
const STREAMS_MAX: usize = 2048;

pub struct Parts {
    pub policy: Link,
    pub approval: Link,
    pub keys: Arc<Keys>,
    pub issuer: Option<Issuer>,
    pub clock: Clock,
    pub pages: Pages,
}

/// Serves the paths that are not the API's: the console, and MCP.
pub type Pages = Box<dyn Fn(Request<Body>) -> BoxFuture<'static, Response<Body>> + Send + Sync>;

struct Gateway {
    parts: Parts,
    methods: HashMap<&'static str, Method>,
    streams: Arc<Semaphore>,
    stop: CancellationToken,
}

/// Serves the public API as gRPC and as JSON, with health and reflection, until `stop`.
pub async fn serve(
    parts: Parts,
    listener: TcpListener,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let methods = PUBLIC_METHODS.iter().map(|method| (method.path, *method)).collect();
    let gateway = Arc::new(Gateway {
        parts,
        methods,
        streams: Arc::new(Semaphore::new(STREAMS_MAX)),
        stop: stop.clone(),
    });
    serve::port(
        listener,
        PUBLIC_DESCRIPTORS,
        move |request| handle(Arc::clone(&gateway), request),
        stop,
    )
    .await
}

async fn handle(gateway: Arc<Gateway>, mut request: Request<Body>) -> Response<Body> {
    let is_grpc = matches!(
        request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes()),
        Some(b"application/grpc" | b"application/grpc+proto")
    );
    if !is_grpc && !request.uri().path().starts_with("/outlay.") {
        return (gateway.parts.pages)(request).await;
    }
    let headers = std::mem::take(request.headers_mut());
    let method = gateway.methods.get(request.uri().path()).copied();
    let call = method.map(|method| Call { gateway, method, headers });
    if is_grpc {
        grpc::handle(call, request).await
    } else {
        Box::pin(json::handle(call, request)).await
    }
}
