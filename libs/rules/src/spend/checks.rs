//! The checks that can deny a spend with no need of the ledger.

use outlay_api::{
    Reason, Result,
    time::Micros,
    v1::{Details, Payee, Review, Spend},
};

use super::{Denial, review};
use crate::{
    Config, Tally, allowlist,
    policy::{Charge, Meter, Unit, condition::Trial},
    text::{self, quoted},
};

pub(super) fn authority(config: &Config, spend: &Spend) -> Result<Option<Denial>> {
    let Spend { agent, tool, .. } = spend;
    Ok(if config.policy.version == 0 {
        Some(Denial::new(
            Reason::NoPolicy,
            "The workspace has no policy. Ask an admin to apply one.",
        ))
    } else if config.sponsor(&spend.sponsor_id).is_none() {
        Some(Denial::new(
            Reason::SponsorInactive,
            format!("Agent {agent} has no active sponsor. Ask an admin to give it one."),
        ))
    } else if text::find_tool(&config.agent(agent)?.agent.tools, tool).is_none() {
        Some(Denial::new(
            Reason::ToolNotGranted,
            format!("Agent {agent} may not use {tool}. Ask an admin to grant it."),
        ))
    } else {
        None
    })
}

pub(super) fn payee(config: &Config, spend: &Spend, payee: Option<&Payee>) -> Option<Denial> {
    match payee {
        Some(payee) if allowlist::is_for(payee, &spend.agent) => None,
        Some(payee) => {
            let message = format!(
                "{} is listed only for other agents. Ask an admin to add this one.",
                quoted(&payee.name)
            );
            Some(Denial::new(Reason::PayeeNotForAgent, message))
        }
        None if spend.payee.is_empty() && needs_no_payee(config, spend) => None,
        None if !spend.payee.is_empty() && config.policy.terms.review_unknown_payees => None,
        None => {
            let (reason, cause) = review::unlisted(config, &spend.payee);
            let cure = if reason == Reason::LookalikePayee {
                "Do not trust its source."
            } else {
                "Ask an admin to add it."
            };
            Some(Denial::new(reason, format!("{cause} {cure}")))
        }
    }
}

pub(super) fn needs_no_payee(config: &Config, spend: &Spend) -> bool {
    text::find_tool(&config.policy.terms.tools_without_payee, &spend.tool).is_some()
}

/// The reviews that the policy's conditions ask for, unless one denies the spend.
pub(super) fn conditions(
    config: &Config,
    spend: &Spend,
    details: &Details,
) -> Result<Result<Vec<Review>, Denial>> {
    let (mut reviews, mut trial) = (Vec::new(), None);
    for compiled in config.policy.conditions()?.iter().filter(|compiled| compiled.covers(spend)) {
        let (name, quorum) = (&compiled.condition.name, compiled.condition.quorum);
        match trial.get_or_insert_with(|| Trial::new(spend, details)).meets(compiled) {
            Ok(false) => {}
            Ok(true) if quorum.is_some() => {
                let message = format!("It meets the condition {name}.");
                let rule = format!("condition {name}");
                reviews.push(Review { reason: Reason::ConditionMet.into(), message, quorum, rule });
            }
            Ok(true) => {
                return Ok(Err(Denial::new(
                    Reason::ConditionMet,
                    format!("The condition {name} forbids this spend."),
                )));
            }
            Err(cause) => {
                let message = format!(
                    "The condition {name} cannot be checked: {cause}. Correct the request, and use a new key."
                );
                return Ok(Err(Denial::new(Reason::ConditionFailed, message)));
            }
        }
    }
    Ok(Ok(reviews))
}

pub(super) fn caps(
    config: &Config,
    spend: &Spend,
    charges: &[Charge],
    now: Micros,
) -> Result<Option<Denial>> {
    let currency = spend.amount.as_ref().map_or("", |sum| &sum.currency);
    let is_amount = |meter: &Meter| matches!(meter.unit, Unit::Currency(_));
    let would_bind = |meter: &&Meter| {
        meter
            .subject_in_any_currency(spend)
            .is_some_and(|subject| meter.limit(&subject, now).is_some())
    };
    let amounts = || charges.iter().map(|charge| charge.meter).filter(|meter| is_amount(meter));
    if amounts().next().is_none() {
        return Ok(Some(Denial::new(
            Reason::NoCap,
            format!("No cap in {currency} covers this spend. Ask an admin to add one."),
        )));
    }
    // A workspace must not get round its plan by capping another currency for itself.
    let plans = config
        .policy
        .binding(now)
        .filter(|meter| meter.is_operators && !meter.period.is_prepaid() && is_amount(meter));
    if plans.filter(would_bind).count() > 0 && !amounts().any(|meter| meter.is_operators) {
        return Ok(Some(Denial::new(
            Reason::NoCap,
            format!("The workspace's plan does not allow such a spend in {currency}."),
        )));
    }
    // A cap that names its tools is for spends that all have the quantity, so none may leave it out.
    let mut narrowed = config
        .policy
        .binding(now)
        .filter(|meter| !meter.tools.is_empty() && matches!(meter.unit, Unit::Quantity(_)));
    if let Some(meter) = narrowed.find(|meter| !meter.unit.counts(spend) && would_bind(meter)) {
        let message = format!(
            "A cap limits the {} of {}. State how many, and use a new key.",
            meter.unit.name(),
            spend.tool
        );
        return Ok(Some(Denial::new(Reason::MissingQuantity, message)));
    }
    let too_large = charges
        .iter()
        .filter(|charge| !charge.meter.is_running() && !charge.fits(Tally::default()));
    too_large
        .min_by_key(|charge| charge.limit)
        .map(|charge| charge.usage(Default::default(), now).map(Denial::over_cap))
        .transpose()
}
