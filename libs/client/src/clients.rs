//! A client for each kind of caller. A call that its credential cannot make does not compile.

use std::time::Duration;

use futures_util::Stream;
use outlay_api::{Result, Rpc, State, v1::*};

use crate::{Client, Messages, Paged};

const WATCH_PAUSE: Duration = Duration::from_millis(500);

/// What became of a request. Only `Authorized` may be paid.
#[derive(Clone, Debug)]
pub enum Decision {
    Authorized(Spend),
    /// Pass `card.url` to a person.
    Pending(Spend),
    /// Denied, declined, expired, withdrawn, cancelled or failed. If a cap denied it, `cap` has the
    /// room left and the reset time.
    Denied(Spend),
    /// The key names a spend that has been paid, or is being.
    Paid(Spend),
}

macro_rules! client {
    ($(#[$doc:meta])* $name:ident, $variable:literal, |$access:ident| $admits:expr) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name(pub(crate) Client);

        impl $name {
            pub fn new(client: Client) -> Self {
                Self(client)
            }

            #[doc = concat!("For `OUTLAY_URL`, with the credential in `", $variable, "`.")]
            pub fn from_environment() -> Result<Self> {
                Client::from_variable($variable).map(Self)
            }

            pub async fn call<R: Rpc>(&self, request: R) -> Result<R::Response> {
                self.admitted::<R>().call(request).await
            }

            pub async fn stream<R: Rpc>(&self, request: R) -> Result<Messages<R::Response>> {
                self.admitted::<R>().stream(request).await
            }

            pub fn list<R: Paged>(&self, request: R) -> impl Stream<Item = Result<R::Item>> + use<R> {
                self.admitted::<R>().list(request)
            }

            fn admitted<R: Rpc>(&self) -> &Client {
                const {
                    let $access = R::METHOD.access;
                    assert!($admits, "this client's credential cannot make this call");
                }
                &self.0
            }
        }
    };
}

client!(
    /// An agent's client. It never reads a person's token.
    AgentClient, "OUTLAY_AGENT_KEY", |access| access.agent
);
client!(ExecutorClient, "OUTLAY_TOKEN", |access| access.executor);
client!(
    /// A member's or the operator's client.
    AdminClient, "OUTLAY_TOKEN", |access| access.role != 0 || access.operator || access.invite || access.anyone
);

/// An exact sum. It is text, so no float can round it.
pub fn money(value: &str, currency: &str) -> Option<Money> {
    Some(Money { value: value.into(), currency: currency.into() })
}

impl From<Spend> for Decision {
    fn from(spend: Spend) -> Self {
        match spend.state() {
            State::Authorized => Self::Authorized(spend),
            State::Pending => Self::Pending(spend),
            State::Redeemed | State::Settled => Self::Paid(spend),
            _ => Self::Denied(spend),
        }
    }
}

impl AgentClient {
    pub async fn request(&self, request: RequestSpendRequest) -> Result<Decision> {
        self.0.call_with_retries(request).await.map(Decision::from)
    }

    /// Returns once a spend is no longer pending. The card is in the ledger, so the wait outlasts a
    /// restart of the server.
    pub async fn wait(&self, mut spend: Spend) -> Result<Spend> {
        while spend.state() == State::Pending {
            let watch = WatchSpendRequest { id: spend.id.clone(), steps_seen: spend.steps };
            match async { self.stream(watch).await?.next().await }.await {
                Ok(Some(later)) => spend = later,
                Err(refusal) if !refusal.is_retryable() => return Err(refusal),
                _ => tokio::time::sleep(WATCH_PAUSE).await,
            }
        }
        Ok(spend)
    }
}

impl ExecutorClient {
    /// The stored action, which is all that may be paid, and the attempt's id to report it with.
    pub async fn redeem(&self, id: &str, preview: &str) -> Result<(Spend, String)> {
        let attempt_id = format!("{:032x}", rand::random::<u128>());
        let request = RedeemSpendRequest {
            id: id.into(),
            attempt_id: attempt_id.clone(),
            preview: preview.into(),
        };
        Ok((self.0.call_with_retries(request).await?, attempt_id))
    }
}
