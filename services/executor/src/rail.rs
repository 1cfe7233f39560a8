//! A rail moves money. The payer redeems before it and reports after it.

use std::time::Duration;

use outlay_api::{
    Result, Rpc,
    v1::{FailSpendRequest, RedeemSpendRequest, SettleSpendRequest, Spend},
};
use outlay_client::Client;

/// About 25 s in all, which outlasts a restart of the services.
const PAUSES_MILLISECONDS: [u64; 9] = [50, 100, 200, 400, 800, 1600, 3200, 6400, 12_800];

pub trait Rail {
    /// What the rail gives back, for whoever asked.
    type Receipt;

    /// Pays a redeemed spend's stored action. It is called once, and must not try twice.
    fn pay(self, spend: &Spend) -> impl Future<Output = (Outcome, Self::Receipt)> + Send;
}

pub enum Outcome {
    /// So much moved, as a decimal in the spend's currency.
    Paid(String),
    /// It is certain that nothing moved, for this cause.
    NotPaid(String),
    /// Money may have moved, or may yet. The spend stays counted.
    Open,
}

#[derive(Clone)]
pub struct Payer {
    pub client: Client,
}

impl Payer {
    /// An error means that the rail was not reached.
    pub async fn pay<R: Rail>(
        &self,
        rail: R,
        id: &str,
        attempt_id: String,
    ) -> Result<(Spend, R::Receipt)> {
        let redeem = RedeemSpendRequest {
            id: id.into(),
            attempt_id: attempt_id.clone(),
            ..Default::default()
        };
        let redeemed = self.call(redeem).await?;
        let (outcome, receipt) = rail.pay(&redeemed).await;
        let spend = self.report(&redeemed, attempt_id, outcome).await.unwrap_or_else(|refusal| {
            tracing::error!(
                spend = id,
                cause = refusal.message,
                "an outcome was not recorded; reconcile it"
            );
            redeemed
        });
        Ok((spend, receipt))
    }

    pub async fn report(
        &self,
        spend: &Spend,
        attempt_id: String,
        outcome: Outcome,
    ) -> Result<Spend> {
        let id = spend.id.clone();
        match outcome {
            // The money moved, whether or not a person has meanwhile reconciled it as unpaid.
            Outcome::Paid(amount) => {
                self.call(SettleSpendRequest {
                    id,
                    amount,
                    attempt_id,
                    late: true,
                    ..Default::default()
                })
                .await
            }
            Outcome::NotPaid(note) => self.call(FailSpendRequest { id, note, attempt_id }).await,
            Outcome::Open => Ok(spend.clone()),
        }
    }

    /// Every call that an executor makes is safe to repeat.
    pub async fn call<R: Rpc + Clone>(&self, request: R) -> Result<R::Response> {
        for pause in PAUSES_MILLISECONDS {
            match self.client.call(request.clone()).await {
                Err(refusal) if refusal.is_retryable() => {
                    tokio::time::sleep(Duration::from_millis(pause)).await
                }
                answer => return answer,
            }
        }
        self.client.call(request).await
    }
}

/// It is never stored, so after a crash no one can take up the attempt and pay again.
pub fn new_attempt() -> String {
    format!("{:032x}", rand::random::<u128>())
}
