//! The methods that only read.

use std::sync::Arc;

use outlay_api::{
    Result, State,
    internal::{FindIdentityRequest, ReadTotalsRequest, ScanSpendsRequest, ScanVotesRequest},
    time::{self, DAY, Micros},
    v1::*,
};
use outlay_rules::{
    Caller, Config,
    admin::{
        agents, executors, grants, identities, incidents, members, mirror, payees, plans, policy,
        resolvers, webhooks, workspaces,
    },
    entry, page, query,
    report::Votes,
    spend, usage,
};
use outlay_runtime::{Context, Router};

use crate::{Author, propose::Attempts};

const REPORT_PERIOD_DEFAULT: Micros = 30 * DAY;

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
        .on(read!(FindIdentityRequest, identities::find))
        .on(read!(ListAgentsRequest, agents::list))
        .on(read!(ListExecutorsRequest, executors::list))
        .on(read!(ListWebhooksRequest, webhooks::list))
        .on(read!(ListWorkspacesRequest, mirror::workspaces))
        .on(list_payees)
        .on(read!(ListPolicyVersionsRequest, policy::versions))
        .on(read!(ListPlansRequest, plans::list))
        .on(read!(ListIncidentsRequest, incidents::list))
        .on(read!(ListResolversRequest, resolvers::list))
        .on(get_workspace)
        .on(list_grants)
        .on(report_approvals)
        .on(list_usage)
        .on(list_spends)
}

async fn get_workspace(
    author: Arc<Author>,
    call: Context,
    _: GetWorkspaceRequest,
) -> Result<GetWorkspaceResponse> {
    let workspace = author.read(&call, |config, _| Ok(workspaces::get(config))).await?;
    Ok(GetWorkspaceResponse { id: call.workspace.to_string(), workspace: Some(workspace) })
}

async fn list_payees(
    author: Arc<Author>,
    call: Context,
    request: ListPayeesRequest,
) -> Result<ListPayeesResponse> {
    author.read(&call, |config, caller| payees::list(config, &caller, &request)).await
}

async fn list_usage(
    author: Arc<Author>,
    call: Context,
    request: ListUsageRequest,
) -> Result<ListUsageResponse> {
    let versions = |config: &Config| (config.policy.version, config.policy.allowance.version);
    let mut attempts = Attempts::new(&author.parts.clock);
    loop {
        attempts.begin().await?;
        let list = |config: &Config, caller: Caller| {
            let request = ListUsageRequest {
                agent: caller.agent_filter(config, &request.agent)?,
                ..request.clone()
            };
            Ok((usage::counters(config, &request, attempts.now())?, versions(config)))
        };
        let ((counters, next_page_token), counted_under) = author.read(&call, list).await?;
        let totals = author
            .parts
            .ledger
            .call(call.workspace, &ReadTotalsRequest { counters, waiting_in: 0 })
            .await?;
        // The figures mean nothing under another policy than the one that named the counters.
        let report = |config: &Config, caller: Caller| {
            let tools = agents::tools(config, &caller.agent_filter(config, &request.agent)?);
            (versions(config) == counted_under)
                .then(|| Ok((usage::report(config, &request, &totals)?, tools)))
                .transpose()
        };
        if let Some((usage, tools)) = author.read(&call, report).await? {
            return Ok(ListUsageResponse { usage, next_page_token, tools });
        }
    }
}

async fn list_spends(
    author: Arc<Author>,
    call: Context,
    request: ListSpendsRequest,
) -> Result<ListSpendsResponse> {
    let filter = |config: &Config, caller: Caller| {
        let ListSpendsRequest { state, payee, destination, flagged, .. } = request.clone();
        let agent = caller.agent_filter(config, &request.agent)?;
        query::resolve(
            config,
            Some(&EntryFilter { agent, state, payee, destination, flagged, ..Default::default() }),
        )
    };
    let filter = Some(author.read(&call, filter).await?);
    let place: Option<page::Pinned> = page::position(&request.page_token)?;
    let scan = ScanSpendsRequest {
        filter,
        after: 0,
        before: place.map(|place| place.reached),
        limit: request.page_size,
        by_last_step: true,
        as_of: place.map(|place| place.as_of),
    };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;

    let workspace = author.workspace(call.workspace);
    let visible = |config: &Config, caller| {
        let mut visible = Vec::new();
        for spend in &scanned.spends {
            if let Some(stored) = author
                .read_spend(&workspace, &spend.rows)?
                .filter(|stored| stored.is_visible_to(config, &caller))
            {
                visible.push((
                    spend::lapse(config, &stored, author.parts.clock.now())?.is_some(),
                    stored,
                ));
            }
        }
        Ok(visible)
    };
    let mut spends = Vec::new();
    for (has_lapsed, stored) in author.read(&call, visible).await? {
        let stored =
            if has_lapsed { author.current(&workspace, stored.id()).await? } else { stored };
        spends.push(author.answer(&workspace, stored));
    }
    spends.retain(|spend| request.state() == State::Unspecified || spend.state == request.state);
    let place = page::Pinned { reached: scanned.reached, as_of: scanned.as_of() };
    let next_page_token = page::next(scanned.more, place);
    Ok(ListSpendsResponse { spends, next_page_token })
}

async fn list_grants(
    author: Arc<Author>,
    call: Context,
    request: ListGrantsRequest,
) -> Result<ListGrantsResponse> {
    let (mut response, counters) = author
        .read(&call, |config, _| grants::list(config, &request, author.parts.clock.now()))
        .await?;
    let totals = author
        .parts
        .ledger
        .call(call.workspace, &ReadTotalsRequest { counters, waiting_in: 0 })
        .await?;
    grants::fill_in(&mut response.grants, &totals.counters)?;
    Ok(response)
}

async fn report_approvals(
    author: Arc<Author>,
    call: Context,
    request: ReportApprovalsRequest,
) -> Result<ApprovalReport> {
    author.admit(&call).await?;
    let since =
        request.since_time.map_or(author.parts.clock.now() - REPORT_PERIOD_DEFAULT, time::micros);
    let (mut scan, mut votes) = (ScanVotesRequest { since, after: 0 }, Votes::default());
    loop {
        let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
        scanned.rows.iter().try_for_each(|row| votes.add(entry::decode(&row.entry)?))?;
        if !scanned.more {
            return author.read(&call, |config, _| Ok(votes.report(config))).await;
        }
        scan.after = scanned.reached;
    }
}
