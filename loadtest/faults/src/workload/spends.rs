//! The life of one spend, with its races.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::{OptionFuture, join, join_all};
use outlay_api::{State, v1::*};
use outlay_client::{Client, money};
use rand::{RngExt, rngs::StdRng};

use super::{
    Tenant,
    tenant::{AGENTS, CAPPED_TOOL, PAYEE, PROBE, PROBE_TOOL},
};
use crate::history::{Cents, Operation, Order, attempt_id, decimal};

pub const AMOUNT_MAX: Cents = 1000;
const PROBE_PAUSE: Duration = Duration::from_millis(20);
/// A ledger that has just met a repeated step looks for the next, and one that has not relies on its
/// unique index. To try both, each cycle begins with a stretch in which only faults cause repeats.
const CYCLE_SECONDS: u64 = 10;
const ORDERLY_SECONDS: u64 = 4;

impl Tenant {
    /// Ends early, with `None`, when a step is refused or loses its race.
    pub(super) async fn buy(&self, random: &mut StdRng) -> Option<()> {
        let order = self.order(random.random_range(..AGENTS), random.random_range(1..=AMOUNT_MAX));
        let ask = |operation| self.request(operation, &self.agents[order.agent], order);
        let twin = sometimes(random, self.if_racing(20), ask(Operation::Replay));
        let mut spend = join(ask(Operation::Request), twin).await.0?;
        if spend.state() == State::Pending {
            spend = self.decide(order, &spend, random).await?;
        }
        if spend.state() == State::Authorized {
            self.pay(order, &spend.id, random).await;
        }
        sometimes(random, self.if_racing(10), ask(Operation::Replay)).await.flatten().map(drop)
    }

    /// Returns once a new spend has been asked for and approved, which takes every service and store.
    pub(super) async fn probe(&self, gateway: usize) {
        let (agent, owner) =
            (&self.agents[PROBE][gateway..=gateway], &self.owner[gateway..=gateway]);
        loop {
            let order = self.order(PROBE, 1);
            if let Some(card) = self.request(Operation::Request, agent, order).await
                && self.approve(owner, order, &card).await.is_some()
            {
                return;
            }
            tokio::time::sleep(PROBE_PAUSE).await;
        }
    }

    pub(super) fn order(&self, agent: usize, amount: Cents) -> Order {
        Order { number: self.orders.fetch_add(1, SeqCst), agent, amount }
    }

    pub(super) async fn request(
        &self,
        operation: Operation,
        gateways: &[Client],
        order: Order,
    ) -> Option<Spend> {
        let request = RequestSpendRequest {
            idempotency_key: order.number.to_string(),
            tool: if order.agent == PROBE { PROBE_TOOL } else { CAPPED_TOOL }.into(),
            amount: money(&decimal(order.amount), "USD"),
            payee: PAYEE.into(),
            arguments: order.arguments(),
            ..Default::default()
        };
        self.step(operation, gateways, (order, None), request).await
    }

    pub(super) async fn redeem(&self, order: Order, id: &str, attempt: u128) -> Option<u128> {
        let request = RedeemSpendRequest {
            id: id.into(),
            attempt_id: attempt_id(attempt),
            ..Default::default()
        };
        self.step(Operation::Redeem, &self.executor, (order, Some(attempt)), request).await?;
        Some(attempt)
    }

    /// An approval, perhaps racing another and a decline.
    async fn decide(&self, order: Order, card: &Spend, random: &mut StdRng) -> Option<Spend> {
        let decline = || {
            let request = DeclineSpendRequest { id: card.id.clone(), ..Default::default() };
            self.step(Operation::Decline, &self.owner, (order, None), request)
        };
        let clicks = (0..=self.if_racing(random.random_range(0..=1)))
            .map(|_| self.approve(&self.owner, order, card));
        let (approvals, _) =
            join(join_all(clicks), sometimes(random, self.if_racing(25), decline())).await;
        let approved = approvals.into_iter().flatten().next();
        if approved.is_none() {
            // A click over a cap leaves the card open, and an agent may have only so many.
            decline().await;
        }
        approved
    }

    async fn approve(&self, gateways: &[Client], order: Order, card: &Spend) -> Option<Spend> {
        let card_digest = card.card.as_ref()?.digest.clone();
        let request =
            ApproveSpendRequest { id: card.id.clone(), card_digest, ..Default::default() };
        self.step(Operation::Approve, gateways, (order, None), request).await
    }

    /// Up to three attempts race each other and perhaps a cancel. The winner reports an outcome, or
    /// two at once, or now and then none.
    async fn pay(&self, order: Order, id: &str, random: &mut StdRng) -> Option<()> {
        let rivals = self.if_racing(random.random_range(0..=2));
        let attempts = if random.random_ratio(1, 8) { 0 } else { 1 + rivals };
        let attempts: Vec<u128> = (0..attempts).map(|_| random.random()).collect();
        let cancel = CancelSpendRequest { id: id.into(), ..Default::default() };
        let cancel = self.step(Operation::Cancel, &self.agents[order.agent], (order, None), cancel);
        let cancel =
            sometimes(random, if attempts.is_empty() { 100 } else { self.if_racing(10) }, cancel);
        let redeems = join_all(attempts.iter().map(|&attempt| self.redeem(order, id, attempt)));
        let attempt_id = attempt_id(join(redeems, cancel).await.0.into_iter().flatten().next()?);

        let cost =
            if random.random() { order.amount } else { random.random_range(1..=order.amount) };
        let settle = SettleSpendRequest {
            id: id.into(),
            amount: decimal(cost),
            attempt_id: attempt_id.clone(),
            ..Default::default()
        };
        let fail = FailSpendRequest { id: id.into(), attempt_id, ..Default::default() };
        let settle = self.step(Operation::Settle, &self.executor, (order, None), settle);
        let fail = self.step(Operation::Fail, &self.executor, (order, None), fail);
        match random.random_range(0..100) {
            0..2 => None,
            2..20 => fail.await,
            roll if roll < self.if_racing(30) => join(settle, fail).await.0,
            _ => settle.await,
        }
        .map(drop)
    }

    fn if_racing(&self, figure: u32) -> u32 {
        if self.began.elapsed().as_secs() % CYCLE_SECONDS < ORDERLY_SECONDS { 0 } else { figure }
    }
}

fn sometimes<F: Future>(random: &mut StdRng, percent: u32, call: F) -> OptionFuture<F> {
    random.random_ratio(percent, 100).then_some(call).into()
}
