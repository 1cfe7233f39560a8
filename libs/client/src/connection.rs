//! A connection to Outlay. Any request message can be passed to [`Client::call`].

use std::{env, error::Error, sync::Arc, time::Duration};

use http::uri::PathAndQuery;
use outlay_api::{Reason, Refusal, Result, Rpc, WorkspaceId, channel::Resending};
use tonic::{
    Request, Status, Streaming,
    client::Grpc,
    metadata::AsciiMetadataValue,
    transport::{Certificate, ClientTlsConfig, Endpoint},
};
use tonic_prost::ProstCodec;

pub const DEFAULT_URL: &str = "http://127.0.0.1:7420";
const CA_FILE_VARIABLE: &str = "OUTLAY_CA_FILE";
const RETRY_PAUSES: [u64; 5] = [50, 150, 400, 1000, 2000];
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// Longer than the server's own, so that its answer, which has the cause, comes first.
const DEADLINE: Duration = Duration::from_secs(15);
/// A whole page of an export, so that the server makes the next while this one is read.
const WINDOW_BYTES: u32 = 16 * 1024 * 1024;
const FRAME_BYTES: u32 = 256 * 1024;
/// Holds a receipt with the largest policy and preview.
const RESPONSE_BYTES_MAX: usize = 32 * 1024 * 1024;

/// One connection, made at the first call, and one credential. Clones share the connection.
#[derive(Clone)]
pub struct Client {
    url: Arc<str>,
    channel: Resending,
    authorization: AsciiMetadataValue,
    workspace: Option<AsciiMetadataValue>,
    trace_parent: Option<AsciiMetadataValue>,
    deadline: Duration,
}

/// An open stream.
pub struct Messages<T> {
    stream: Streaming<T>,
    client: Client,
}

impl Client {
    /// An `https` URL is checked against the system's roots, and any in the file that `OUTLAY_CA_FILE` names.
    pub fn new(url: &str, credential: &str) -> Result<Self> {
        let bad_url =
            || Refusal::invalid("url", format!("{url:?} is not like http://127.0.0.1:7420"));
        let mut endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| bad_url())?;
        match endpoint.uri().scheme_str() {
            Some("http") => {}
            Some("https") => {
                let tls = endpoint.tls_config(
                    ClientTlsConfig::new().with_native_roots().ca_certificates(own_roots()?),
                );
                endpoint = tls.map_err(|error| Refusal::invalid("url", root_cause(&error)))?;
            }
            _ => return Err(bad_url()),
        }
        let channel = endpoint
            .connect_timeout(CONNECT_DEADLINE)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .connect_lazy();
        Ok(Self {
            url: url.into(),
            channel: Resending(channel),
            authorization: authorization(credential)?,
            workspace: None,
            trace_parent: None,
            deadline: DEADLINE,
        })
    }

    /// A client for `OUTLAY_URL`, with the credential that is in a variable.
    pub(crate) fn from_variable(name: &str) -> Result<Self> {
        let credential = env::var(name)
            .map_err(|_| Refusal::new(Reason::BadCredential, format!("Set {name}.")))?;
        Self::new(&env::var("OUTLAY_URL").unwrap_or_else(|_| DEFAULT_URL.into()), &credential)
    }

    /// How long each call, or the opening of a stream, may take.
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Makes the calls part of a trace, given its W3C `traceparent`.
    pub fn in_trace(self, trace_parent: &str) -> Self {
        Self { trace_parent: trace_parent.parse().ok(), ..self }
    }

    /// A client for another caller, on the same connection.
    pub fn with_credential(&self, credential: &str) -> Result<Self> {
        Ok(Self { authorization: authorization(credential)?, ..self.clone() })
    }

    /// Names the workspace, for an outside issuer's token that does not name one itself.
    pub fn in_workspace(self, workspace: WorkspaceId) -> Self {
        Self { workspace: workspace.to_string().parse().ok(), ..self }
    }

    /// Makes one call. It is never sent again once it may have been read: after an `UNAVAILABLE`, the call may or may not have run.
    pub async fn call<R: Rpc>(&self, request: R) -> Result<R::Response> {
        let (mut grpc, request, path) = self.prepare(request);
        let response = self.in_time(grpc.unary(request, path, ProstCodec::default())).await;
        response.map(tonic::Response::into_inner).map_err(|status| self.refusal(&status))
    }

    /// Makes a call again, unchanged, for a few seconds while Outlay is busy or out of reach. It is
    /// for calls that may be repeated: reads, and those with an idempotency key or an attempt id.
    pub async fn call_with_retries<R: Rpc + Clone>(&self, request: R) -> Result<R::Response> {
        for pause in RETRY_PAUSES {
            match self.call(request.clone()).await {
                Err(refusal) if refusal.is_retryable() => {
                    tokio::time::sleep(Duration::from_millis(rand::random_range(pause..2 * pause)))
                        .await
                }
                answer => return answer,
            }
        }
        self.call(request).await
    }

    /// Opens a stream.
    pub async fn stream<R: Rpc>(&self, request: R) -> Result<Messages<R::Response>> {
        let (mut grpc, request, path) = self.prepare(request);
        let response =
            self.in_time(grpc.server_streaming(request, path, ProstCodec::default())).await;
        Ok(Messages {
            stream: response.map_err(|status| self.refusal(&status))?.into_inner(),
            client: self.clone(),
        })
    }

    fn prepare<R: Rpc>(&self, request: R) -> (Grpc<Resending>, Request<R>, PathAndQuery) {
        let mut request = Request::new(request);
        request.metadata_mut().insert("authorization", self.authorization.clone());
        if let Some(workspace) = &self.workspace {
            request.metadata_mut().insert("outlay-workspace", workspace.clone());
        }
        if let Some(trace_parent) = &self.trace_parent {
            request.metadata_mut().insert("traceparent", trace_parent.clone());
        }
        // `Resending` is always ready, and waits for its channel inside the call.
        let grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(RESPONSE_BYTES_MAX);
        (grpc, request, PathAndQuery::from_static(R::METHOD.path))
    }

    async fn in_time<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        tokio::time::timeout(self.deadline, call)
            .await
            .map_err(|_| Status::deadline_exceeded("the deadline passed"))?
    }

    fn refusal(&self, status: &Status) -> Refusal {
        Refusal::from_status(status).unwrap_or_else(|| {
            let cause = status.source().map_or(status.message().into(), root_cause);
            let cure = if cause.contains("certificate") {
                "Name its authority in OUTLAY_CA_FILE; a self-signed one must not be marked as a CA"
            } else {
                "Check that it runs there, and whether it wants https"
            };
            let message = format!("No answer from Outlay at {}: {cause}. {cure}.", self.url);
            Refusal::new(Reason::Unavailable, message)
        })
    }
}

impl<T> Messages<T> {
    /// The next message, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<T>> {
        self.stream.message().await.map_err(|status| self.client.refusal(&status))
    }
}

fn own_roots() -> Result<Option<Certificate>> {
    let read = |file| {
        std::fs::read(file)
            .map(Certificate::from_pem)
            .map_err(|error| Refusal::invalid(CA_FILE_VARIABLE, error))
    };
    env::var_os(CA_FILE_VARIABLE).filter(|file| !file.is_empty()).map(read).transpose()
}

fn authorization(credential: &str) -> Result<AsciiMetadataValue> {
    let mut value: AsciiMetadataValue =
        format!("Bearer {}", credential.trim()).parse().map_err(|_| {
            Refusal::new(
                Reason::BadCredential,
                "The credential has stray characters. Copy it again.",
            )
        })?;
    value.set_sensitive(true);
    Ok(value)
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
