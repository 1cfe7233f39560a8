//! Serving a port: health, draining, and the internal end of a link.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use http::{HeaderMap, Request, Response, header::AUTHORIZATION};
use outlay_api::{
    Reason, Refusal,
    internal::{
        ExchangeRequest, ExchangeResponse, Reply,
        link_service_server::{LinkService, LinkServiceServer},
    },
};
use outlay_keys::Keys;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
pub use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    body::Body,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};
use tonic_health::ServingStatus;
use tonic_reflection::server::Builder as Reflection;
use tower::ServiceExt;

use crate::Service;

/// The longest that any call may take, and so the longest that a stopping service drains.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// Large enough that a full batch never waits for HTTP/2 flow control.
pub(crate) const WINDOW_BYTES: u32 = 4 * 1024 * 1024;
const STREAMS_MAX: u32 = 1024;

/// Serves `front` until `stop`. Paths under `/grpc.` go to gRPC's own services: health, and
/// reflection, which also describes `descriptors`.
pub async fn port<F>(
    listener: TcpListener,
    descriptors: &'static [u8],
    front: impl Fn(Request<Body>) -> F + Clone + Send + 'static,
    stop: CancellationToken,
) -> anyhow::Result<()>
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let (health, health_service) = tonic_health::server::health_reporter();
    let reflection = || {
        // The error model's messages are there so that a client can decode a refusal's reason.
        let sets = [
            descriptors,
            tonic_health::pb::FILE_DESCRIPTOR_SET,
            tonic_types::pb::FILE_DESCRIPTOR_SET,
        ];
        sets.into_iter()
            .fold(Reflection::configure(), Reflection::register_encoded_file_descriptor_set)
    };
    let standard = Routes::new(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .prepare();
    let service = tower::service_fn(move |request: Request<Body>| {
        if request.uri().path().starts_with("/grpc.") {
            standard.clone().oneshot(request).boxed()
        } else {
            front(request).map(Ok::<_, Infallible>).boxed()
        }
    });
    let stopping = async {
        stop.cancelled().await;
        health.set_service_status("", ServingStatus::NotServing).await;
    };
    let serving = Server::builder()
        .accept_http1(true)
        .max_concurrent_streams(STREAMS_MAX)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .serve_with_incoming_shutdown(
            service,
            TcpIncoming::from(listener).with_nodelay(Some(true)),
            stopping,
        );
    tokio::select! {
        served = serving => Ok(served?),
        () = stop.cancelled().then(|()| tokio::time::sleep(DEADLINE)) => Ok(()),
    }
}

/// Serves a service to Outlay's other services. Anyone else gets only its health.
pub async fn internal(
    listener: TcpListener,
    service: Arc<dyn Service>,
    keys: Arc<Keys>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let link = LinkServiceServer::new(Exchange(service)).max_decoding_message_size(usize::MAX);
    let front = move |request: Request<Body>| {
        let is_ours = bearer(request.headers()).is_some_and(|key| keys.is_service_key(key));
        let link = link.clone();
        async move {
            if !is_ours {
                let message =
                    "This port is for services that share its root key. Call the gateway.";
                return Status::from(Refusal::new(Reason::BadCredential, message)).into_http();
            }
            let Ok(response) = link.oneshot(request).await;
            response
        }
    };
    port(listener, &[], front, stop).await
}

/// The credential in an `authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credential) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| credential.trim())
}

struct Exchange(Arc<dyn Service>);

#[tonic::async_trait]
impl LinkService for Exchange {
    type ExchangeStream = UnboundedReceiverStream<Result<ExchangeResponse, Status>>;

    async fn exchange(
        &self,
        request: tonic::Request<ExchangeRequest>,
    ) -> Result<tonic::Response<Self::ExchangeStream>, Status> {
        let calls = request.into_inner().calls;
        let size = calls.len().max(1);
        let running = calls.into_iter().zip(0..).map(|(call, index)| {
            self.0.call(call).map(move |outcome| match outcome {
                Ok(response) => Reply { index, response, refusal: None },
                Err(refusal) => Reply { index, refusal: Some(refusal), ..Reply::default() },
            })
        });
        let mut ready = running.collect::<FuturesUnordered<_>>().ready_chunks(size);
        // The batch's size bounds this channel.
        let (sender, receiver) = mpsc::unbounded_channel();
        // In a task of its own, so that a caller who leaves does not stop a write half-way. It is
        // exempt from the runtime's yielding, which would cut replies that are ready into pieces.
        tokio::spawn(tokio::task::coop::unconstrained(async move {
            while let Some(replies) = ready.next().await {
                drop(sender.send(Ok(ExchangeResponse { replies })));
            }
        }));
        Ok(tonic::Response::new(receiver.into()))
    }
}
