//! The gateway: the public door. It limits, translates and routes, and holds no business rule.
//!
//! It checks only that a credential is genuine. Whether it may make the call is decided behind the
//! gateway, with the configuration in force.

mod cookie;
mod forward;
mod grpc;
mod json;
mod seats;

use std::{collections::HashMap, sync::Arc};

use forward::Call;
use futures_util::future::{BoxFuture, try_join_all};
use http::{Request, Response, header::CONTENT_TYPE};
use outlay_api::{Method, PUBLIC_DESCRIPTORS, PUBLIC_METHODS, Refusal};
pub use outlay_issuer::Issuer;
use outlay_keys::Keys;
use outlay_runtime::{
    Clock, Link,
    batch::QUEUE_MAX,
    metrics,
    serve::{CancellationToken, Port},
};
use tokio::sync::Semaphore;
use tonic::body::Body;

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
    methods: HashMap<&'static str, (Method, metrics::Histogram)>,
    streams: Arc<seats::Streams>,
    agents_calls: Semaphore,
    strangers_calls: Semaphore,
    stop: CancellationToken,
}

/// Serves the public API as gRPC and as JSON, with health and reflection, until `stop`.
pub async fn serve(parts: Parts, ports: Vec<Port>, stop: CancellationToken) -> anyhow::Result<()> {
    let timed = |method: &Method| {
        (method.path, (*method, metrics::CALL_SECONDS.with_label_values(&[method.names().1])))
    };

    let gateway = Arc::new(Gateway {
        parts,
        methods: PUBLIC_METHODS.iter().map(timed).collect(),
        streams: Arc::default(),
        agents_calls: Semaphore::new(QUEUE_MAX / 2),
        strangers_calls: Semaphore::new(QUEUE_MAX / 16),
        stop: stop.clone(),
    });
    let front = move |request| handle(Arc::clone(&gateway), request);
    try_join_all(
        ports.into_iter().map(|port| port.serve(PUBLIC_DESCRIPTORS, front.clone(), stop.clone())),
    )
    .await
    .map(drop)
}

fn count(refusal: &Refusal) {
    metrics::REFUSALS.with_label_values(&[refusal.reason().as_str_name()]).inc();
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
    let method = gateway.methods.get(request.uri().path()).map(|&(method, _)| method);
    let call = method.map(|method| Call { gateway, method, headers });
    if is_grpc {
        grpc::handle(call, request.into_body()).await
    } else {
        Box::pin(json::handle(call, request)).await
    }
}
