//! Hands each call to the function that serves its method.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{FutureExt, future::BoxFuture};
use outlay_api::{
    Method, PUBLIC_METHODS, Refusal, Result, Rpc, WorkspaceId,
    internal::{Call, StreamPage, credential::Kind},
};
use outlay_keys::Keys;
use prost::Message;
use tokio::sync::Semaphore;
use tracing::Instrument;

use crate::{batch::QUEUE_MAX, telemetry};

/// One of Outlay's services, as its callers see it.
pub trait Service: Send + Sync + 'static {
    fn call(&self, call: Call) -> BoxFuture<'static, Result<Bytes>>;
}

/// What a call carries beside its request.
#[derive(Clone, Debug)]
pub struct Context {
    pub workspace: WorkspaceId,
    /// `None` where a service calls on its own account.
    pub credential: Option<Kind>,
    /// The method that the holder of the credential invoked, whose access rule applies.
    pub method: Method,
}

impl Context {
    /// For the operator, the same call in the workspace that it names; by default, the first. Any
    /// other caller stays in their own, which will refuse them.
    pub fn within(self, workspace_id: &str, keys: &Keys) -> Result<Self> {
        let workspace = match (self.workspace, workspace_id) {
            (WorkspaceId::NONE, "") => keys.first_workspace(),
            (WorkspaceId::NONE, id) => id.parse()?,
            (own, _) => own,
        };
        Ok(Self { workspace, ..self })
    }
}

/// Some of a stream's messages, and the request for those after them.
pub struct Page<R: Rpc> {
    pub messages: Vec<R::Response>,
    pub next: Option<R>,
}

type Handler = Box<dyn Fn(Call) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>;

pub struct Router<S> {
    name: &'static str,
    state: Arc<S>,
    handlers: HashMap<&'static str, Handler>,
    in_flight: Arc<Semaphore>,
}

impl<S: Send + Sync + 'static> Router<S> {
    pub fn new(name: &'static str, state: Arc<S>) -> Self {
        let in_flight = Arc::new(Semaphore::new(QUEUE_MAX));
        Self { name, state, handlers: HashMap::default(), in_flight }
    }

    /// Serves the method whose request is `R`.
    pub fn on<R: Rpc, F>(
        self,
        handle: impl Fn(Arc<S>, Context, R) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R::Response>> + Send + 'static,
    {
        self.add(handle, |response| response.encode_to_vec())
    }

    /// Serves a streaming method, a page at a time.
    pub fn on_stream<R: Rpc, F>(
        self,
        handle: impl Fn(Arc<S>, Context, R) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Page<R>>> + Send + 'static,
    {
        self.add(handle, |page| {
            let messages =
                page.messages.iter().map(|message| message.encode_to_vec().into()).collect();
            StreamPage { messages, next: page.next.map(|next| next.encode_to_vec().into()) }
                .encode_to_vec()
        })
    }

    fn add<R: Rpc, T: 'static, F>(
        mut self,
        handle: impl Fn(Arc<S>, Context, R) -> F + Copy + Send + Sync + 'static,
        encode: fn(T) -> Vec<u8>,
    ) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let name = self.name;
        let state = Arc::clone(&self.state);
        let in_flight = Arc::clone(&self.in_flight);
        let handler = move |call: Call| {
            let span = telemetry::span(name, &R::METHOD, &call.trace_parent);
            let (state, permit) = (Arc::clone(&state), Arc::clone(&in_flight).try_acquire_owned());
            let serving = async move {
                let _permit = permit.map_err(|_| Refusal::busy())?;
                let request =
                    R::decode(call.request).map_err(|error| Refusal::invalid("request", error))?;
                let invoked = PUBLIC_METHODS.iter().find(|method| method.path == call.invoked);
                let method = *invoked.unwrap_or(&R::METHOD);
                let credential = call.credential.and_then(|credential| credential.kind);
                let context =
                    Context { workspace: WorkspaceId(call.workspace), credential, method };
                Ok(encode(handle(state, context, request).await?).into())
            };
            serving.instrument(span).boxed()
        };
        self.handlers.insert(R::METHOD.path, Box::new(handler));
        self
    }
}

impl<S: Send + Sync + 'static> Service for Router<S> {
    fn call(&self, call: Call) -> BoxFuture<'static, Result<Bytes>> {
        match self.handlers.get(call.method.as_str()) {
            Some(handler) => handler(call),
            None => {
                let cause = format!("the {} service does not serve {}", self.name, call.method);
                std::future::ready(Err(Refusal::internal(cause))).boxed()
            }
        }
    }
}
