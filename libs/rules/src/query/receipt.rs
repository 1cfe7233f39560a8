//! Which entries show what a spend was, and who allowed it.

use std::{collections::BTreeSet, ops::RangeInclusive};

use outlay_api::{Result, internal::Row};

use crate::{Config, entry};

/// Its steps, its policy and grant, what gave each person their role then, and any erasure of those.
pub fn sequences(config: &Config, steps: &[Row]) -> Result<Vec<i64>> {
    let mut sequences = BTreeSet::new();
    let role = |member_id: &str, before: i64| {
        config.members.get(member_id)?.changes.iter().rfind(|&&change| change < before).copied()
    };
    for row in steps {
        let entry = entry::decode(&row.entry)?;
        let (sequence, actor) = (entry.sequence, entry.actor.clone().unwrap_or_default());
        let spend = entry::into_step(entry)?.spend.unwrap_or_default();
        sequences.insert(sequence);
        let people =
            spend.approvals.iter().map(|approval| &approval.member_id).chain([&actor.member_id]);
        sequences.extend(people.filter_map(|id| role(id, sequence)));
        let signers = spend.approvals.iter().filter(|approval| approval.signature.is_some());
        sequences.extend(
            signers
                .filter_map(|approval| config.members.get(&approval.member_id))
                .flat_map(|record| &record.passkey_changes)
                .filter(|&&change| change < sequence),
        );
        sequences.extend(config.grants.get(&spend.grant_id).map(|record| record.sequence));
        if let Some(policy) = config.policy_version(spend.policy_version) {
            sequences.insert(policy.version);
            sequences.extend(
                [&policy.author, &policy.confirmer]
                    .into_iter()
                    .filter_map(|id| role(id, policy.version)),
            );
        }
    }
    let erasures = config.erasures.iter().filter(|(_, erased)| {
        sequences.iter().any(|sequence| erased.binary_search(sequence).is_ok())
    });
    sequences.extend(erasures.map(|&(sequence, _)| sequence).collect::<Vec<_>>());
    Ok(sequences.into_iter().collect())
}

/// The erasures after a period that reach into it.
pub fn later_erasures(config: &Config, period: &RangeInclusive<i64>) -> Vec<i64> {
    let later = config.erasures.iter().filter(|(sequence, _)| sequence > period.end());
    later
        .filter(|(_, erased)| erased.iter().any(|erased| period.contains(erased)))
        .map(|&(sequence, _)| sequence)
        .collect()
}
