//! Following what became of a card's charges.
//!
//! Events come repeated and in any order, so one is only a cue: the authorization is read from
//! Stripe as it is now, and the ledger is brought up to that.

use http::Method;
use outlay_api::{
    Reason, Refusal, Result, State, time,
    v1::{ListSpendsRequest, Money, RecordChargeRequest, RefundSpendRequest, Spend},
};
use outlay_rules::{
    destination,
    money::{self, Millionths},
};

use super::{
    cards::{self, Cards},
    objects::{Authorization, Link, Transaction},
    rest::Rest,
    signature::TOLERANCE_SECONDS,
    units,
};
use crate::rail::{Outcome, Payer};

pub struct Books<'a> {
    pub payer: &'a Payer,
    pub cards: &'a Cards,
    pub rest: &'a Rest,
}

/// The spend behind one of an authorization's requests.
struct Part {
    attempt: String,
    spend: Spend,
}

impl Books<'_> {
    pub async fn transaction_changed(&self, transaction: Transaction) -> Result<()> {
        if let Some(link) = &transaction.authorization {
            let authorization = self.fetch(link).await?;
            if !authorization.transactions.iter().any(|listed| listed.id == transaction.id) {
                let message = "Stripe does not yet list this transaction in its authorization.";
                return Err(Refusal::new(Reason::Unavailable, message));
            }
            return self.follow(authorization).await;
        } else if transaction.amount < 0 {
            self.record_unasked(&transaction, size(&transaction)?).await?;
        } else if self.refund(&transaction, &[]).await? > 0 {
            let message = "This refund is more than the agent has paid that merchant. Its capture may be yet to come.";
            return Err(Refusal::new(Reason::WrongState, message));
        }
        Ok(())
    }

    pub async fn authorization_changed(&self, link: Link) -> Result<()> {
        self.follow(self.fetch(&link).await?).await
    }

    async fn fetch(&self, link: &Link) -> Result<Authorization> {
        let id: String = form_urlencoded::byte_serialize(link.id().as_bytes()).collect();
        self.rest.call(Method::GET, &format!("/v1/issuing/authorizations/{id}"), &[]).await
    }

    async fn follow(&self, mut authorization: Authorization) -> Result<()> {
        authorization
            .transactions
            .sort_by_key(|transaction| (transaction.created, transaction.id.clone()));
        let mut parts = self.parts(&authorization).await?;
        let (captures, refunds): (Vec<_>, Vec<_>) =
            authorization.transactions.iter().partition(|transaction| transaction.amount < 0);
        let captured = captures.iter().copied().map(size).sum::<Result<_>>()?;
        let awaits_capture = match authorization.status.as_str() {
            "reversed" | "expired" => false,
            // An approved one closes by being captured.
            "closed" => authorization.approved && captures.is_empty(),
            // More may come, but what the holds do not cover must count now.
            _ => captured <= parts.iter().map(Part::counted).sum(),
        };
        if awaits_capture {
            return Ok(());
        }

        self.close(&mut parts, captured).await?;
        let mut covered: Millionths = parts.iter().map(Part::counted).sum();
        let mut payments: Vec<_> = parts.into_iter().map(|part| part.spend).collect();
        for capture in captures {
            let beyond = (size(capture)? - covered).max(0);
            covered -= size(capture)? - beyond;
            if beyond > 0 {
                payments.extend(self.record_unasked(capture, beyond).await?);
            }
        }
        for refund in refunds {
            if self.refund(refund, &payments).await? > 0 {
                tracing::warn!(
                    refund = refund.id,
                    "a refund is more than its merchant was paid; the rest is not recorded"
                );
            }
        }
        Ok(())
    }

    /// Those that Stripe declined after all are failed, and left out.
    async fn parts(&self, authorization: &Authorization) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for request in 0..=authorization.request_history.len() {
            let attempt = cards::attempt(&authorization.id, request);
            let Some(spend) = cards::redeemed_by(self.payer, &attempt).await? else { continue };
            let mut part = Part { attempt, spend };
            if authorization.request_history.get(request).is_none_or(|past| past.approved) {
                parts.push(part);
            } else if part.spend.state() == State::Redeemed {
                self.report(&mut part, Outcome::NotPaid("Stripe declined the charge.".into()))
                    .await?;
            }
        }
        Ok(parts)
    }

    /// Shares what was captured among the parts that are not settled, in order. The last takes any
    /// overage, and one whose hold was released is settled late.
    async fn close(&self, parts: &mut [Part], captured: Millionths) -> Result<()> {
        let (done, open): (Vec<_>, Vec<_>) =
            parts.iter_mut().partition(|part| part.spend.state() == State::Settled);
        let mut left =
            (captured - done.iter().map(|part| part.counted()).sum::<Millionths>()).max(0);
        let count = open.len();
        for (place, part) in (1..).zip(open) {
            let asked = part.spend.amount.clone().unwrap_or_default();
            let share = if place == count { left } else { left.min(millionths(Some(&asked))) };
            left -= share;
            if share > 0 {
                self.report(part, Outcome::Paid(money::money(share, asked.currency).value)).await?;
            } else if part.spend.state() == State::Redeemed {
                let note = "The authorization ended, and this was not captured.";
                self.report(part, Outcome::NotPaid(note.into())).await?;
            }
        }
        Ok(())
    }

    async fn report(&self, part: &mut Part, outcome: Outcome) -> Result<()> {
        part.spend = self.payer.report(&part.spend, part.attempt.clone(), outcome).await?;
        Ok(())
    }

    /// `None` for a card that is not an agent's.
    async fn record_unasked(
        &self,
        capture: &Transaction,
        amount: Millionths,
    ) -> Result<Option<Spend>> {
        let Some(agent) = self.cards.agent(&capture.card).cloned() else { return Ok(None) };
        let amount = money::money(amount, capture.currency.to_ascii_uppercase());
        let charge = Some(self.cards.charge(
            capture.id.clone(),
            &capture.card,
            &capture.merchant_data,
            amount,
        ));
        self.payer.call(RecordChargeRequest { agent, charge }).await.map(Some)
    }

    /// Shares a refund among the payments that it is linked to, and then the agent's others to that
    /// merchant, less what they already have of it. Returns what does not fit.
    async fn refund(&self, refund: &Transaction, linked: &[Spend]) -> Result<Millionths> {
        let share_in = |spend: &Spend| {
            let made = spend.refunds.iter().find(|made| made.idempotency_key == refund.id);
            millionths(made.and_then(|made| made.amount.as_ref()))
        };
        let agent = linked.first().map(|spend| &spend.agent).or(self.cards.agent(&refund.card));
        let is_recorded = linked.iter().map(share_in).sum::<Millionths>() == size(refund)?;
        let Some(agent) = agent.filter(|_| !is_recorded) else { return Ok(0) };
        let mut payments = self.payments_like(agent, refund).await?;
        payments.sort_by_key(|spend| !linked.iter().any(|linked| linked.id == spend.id));
        let mut left = size(refund)? - payments.iter().map(share_in).sum::<Millionths>();
        for spend in payments.into_iter().filter(|spend| share_in(spend) == 0) {
            let share = left.min(
                millionths(spend.settled_amount.as_ref())
                    - millionths(spend.refunded_amount.as_ref()),
            );
            if share > 0 {
                let amount = money::money(share, refund.currency.to_ascii_uppercase()).value;
                self.payer
                    .call(RefundSpendRequest {
                        id: spend.id,
                        amount,
                        idempotency_key: refund.id.clone(),
                    })
                    .await?;
                left -= share;
            }
        }
        Ok(left)
    }

    /// An agent's card payments to a refund's merchant, in the order that they take their shares.
    async fn payments_like(&self, agent: &str, refund: &Transaction) -> Result<Vec<Spend>> {
        let mut request = ListSpendsRequest {
            state: State::Settled.into(),
            agent: agent.into(),
            destination: refund.merchant_data.network_id.clone(),
            page_size: 1000,
            ..Default::default()
        };
        let mut payments = Vec::new();
        loop {
            let page = self.payer.call(request.clone()).await?;
            payments.extend(page.spends.into_iter().filter(|spend| {
                spend.tool.eq_ignore_ascii_case(&self.cards.tool)
                    && destination::same(&spend.destination, &refund.merchant_data.network_id)
                    && spend
                        .amount
                        .as_ref()
                        .is_some_and(|sum| sum.currency.eq_ignore_ascii_case(&refund.currency))
            }));
            if page.next_page_token.is_empty() {
                payments.sort_by_key(|spend| (turn(spend, refund), spend.id.clone()));
                return Ok(payments);
            }
            request.page_token = page.next_page_token;
        }
    }
}

/// Those settled before the refund come first, the latest first. One that may have been settled since
/// goes last, so that two handlers of one refund agree though only one of them sees that payment.
fn turn(payment: &Spend, refund: &Transaction) -> (bool, i64) {
    let settled = payment.settle_time.map(time::micros).unwrap_or_default();
    let is_recent =
        settled / time::SECOND >= refund.created.saturating_sub_unsigned(TOLERANCE_SECONDS);
    (is_recent, if is_recent { settled } else { -settled })
}

fn size(transaction: &Transaction) -> Result<Millionths> {
    units::millionths(transaction.amount, &transaction.currency)
}

impl Part {
    /// What it takes of its caps.
    fn counted(&self) -> Millionths {
        let Spend { amount, settled_amount, .. } = &self.spend;
        millionths(
            if self.spend.state() == State::Redeemed { amount } else { settled_amount }.as_ref(),
        )
    }
}

fn millionths(sum: Option<&Money>) -> Millionths {
    sum.and_then(|sum| money::amount(Some(sum)).ok()).unwrap_or(0)
}
