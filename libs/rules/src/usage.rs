//! The report of every cap, once for each subject that it binds.

use std::{cmp::Reverse, collections::BTreeSet};

use outlay_api::{
    Refusal, Result,
    internal::{Counter, ReadTotalsResponse},
    time::Micros,
    v1::{Agent, ListUsageRequest, Scope, Usage},
};

use crate::{
    Config, Tally, page,
    policy::{EVERYONE, Meter},
};

/// How many counters are read to find the fullest: some megabytes.
const COMPARED_MAX: usize = 500_000;

/// The counters on one page of the report, and the next page's token.
pub fn counters(
    config: &Config,
    request: &ListUsageRequest,
    now: Micros,
) -> Result<(Vec<Counter>, String)> {
    let only = (!request.agent.is_empty()).then(|| config.agent(&request.agent)).transpose()?;
    let skipped: usize = page::position(&request.page_token)?.unwrap_or_default();
    let size = if request.fullest_first { COMPARED_MAX } else { page::size(request.page_size)? };

    let binding = config
        .policy
        .binding(now)
        .filter(|meter| !meter.limits.is_empty() && (meter.is_running() || !request.fullest_first));
    let mut counters = binding
        .flat_map(|meter| {
            let mut subjects = subjects(config, meter.scope, only.map(|record| &record.agent));
            if only.is_none() {
                subjects.extend(meter.limits.keys().filter(|name| *name != EVERYONE).cloned());
            }
            let bound = subjects.into_iter().filter(|subject| meter.limit(subject, now).is_some());
            bound.map(|subject| Counter { meter: meter.id, subject, ..Counter::default() })
        })
        .skip(skipped);
    let page = counters.by_ref().take(size).collect();
    Ok((
        page,
        counters
            .next()
            .filter(|_| !request.fullest_first)
            .map(|_| page::token(skipped + size))
            .unwrap_or_default(),
    ))
}

/// The report's rows, from the ledger's figures for [`counters`] under the same configuration.
pub fn report(
    config: &Config,
    request: &ListUsageRequest,
    totals: &ReadTotalsResponse,
) -> Result<Vec<Usage>> {
    let mut rows = Vec::new();
    for counter in &totals.counters {
        let meter = config.policy.meters.iter().find(|meter| meter.id == counter.meter);
        let cap =
            meter.and_then(|meter| Some((meter, meter.limit(&counter.subject, totals.time)?)));
        let (meter, limit) = cap.ok_or_else(|| Refusal::internal("a counter has no cap"))?;
        rows.push((meter, counter, limit, Tally::of_counter(counter)?));
    }
    if request.fullest_first {
        rows.sort_by_cached_key(|&(_, _, limit, tally)| {
            Reverse((1_000_000 * tally.total()).checked_div(limit.into()))
        });
        rows.truncate(page::size(request.page_size)?);
    }
    let usage = |(meter, counter, limit, tally): (&Meter, &Counter, _, _)| {
        let mut usage =
            meter.usage(&counter.subject, limit, (tally, counter.free_time), totals.time)?;
        name_member(config, &mut usage);
        Ok(usage)
    };
    rows.into_iter().map(usage).collect()
}

/// Entries know a member by id; people know them by email.
pub(crate) fn name_member(config: &Config, usage: &mut Usage) {
    if usage.scope() == Scope::Member {
        usage.name = config.email(&usage.name);
    }
}

fn subjects(config: &Config, scope: Scope, only: Option<&Agent>) -> BTreeSet<String> {
    let agents: Vec<&Agent> = match only {
        Some(agent) => vec![agent],
        None => config.agents.values().map(|record| &record.agent).collect(),
    };
    let agents = agents.into_iter();
    match scope {
        Scope::Unspecified | Scope::Workspace => [EVERYONE.into()].into(),
        Scope::Team => {
            agents.map(|agent| agent.team.clone()).filter(|team| !team.is_empty()).collect()
        }
        Scope::Member => agents.map(|agent| agent.sponsor_id.clone()).collect(),
        Scope::Agent => agents.map(|agent| agent.name.clone()).collect(),
        Scope::Tool => {
            agents.flat_map(|agent| &agent.tools).map(|tool| tool.to_lowercase()).collect()
        }
        Scope::Payee => {
            let listed = config.payees.records.iter().filter(|(_, record)| !record.payee.removed);
            listed.map(|(key, _)| key.clone()).collect()
        }
    }
}
