//! After a payment: a refund, or a person's word on an outcome that no executor reported.

use outlay_api::{
    Reason, Refusal, State,
    v1::{ReconcileSpendRequest, Refund, RefundSpendRequest},
};

use super::{Next, Stored, decide::set_state, payment};
use crate::{Caller, Config, Moment, money, text};

pub fn refund(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &RefundSpendRequest,
    moment: Moment,
) -> Next {
    let key = text::key("idempotency_key", &request.idempotency_key)?;
    let amount = money::parse("amount", &request.amount)?;
    let mut spend = stored.spend.clone();
    let Some(settled) = spend.settled_amount.clone() else {
        return Err(stored.wrong_state("refunded"));
    };
    let sum = |amount| Some(money::money(amount, settled.currency.clone()));
    match stored.refunds.iter().find(|refund| refund.idempotency_key == key) {
        Some(made) if made.amount == sum(amount) => return Ok(None),
        Some(_) => {
            return Err(Refusal::new(
                Reason::IdempotencyConflict,
                "This key names a refund of another amount. Use a new key.",
            ));
        }
        None => {}
    }
    let so_far =
        spend.refunded_amount.as_ref().map_or(Ok(0), |refunded| money::amount(Some(refunded)))?;
    let left = money::amount(Some(&settled))? - so_far;
    if amount > left {
        let left = sum(left).unwrap_or_default();
        return Err(Refusal::invalid(
            "amount",
            format!("refunds cannot pass the {settled} that was paid; at most {left} more"),
        ));
    }
    spend.refunded_amount = sum(so_far + amount);
    let message = format!(
        "It was paid, and {} came back.",
        spend.refunded_amount.clone().unwrap_or_default()
    );
    set_state(&mut spend, State::Settled, Reason::Refunded, message);
    let mut refunding = stored.clone();
    refunding.step.refund = Some(Refund {
        idempotency_key: key.into(),
        amount: sum(amount),
        restores_room: config.policy.terms.refunds_restore_room,
    });
    refunding.next(config, caller.actor(), spend, "", moment.now).map(Some)
}

/// A person says what no executor has.
pub fn reconcile(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &ReconcileSpendRequest,
    moment: Moment,
) -> Next {
    let paid = request
        .paid
        .ok_or_else(|| Refusal::invalid("paid", "it is missing; say whether the money moved"))?;
    let state = stored.spend.state();
    if !(state == State::Redeemed || (state == State::Authorized && stored.spend.self_paid)) {
        return Err(stored.wrong_state("reconciled"));
    } else if paid {
        let spend = payment::paid(stored, &request.amount, &[])?;
        return payment::record_payment(config, caller, stored, spend, &request.note, moment.now)
            .map(Some);
    } else if !request.amount.is_empty() {
        return Err(Refusal::invalid("amount", "no money moved, so leave it out"));
    }
    payment::record_failure(config, caller, stored, &request.note, moment.now).map(Some)
}
