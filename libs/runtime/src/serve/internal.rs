//! The far end of a link.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use http::Request;
use outlay_api::{
    Reason, Refusal,
    internal::{
        ExchangeRequest, ExchangeResponse, Reply,
        link_service_server::{LinkService, LinkServiceServer},
    },
};
use outlay_keys::Keys;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::{CancellationToken, Port, bearer};
use crate::Service;

/// Serves a service to Outlay's other services. Anyone else gets only its health.
pub async fn internal(
    port: Port,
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
    port.serve(&[], front, stop).await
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
