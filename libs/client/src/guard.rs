//! A paid function behind the gate: request, wait or return, redeem, run, settle.

use std::{collections::HashSet, time::Duration};

use outlay_api::{Reason, Refusal, Result, v1::*};
use parking_lot::Mutex;

use crate::{AgentClient, Decision, ExecutorClient};

pub struct Guard {
    agent: AgentClient,
    executor: Option<ExecutorClient>,
    patience: Duration,
    /// The cards that this guard raised. No one redeems a self-paid spend, so only this says that
    /// one has not been paid yet.
    unpaid: Mutex<HashSet<String>>,
}

/// What the function says of the money. If it fails or panics instead, the outcome is unknown, and
/// the spend stays counted.
pub enum Outcome<T> {
    InFull(T),
    /// What it really cost, as a decimal.
    Cost(T, String),
    /// It is certain that no money moved, and why.
    NotMade(String),
}

#[derive(Debug)]
pub enum Guarded<T, E> {
    /// The function ran. `settled` is an error if Outlay could not be told; the spend then stays counted.
    Paid {
        value: T,
        settled: Result<Spend>,
    },
    NotMade(Result<Spend>),
    /// The function failed, and no one knows whether the money moved.
    Unknown(Spend, E),
    /// Run the guard again, with the same request, once a person has decided.
    Pending(Spend),
    Denied(Spend),
    /// This key was paid before, or may have been.
    Replayed(Spend),
}

impl Guard {
    /// For self-paid tools.
    pub fn new(agent: AgentClient) -> Self {
        Self { agent, executor: None, patience: Duration::ZERO, unpaid: Mutex::default() }
    }

    /// Redeems before the function runs, so that any number of processes pay once.
    pub fn with_executor(self, executor: ExecutorClient) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Waits this long for a person before it returns `Pending`.
    pub fn waiting(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// `pay` gets the stored action, and runs at most once for a key. An error means that it did not run.
    pub async fn run<T, E>(
        &self,
        request: RequestSpendRequest,
        pay: impl AsyncFnOnce(&Spend) -> Result<Outcome<T>, E>,
    ) -> Result<Guarded<T, E>> {
        if request.dry_run {
            return Err(Refusal::invalid("dry_run", "a guard pays; for a dry run, call `request`"));
        }
        let preview = request.preview.clone();
        let spend = match self.decide(request).await? {
            Decision::Authorized(spend) => spend,
            Decision::Pending(spend) => return Ok(Guarded::Pending(spend)),
            Decision::Denied(spend) => return Ok(Guarded::Denied(spend)),
            Decision::Paid(spend) => return Ok(Guarded::Replayed(spend)),
        };
        let is_ours = self.unpaid.lock().remove(&spend.id);
        let (payer, (spend, attempt_id)) = match &self.executor {
            _ if spend.self_paid && !is_ours => return Ok(Guarded::Replayed(spend)),
            _ if spend.self_paid => (&self.agent.0, (spend, String::new())),
            Some(executor) => (&executor.0, executor.redeem(&spend.id, &preview).await?),
            None => {
                return Err(Refusal::new(
                    Reason::NotAllowed,
                    format!("An executor pays {}, so this guard needs its client.", spend.id),
                ));
            }
        };
        let id = spend.id.clone();
        let (value, amount) = match pay(&spend).await {
            Err(error) => return Ok(Guarded::Unknown(spend, error)),
            Ok(Outcome::NotMade(note)) => {
                return Ok(Guarded::NotMade(
                    payer.call_with_retries(FailSpendRequest { id, note, attempt_id }).await,
                ));
            }
            // A self-paid spend already counts in full.
            Ok(Outcome::InFull(value)) if spend.self_paid => {
                return Ok(Guarded::Paid { value, settled: Ok(spend) });
            }
            Ok(Outcome::InFull(value)) => (value, String::new()),
            Ok(Outcome::Cost(value, amount)) => (value, amount),
        };
        Ok(Guarded::Paid {
            value,
            settled: payer
                .call_with_retries(SettleSpendRequest {
                    id,
                    amount,
                    attempt_id,
                    ..Default::default()
                })
                .await,
        })
    }

    async fn decide(&self, request: RequestSpendRequest) -> Result<Decision> {
        let mut decision = self.agent.request(request).await?;
        if let Decision::Authorized(spend) | Decision::Pending(spend) = &decision
            && !spend.replayed
        {
            self.unpaid.lock().insert(spend.id.clone());
        }
        if let Decision::Pending(card) = &decision
            && !self.patience.is_zero()
            && let Ok(decided) =
                tokio::time::timeout(self.patience, self.agent.wait(card.clone())).await
        {
            decision = decided?.into();
        }
        if let Decision::Denied(spend) | Decision::Paid(spend) = &decision {
            self.unpaid.lock().remove(&spend.id);
        }
        Ok(decision)
    }
}
