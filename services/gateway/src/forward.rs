//! Passing a call on, with what its credential proves.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use http::HeaderMap;
use outlay_api::{
    Method, Reason, Refusal, Result, Rpc, WorkspaceId,
    internal::{StreamPage, credential::Kind},
    v1::{
        ApproveSpendRequest, CreateSignInCodeRequest, DeclineSpendRequest, LoginRequest,
        MintTokenRequest,
    },
};
use outlay_runtime::{Context, serve, telemetry, web};
use prost::Message;
use tokio::sync::Semaphore;
use tonic::body::Body;
use tracing::Instrument;

use crate::{Gateway, Issuer, cookie};

/// Names the workspace for an outside issuer's token that does not name one itself.
const WORKSPACE_HEADER: &str = "outlay-workspace";
/// Beside the methods that anyone may call.
const APPROVAL_METHODS: [&str; 5] = [
    ApproveSpendRequest::METHOD.path,
    DeclineSpendRequest::METHOD.path,
    LoginRequest::METHOD.path,
    MintTokenRequest::METHOD.path,
    CreateSignInCodeRequest::METHOD.path,
];

/// A call of a public method, apart from its body.
pub struct Call {
    pub gateway: Arc<Gateway>,
    pub method: Method,
    pub headers: HeaderMap,
}

impl Call {
    /// The credential is checked first, so that a stranger's body is never read.
    pub async fn receive(&self, body: Body) -> Result<(Context, Bytes)> {
        Ok((self.context().await?, web::read_body(body).await?))
    }

    pub async fn unary(&self, context: Context, request: Bytes) -> Result<Bytes> {
        // Agents and strangers each get a share of the queue behind, so that neither can shut out the
        // other, and a block or a settlement always finds room in it.
        let seats = match context.credential {
            Some(Kind::AgentKey(_) | Kind::Agent(_)) => Some(&self.gateway.agents_calls),
            Some(Kind::Anonymous(_)) => Some(&self.gateway.strangers_calls),
            _ => None,
        };
        let _seat = seats.map(Semaphore::try_acquire).transpose().map_err(|_| Refusal::busy())?;
        let _timer = self.gateway.methods[self.method.path].1.start_timer();
        self.forward(context, request).await
    }

    async fn context(&self) -> Result<Context> {
        let (workspace, kind) = self.verify().await?;
        Ok(Context { workspace, credential: Some(kind), method: self.method })
    }

    async fn forward(&self, context: Context, request: Bytes) -> Result<Bytes> {
        let (parts, method) = (&self.gateway.parts, self.method);
        let link = if method.access.anyone || APPROVAL_METHODS.contains(&method.path) {
            &parts.approval
        } else {
            &parts.policy
        };
        let span = telemetry::span(
            "gateway",
            &method,
            self.header(telemetry::TRACE_PARENT).unwrap_or_default(),
        );
        let forwarding = link.forward(context, &method, request);
        let late = |_| Refusal::unavailable("its other services", "no answer came in time");
        tokio::time::timeout(serve::DEADLINE, forwarding.instrument(span)).await.map_err(late)?
    }

    /// A stream is a chain of calls, so each page checks the credential and the caller's authority
    /// again. A refusal of the first page refuses the call.
    pub async fn stream(self, request: Bytes) -> Result<impl Stream<Item = Result<Bytes>> + Send> {
        let seat = self.gateway.streams.seat(self.context().await?.workspace)?;
        let first = self.page(request).await?;
        let later = stream::try_unfold((self, seat, first.next), |(call, seat, next)| async {
            let Some(request) = next else { return Ok(None) };
            let stopping =
                || Refusal::new(Reason::Unavailable, "This server is stopping. Call again.");
            let page = call
                .gateway
                .stop
                .run_until_cancelled(call.page(request))
                .await
                .ok_or_else(stopping)??;
            Ok(Some((page.messages, (call, seat, page.next))))
        });
        let pages = futures_util::StreamExt::chain(stream::iter([Ok(first.messages)]), later);
        Ok(pages.map_ok(|messages| stream::iter(messages.into_iter().map(Ok))).try_flatten())
    }

    async fn page(&self, request: Bytes) -> Result<StreamPage> {
        StreamPage::decode(self.forward(self.context().await?, request).await?)
            .map_err(Refusal::internal)
    }

    async fn verify(&self) -> Result<(WorkspaceId, Kind)> {
        let (parts, now) = (&self.gateway.parts, self.gateway.parts.clock.now());
        if self.method.access.anyone {
            return Ok((WorkspaceId::NONE, Kind::Anonymous(true)));
        }
        let credential = serve::bearer(&self.headers)
            .or_else(|| cookie::credential(&self.headers))
            .ok_or_else(|| {
                Refusal::new(
                    Reason::BadCredential,
                    "There is no credential. Send it as `authorization: Bearer KEY`.",
                )
            })?;
        let Some(issuer) = parts.issuer.as_ref().filter(|_| Issuer::may_have_issued(credential))
        else {
            return parts.keys.verify(credential, now);
        };
        let (confined, kind) = Box::pin(issuer.verify(credential, now)).await?;
        let named = self.header(WORKSPACE_HEADER).map(str::parse).transpose()?;
        if confined.zip(named).is_some_and(|(confined, named)| confined != named) {
            return Err(Refusal::new(Reason::BadCredential, "The token is for another workspace."));
        }
        Ok((confined.or(named).unwrap_or(parts.keys.first_workspace()), kind))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
