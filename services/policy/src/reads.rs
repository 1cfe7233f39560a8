//! The methods that only read.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, State,
    internal::{FindIdentityRequest, ReadTotalsRequest, ScanEntriesRequest, ScanSpendsRequest},
    v1::*,
};
use outlay_rules::{
    Caller, Config,
    admin::{agents, executors, members, payees, policy},
    page,
    spend::{self, Stored},
    usage,
};
use outlay_runtime::{Context, Router};

use crate::{Author, propose::Attempts};

/// Serves a method from the configuration alone.
macro_rules! read {
    ($request:ty, $rule:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &$request) -> Result<_> = $rule;
            author.read(&call, |config, _| rule(config, &request)).await
        }
    };
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(read!(ListMembersRequest, members::list))
        .on(read!(FindIdentityRequest, |config, request| members::find_identity(
            config,
            &request.email
        )))
        .on(read!(ListAgentsRequest, agents::list))
        .on(read!(ListExecutorsRequest, executors::list))
        .on(read!(ListPayeesRequest, payees::list))
        .on(read!(GetPolicyRequest, |config, _| policy::show(config)))
        .on(list_usage)
        .on(list_spends)
        .on(list_entries)
}

async fn list_usage(
    author: Arc<Author>,
    call: Context,
    request: ListUsageRequest,
) -> Result<ListUsageResponse> {
    let mut attempts = Attempts::new(&author.parts.clock);
    loop {
        attempts.begin().await?;
        let list = |config: &Config, _| {
            Ok((usage::counters(config, &request, attempts.now())?, config.policy.version))
        };
        let ((counters, next_page_token), policy_version) = author.read(&call, list).await?;
        let totals =
            author.parts.ledger.call(call.workspace, &ReadTotalsRequest { counters }).await?;
        // The figures mean nothing under another policy than the one that named the counters.
        let report = |config: &Config, _| {
            (config.policy.version == policy_version)
                .then(|| usage::report(config, &totals))
                .transpose()
        };
        if let Some(usage) = author.read(&call, report).await? {
            return Ok(ListUsageResponse { usage, next_page_token });
        }
    }
}

async fn list_spends(
    author: Arc<Author>,
    call: Context,
    request: ListSpendsRequest,
) -> Result<ListSpendsResponse> {
    let agent = match author.read(&call, |_, caller| Ok(caller)).await? {
        Caller::Agent(name) if request.agent.is_empty() => name,
        _ => request.agent.trim().to_lowercase(),
    };
    State::try_from(request.state)
        .map_err(|_| Refusal::invalid("state", "it is not a state of a spend"))?;
    let before = page::position(&request.page_token)?.unwrap_or(i64::MAX);
    let scan = ScanSpendsRequest { state: request.state, agent, before, limit: request.page_size };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;

    let visible = |config: &Config, caller| {
        let mut visible = Vec::new();
        for spend in &scanned.spends {
            if let Some(stored) =
                Stored::read(&spend.rows)?.filter(|stored| stored.is_visible_to(config, &caller))
            {
                visible.push((
                    spend::lapse(config, &stored, author.parts.clock.now())?.is_some(),
                    stored,
                ));
            }
        }
        Ok(visible)
    };
    let (workspace, mut spends) = (author.workspace(call.workspace), Vec::new());
    for (has_lapsed, stored) in author.read(&call, visible).await? {
        let stored =
            if has_lapsed { author.current(&workspace, stored.id()).await? } else { stored };
        spends.push(author.answer(&workspace, stored));
    }
    spends.retain(|spend| request.state() == State::Unspecified || spend.state == request.state);
    let next_page_token = if scanned.next == 0 { String::new() } else { page::token(scanned.next) };
    Ok(ListSpendsResponse { spends, next_page_token })
}

async fn list_entries(
    author: Arc<Author>,
    call: Context,
    request: ListEntriesRequest,
) -> Result<ListEntriesResponse> {
    author.read(&call, |_, _| Ok(())).await?;
    let after = page::position(&request.page_token)?.unwrap_or_default();
    let scan = ScanEntriesRequest { filter: Some(request), after };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
    // Read again, so that the configuration knows everyone whom these entries name.
    let describe = |config: &Config, _| {
        scanned.rows.iter().map(|row| outlay_rules::record(config, row)).collect()
    };
    let records = author.read(&call, describe).await?;
    let resume_token = page::token(scanned.reached);
    let next_page_token = if scanned.more { resume_token.clone() } else { String::new() };
    Ok(ListEntriesResponse { records, next_page_token, resume_token })
}
