//! One replica at the far end of a link.

use std::{
    error::Error,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use outlay_api::{
    Result,
    channel::{self, Resending},
    internal::{
        Call, ExchangeRequest, ExchangeResponse, Reply, link_service_client::LinkServiceClient,
    },
};
use outlay_keys::{Certificate, Keys};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::{
    Request, Status, Streaming,
    metadata::AsciiMetadataValue,
    transport::{self, ClientTlsConfig, Endpoint, Identity},
};

use crate::{
    batch::{self, Answer, Batcher},
    serve::{DEADLINE, FRAME_BYTES, WINDOW_BYTES},
};

/// A live replica accepts a batch at once, even if its calls then take long.
const ACCEPT_DEADLINE: Duration = Duration::from_secs(3);
const CONNECT_DEADLINE: Duration = Duration::from_secs(1);
/// How long other replicas are preferred after this one fails.
const REST: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Failure {
    /// The call never left, so another replica may take it.
    NotSent(String),
    NoReply(String),
}

type Outcome = Result<Reply, Failure>;

pub struct Peer {
    pub url: String,
    batcher: Batcher<Call, Outcome>,
    down_until: Mutex<Option<Instant>>,
}

/// What proves to a replica that this is one of Outlay's services, and the other way.
pub struct Credentials {
    key: AsciiMetadataValue,
    tls: ClientTlsConfig,
}

impl Credentials {
    pub fn new(keys: &Keys) -> anyhow::Result<Self> {
        let (mut key, certificate): (AsciiMetadataValue, _) =
            (format!("Bearer {}", keys.service_key()).parse()?, keys.certificate()?);
        key.set_sensitive(true);
        let tls = ClientTlsConfig::new()
            .domain_name(Certificate::NAME)
            .ca_certificate(transport::Certificate::from_pem(certificate.trusted));
        Ok(Self { key, tls: tls.identity(Identity::from_pem(certificate.own, certificate.key)) })
    }
}

impl Peer {
    pub fn new(url: &str, credentials: &Credentials) -> anyhow::Result<Self> {
        let (url, key) = (url.to_owned(), credentials.key.clone());
        let mut endpoint = Endpoint::from_shared(url.clone())?;
        if url.starts_with("https:") {
            endpoint = endpoint.tls_config(credentials.tls.clone())?;
        }
        let channel = endpoint
            .connect_timeout(CONNECT_DEADLINE)
            .http2_keep_alive_interval(REST)
            .keep_alive_timeout(ACCEPT_DEADLINE)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .connect_lazy();
        // The gateway bounds each request, and the services each page.
        let client =
            LinkServiceClient::new(Resending(channel)).max_decoding_message_size(usize::MAX);
        let shown: Arc<str> = url.as_str().into();
        let batcher = Batcher::spawn(move |batch| {
            exchange(client.clone(), Arc::clone(&shown), key.clone(), batch)
        });
        Ok(Self { url, batcher, down_until: Mutex::default() })
    }

    pub fn weight(&self, workspace: i64) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.url, workspace).hash(&mut hasher);
        hasher.finish()
    }

    pub fn is_down(&self) -> bool {
        self.down_until.lock().is_some_and(|until| Instant::now() < until)
    }

    pub async fn send(&self, call: Call) -> Result<Outcome> {
        let outcome = self.batcher.ask(call).await?;
        if outcome.is_err() {
            *self.down_until.lock() = Some(Instant::now() + REST);
        }
        Ok(outcome)
    }
}

/// Returns once the peer has accepted the batch, so that a slow call holds up no later one.
async fn exchange(
    mut client: LinkServiceClient<Resending>,
    url: Arc<str>,
    key: AsciiMetadataValue,
    mut batch: Vec<(Call, Answer<Outcome>)>,
) {
    batch.retain(|(_, answer)| !answer.is_closed());
    let (calls, mut answers): (_, Vec<_>) =
        batch.into_iter().map(|(call, answer)| (call, Some(answer))).unzip();
    let mut request = Request::new(ExchangeRequest { calls });
    request.metadata_mut().insert("authorization", key);
    let accepted = timeout(ACCEPT_DEADLINE, client.exchange(request)).await;
    tokio::spawn(async move {
        let ended = match accepted {
            Ok(Ok(replies)) => deliver(replies.into_inner(), &mut answers).await,
            Ok(Err(status)) => Err(status),
            Err(_) => Err(Status::deadline_exceeded("the batch was not accepted in time")),
        };
        let mut unanswered = answers.into_iter().flatten().peekable();
        if unanswered.peek().is_some() {
            let status = ended.err().unwrap_or_else(|| Status::internal("a reply was left out"));
            let cause = format!("{url}: {}", status.message());
            let failure =
                if never_left(&status) { Failure::NotSent(cause) } else { Failure::NoReply(cause) };
            unanswered.for_each(|answer| batch::answer(answer, Err(failure.clone())));
        }
    });
}

async fn deliver(
    mut replies: Streaming<ExchangeResponse>,
    answers: &mut [Option<Answer<Outcome>>],
) -> Result<(), Status> {
    let delivering = async {
        while let Some(ready) = replies.message().await? {
            for reply in ready.replies {
                let place =
                    usize::try_from(reply.index).ok().and_then(|index| answers.get_mut(index));
                if let Some(answer) = place.and_then(Option::take) {
                    batch::answer(answer, Ok(reply));
                }
            }
        }
        Ok(())
    };
    let late = |_| Status::deadline_exceeded("no reply came in time");
    timeout_at(Instant::now() + DEADLINE, delivering).await.map_err(late)?
}

fn never_left(status: &Status) -> bool {
    let mut causes = std::iter::successors(status.source(), |&error| error.source());
    channel::was_turned_away(status) || causes.any(|error| error.is::<tonic::ConnectError>())
}
