//! Whether a new policy may allow something that the old one does not.
//!
//! Where that cannot be shown simply it counts as loosening, which costs only a second look.

use std::collections::BTreeSet;

use outlay_api::{
    Result,
    time::Micros,
    v1::{self, ReviewRule, Scope},
};

use super::{EVERYONE, Meter, Policy, Unit};
use crate::{money, spend::rule_name};

/// Each way in which `new` is looser, in words. Both are compiled with no allowance or former calendar.
pub fn loosens(old: &Policy, new: &Policy, now: Micros) -> Result<Vec<String>> {
    let mut ways = BTreeSet::new();
    for meter in &old.meters {
        let replacement = new.meters.iter().find(|other| other.id == meter.id);
        let both = || [meter].into_iter().chain(replacement);
        let times: Vec<_> =
            both().flat_map(Meter::raise_ends).filter(|&end| now < end).chain([now]).collect();
        for (subject, &time) in both()
            .flat_map(|meter| meter.limits.keys())
            .flat_map(|name| times.iter().map(move |time| (name, time)))
        {
            let Some(limit) = meter.limit(subject, time) else { continue };
            if replacement
                .and_then(|meter| meter.limit(subject, time))
                .is_none_or(|new| new > limit)
            {
                let rule =
                    meter.rule(subject, &money::decimal(limit.into(), meter.unit.name()), time);
                ways.insert(format!("It raises or removes the cap of {rule}."));
            }
        }
    }

    // A spend that no amount cap covers is denied, so a new cap can let more through.
    for meter in &new.meters {
        let Unit::Currency(code) = &meter.unit else { continue };
        let covered = |other: &Meter| {
            let covers_all = other.tools.is_empty()
                && !matches!(other.scope, Scope::Team | Scope::Payee)
                && other.limits.contains_key(EVERYONE);
            other.unit == meter.unit
                && (covers_all
                    || (other.id == meter.id
                        && meter.limits.keys().all(|name| other.limit(name, now).is_some())))
        };
        if !meter.limits.is_empty() && !old.meters.iter().any(covered) {
            ways.insert(format!(
                "It gives a cap to spends in {code} that had none, and so were denied."
            ));
        }
    }

    let (before, after) = (&old.terms, &new.terms);
    for rule in &before.review_rules {
        if !after
            .review_rules
            .iter()
            .map(|other| is_as_strict(other, rule))
            .collect::<Result<Vec<_>>>()?
            .contains(&true)
        {
            ways.insert(format!("It changes or removes the review rule \"{}\".", rule_name(rule)));
        }
    }
    // A spend in a currency with no threshold is reviewed, so a new threshold can let more through.
    let thresholds = |terms: &v1::Policy| {
        BTreeSet::from_iter(
            terms
                .review_rules
                .iter()
                .filter_map(|rule| rule.above.clone())
                .map(|above| above.currency),
        )
    };
    let is_new = |rule: &&ReviewRule| {
        rule.above.is_some() && !before.review_rules.iter().any(|other| is_alike(rule, other))
    };
    if !thresholds(before).is_empty()
        && thresholds(after).len() > 1
        && after.review_rules.iter().any(|rule| is_new(&rule))
    {
        ways.insert(
            "It adds a threshold, below which spends in that currency may no longer be reviewed."
                .into(),
        );
    }
    let settings = [
        (
            "conditions",
            before.conditions.iter().any(|condition| !after.conditions.contains(condition)),
        ),
        ("unknown_payee", after.review_unknown_payees && !before.review_unknown_payees),
        (
            "tools_without_payee",
            after.tools_without_payee.iter().any(|tool| !before.tools_without_payee.contains(tool)),
        ),
        ("overage_tolerance", after.overage_tolerance_percent > before.overage_tolerance_percent),
        ("refunds_restore_room", after.refunds_restore_room && !before.refunds_restore_room),
        ("open_cards_per_agent", after.open_cards_per_agent > before.open_cards_per_agent),
        ("ask_again_after", after.ask_again_after_seconds < before.ask_again_after_seconds),
        (
            "loosening_needs_second_person",
            before.loosening_needs_second_person && !after.loosening_needs_second_person,
        ),
        ("time_zone, week_start or billing_day", after.calendar != before.calendar),
    ];
    ways.extend(
        settings
            .into_iter()
            .filter(|(_, is_looser)| *is_looser)
            .map(|(name, _)| format!("It changes {name}.")),
    );
    Ok(ways.into_iter().collect())
}

/// Whether two rules differ at most in the amount of their threshold.
fn is_alike(one: &ReviewRule, other: &ReviewRule) -> bool {
    let currency = |rule: &ReviewRule| rule.above.clone().map(|above| above.currency);
    currency(one) == currency(other)
        && *one == ReviewRule { above: one.above.clone(), ..other.clone() }
}

fn is_as_strict(new: &ReviewRule, old: &ReviewRule) -> Result<bool> {
    Ok(is_alike(new, old)
        && (new.above.is_none()
            || money::amount(new.above.as_ref())? <= money::amount(old.above.as_ref())?))
}
