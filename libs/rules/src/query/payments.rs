//! The report of payments: one row each, with who allowed it.

use outlay_api::{
    Result,
    internal::Rows,
    v1::{Payment, Spend},
};

use super::traits;
use crate::{Config, entry, money, spend::Stored, summary};

/// A self-paid spend that was taken back keeps its row, with nothing paid. `answer` makes the
/// spend as callers get it.
pub fn payment(
    config: &Config,
    Rows { rows }: &Rows,
    answer: impl Fn(Stored) -> Spend,
) -> Result<Payment> {
    let (mut payment, mut stored) = (Payment::default(), None);
    for row in rows {
        let (entry, details) = entry::open(row)?;
        if let Some(step) = entry::step(&entry)
            && traits::is_payment(step, entry::spend(step)?)
        {
            (payment.sequence, payment.pay_time) = (entry.sequence, entry.time);
        }
        stored = Some(Stored::after(stored, entry, details)?);
    }
    let spend = stored.map(answer).unwrap_or_default();
    let paid = traits::paid(&spend, spend.state())?.unwrap_or_default();
    let policy = config.policy_version(spend.policy_version);
    Ok(Payment {
        paid_amount: spend.amount.as_ref().map(|sum| money::money(paid, sum.currency.clone())),
        sponsor: config.email(&spend.sponsor_id),
        policy_author: policy.map(|policy| config.email(&policy.author)).unwrap_or_default(),
        policy_confirmer: policy.map(|policy| config.email(&policy.confirmer)).unwrap_or_default(),
        allowed_by: summary::allowed_by(config, &spend),
        spend: Some(spend),
        ..payment
    })
}
