//! How one service calls another: in the same process, or over gRPC in batches.

mod peer;
mod replicas;

use std::sync::Arc;

use bytes::Bytes;
use outlay_api::{
    Method, Refusal, Result, Rpc, WorkspaceId,
    internal::{Call, Credential},
};
use outlay_keys::Keys;
use peer::Failure;
use prost::Message;
use replicas::Replicas;
pub use replicas::is_loopback;

use crate::{Context, Service, telemetry};

#[derive(Clone)]
pub struct Link(Target);

#[derive(Clone)]
enum Target {
    Local(Arc<dyn Service>),
    Remote { name: &'static str, replicas: Arc<Replicas> },
}

impl Link {
    pub fn local(service: Arc<dyn Service>) -> Self {
        Self(Target::Local(service))
    }

    /// A link to the replicas of a service. `name` is for errors, as in "its ledger service".
    pub fn remote(
        name: &'static str,
        urls: &[String],
        keys: &Keys,
        allow_plaintext: bool,
    ) -> anyhow::Result<Self> {
        Ok(Self(Target::Remote { name, replicas: Replicas::new(urls, keys, allow_plaintext)? }))
    }

    /// Calls on the service's own account.
    pub async fn call<R: Rpc>(&self, workspace: WorkspaceId, request: &R) -> Result<R::Response> {
        self.relay(Context { workspace, credential: None, method: R::METHOD }, request).await
    }

    /// Calls as part of serving someone else's call, with their credential.
    pub async fn relay<R: Rpc>(&self, context: Context, request: &R) -> Result<R::Response> {
        let response = self.forward(context, &R::METHOD, request.encode_to_vec().into()).await?;
        R::Response::decode(response).map_err(Refusal::internal)
    }

    /// The same with a request that is already encoded.
    pub async fn forward(
        &self,
        context: Context,
        method: &Method,
        request: Bytes,
    ) -> Result<Bytes> {
        let invoked = context.method.path;
        let call = Call {
            method: method.path.into(),
            workspace: context.workspace.0,
            credential: context.credential.map(|kind| Credential { kind: Some(kind) }),
            request,
            trace_parent: telemetry::trace_parent(),
            invoked: if invoked == method.path { String::new() } else { invoked.into() },
        };
        match &self.0 {
            // In a task of its own, so that a caller who leaves does not stop a write half-way.
            Target::Local(service) => {
                tokio::spawn(service.call(call)).await.map_err(Refusal::internal)?
            }
            Target::Remote { name, replicas } => route(name, replicas, call).await,
        }
    }
}

async fn route(name: &str, replicas: &Replicas, mut call: Call) -> Result<Bytes> {
    let mut order = replicas.in_order_for(call.workspace);
    let mut cause = String::from("it has no address");
    while let Some(peer) = (!order.is_empty()).then(|| order.remove(0)) {
        let attempt = if order.is_empty() { std::mem::take(&mut call) } else { call.clone() };
        match peer.send(attempt).await? {
            Ok(reply) => return reply.refusal.map_or(Ok(reply.response), Err),
            Err(Failure::NotSent(why)) => cause = why,
            // The call may have run, so only its caller knows whether to repeat it.
            Err(Failure::NoReply(why)) => return Err(Refusal::unavailable(name, why)),
        }
    }
    Err(Refusal::unavailable(name, cause))
}
