//! The checker's own sums for the workload's three tight caps.

use std::collections::HashMap;

use anyhow::{Context, Result};
use outlay_api::v1::{Policy, Scope, Window, cap::Measure};

use crate::history::{Cents, Limits, cents};

/// Hours since the epoch. The workload's policy is in UTC.
pub type Hour = i64;

#[derive(Default)]
pub struct Sums {
    total: Cents,
    by_agent: HashMap<(String, Hour), Cents>,
    counts: HashMap<Hour, i64>,
}

impl Sums {
    /// The cap that has no room for one more spend of this amount, in words.
    pub fn full_cap(
        &self,
        limits: Limits,
        agent: &str,
        hour: Hour,
        amount: Cents,
    ) -> Option<String> {
        let by_agent = self.by_agent.get(&(agent.into(), hour)).copied().unwrap_or_default();
        let count = self.counts.get(&hour).copied().unwrap_or_default();
        [
            ("the workspace's total", self.total + amount, limits.workspace_total),
            ("the agent's hour", by_agent + amount, limits.agent_hour),
            ("the hour's count", count + 1, limits.workspace_hour_count),
        ]
        .into_iter()
        .find(|(_, sum, limit)| sum > limit)
        .map(|(cap, sum, limit)| format!("{cap} comes to {sum} of {limit}"))
    }

    pub fn add(&mut self, agent: &str, hour: Hour, amount: Cents, count: i64) {
        self.total += amount;
        *self.by_agent.entry((agent.into(), hour)).or_default() += amount;
        *self.counts.entry(hour).or_default() += count;
    }
}

pub fn limits(policy: &Policy) -> Result<Limits> {
    let limit = |scope, per| {
        let cap = policy.caps.iter().find(|cap| (cap.scope(), cap.per()) == (scope, per));
        match cap.and_then(|cap| cap.measure.as_ref()).context("a policy lacks a cap")? {
            Measure::Limit(money) => cents(&money.value),
            Measure::Count(count) => Ok(*count),
            Measure::Quantity(quantity) => anyhow::bail!("no one set a cap of {quantity}"),
        }
    };
    Ok(Limits {
        workspace_total: limit(Scope::Workspace, Window::Total)?,
        agent_hour: limit(Scope::Agent, Window::Hour)?,
        workspace_hour_count: limit(Scope::Workspace, Window::Hour)?,
    })
}
