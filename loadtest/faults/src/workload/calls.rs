//! Makes a call as a careful client does, and records what came of it.

use std::{
    sync::atomic::Ordering::SeqCst,
    time::{Duration, Instant},
};

use outlay_api::{Reason, Refusal, Rpc, v1::Spend};
use outlay_client::Client;

use super::Tenant;
use crate::history::{Answer, Operation, Order, Standing};

const RETRY_MILLISECONDS_MAX: u64 = 100;

impl Tenant {
    /// Repeats a call unchanged, through any of these gateways, until it is answered or the run is
    /// over. Returns the response and the number of tries.
    pub(super) async fn call<R: Rpc + Clone>(
        &self,
        operation: Operation,
        gateways: &[Client],
        request: R,
    ) -> Option<(R::Response, u32)> {
        for tries in 1.. {
            match gateways[rand::random_range(..gateways.len())].call(request.clone()).await {
                Err(refusal) if refusal.is_retryable() && self.is_over.load(SeqCst) => break,
                Err(refusal) if refusal.is_retryable() => {
                    self.retries.fetch_add(1, SeqCst);
                    let pause = rand::random_range(..RETRY_MILLISECONDS_MAX);
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                answer => {
                    *self.answered.lock().entry(operation).or_default() += 1;
                    let response = answer.map_err(|refusal| self.note(operation, refusal)).ok();
                    return response.map(|response| (response, tries));
                }
            }
        }
        None
    }

    /// A call that answers with a spend.
    pub(super) async fn step<R: Rpc<Response = Spend> + Clone>(
        &self,
        operation: Operation,
        gateways: &[Client],
        (order, attempt): (Order, Option<u128>),
        request: R,
    ) -> Option<Spend> {
        let sent = Instant::now();
        let (spend, _) = self.call(operation, gateways, request).await?;
        let received = Instant::now();
        let malformed = |error| self.note(operation, Refusal::invalid("the answer", error));
        let standing = Standing::of(&spend).map_err(malformed).ok()?;
        let (id, steps, replayed) = (spend.id.clone(), spend.steps, spend.replayed);
        let answer =
            Answer { operation, order, attempt, id, steps, standing, replayed, sent, received };
        self.history.lock().answers.push(answer);
        Some(spend)
    }

    fn note(&self, operation: Operation, refusal: Refusal) {
        use Operation::*;
        let is_explained = matches!(
            (operation, refusal.reason()),
            (Request | Replay | Cancel, Reason::AgentBlocked)
                | (Approve | Decline | Redeem | Settle | Fail | Cancel, Reason::WrongState)
                | (Approve, Reason::OverCap)
        );
        if !is_explained {
            self.history.lock().surprises.push((operation, refusal));
        }
    }
}
