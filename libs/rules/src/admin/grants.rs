//! Grants: approvals given beforehand.

use outlay_api::{
    Reason, Refusal, Result,
    internal::Counter,
    time::{self, DAY, Micros},
    v1::{
        CreateGrantRequest, Grant, ListGrantsRequest, ListGrantsResponse, RevokeGrantRequest, Role,
        change::{Action, Subject},
    },
};

use super::Edit;
use crate::{
    Caller, Config, Draft, Tally, config::not_found, money, page, policy::GRANTS_METER,
    spend::is_within_limit,
};

/// A standing permission for longer than this is a matter for the policy.
const LIFETIME_MAX: Micros = 31 * DAY;

/// Whether the grant covers a spend is settled at that spend, by its maker's authority then.
pub fn create(
    config: &Config,
    caller: &Caller,
    request: &CreateGrantRequest,
    id: &str,
    now: Micros,
) -> Result<Edit<Grant>> {
    let payee = config.payee(&request.payee).ok_or_else(|| not_found("payee", &request.payee))?;
    let limit = money::read("limit", request.limit.as_ref())?;
    config.policy.check_currency(&limit.currency)?;
    if config.workspace.frozen {
        return Err(Refusal::new(
            Reason::WorkspaceFrozen,
            "The workspace is frozen. Unfreeze it first.",
        ));
    } else if money::amount(Some(&limit))? == 0 {
        return Err(Refusal::invalid("limit", "it is zero, so it would cover nothing"));
    } else if !(now + 1..=now + LIFETIME_MAX).contains(&request.expire_time.map_or(0, time::micros))
    {
        return Err(Refusal::invalid("expire_time", "give a time in the next 31 days"));
    }
    let agent = (!request.agent.is_empty())
        .then(|| config.agent(&request.agent))
        .transpose()?
        .map(|record| &record.agent);
    let member_id = caller.actor().member_id;
    let not_allowed = |message| Err(Refusal::new(Reason::NotAllowed, message));
    if !config
        .member(&member_id)
        .is_some_and(|record| is_within_limit(&record.member, Some(&limit)))
    {
        return not_allowed("That is beyond your own approval limit. Grant less, or ask an owner.");
    } else if agent.is_some_and(|agent| agent.sponsor_id != member_id)
        && !caller.is_at_least(Role::Approver)
    {
        return not_allowed("You may decide only the cards of agents that you sponsor.");
    }
    let grant = Grant {
        id: id.into(),
        member_id,
        payee: payee.name.clone(),
        agent: agent.map(|agent| agent.name.clone()).unwrap_or_default(),
        limit: Some(limit),
        expire_time: request.expire_time,
        ..Grant::default()
    };
    Ok(edit(config, caller, Action::Created, grant))
}

pub fn revoke(
    config: &Config,
    caller: &Caller,
    request: &RevokeGrantRequest,
) -> Result<Edit<Grant>> {
    let record = config.grants.get(&request.id).filter(|record| !record.grant.revoked);
    let grant = &record.ok_or_else(|| not_found("grant", &request.id))?.grant;
    if grant.member_id != caller.actor().member_id && !caller.is_at_least(Role::Admin) {
        return Err(Refusal::new(
            Reason::NotAllowed,
            "Only its maker or an admin may revoke a grant.",
        ));
    }
    Ok(edit(config, caller, Action::Removed, Grant { revoked: true, ..grant.clone() }))
}

/// A page of the grants in force, and the counters that [`fill_in`] needs for it.
pub fn list(
    config: &Config,
    request: &ListGrantsRequest,
    now: Micros,
) -> Result<(ListGrantsResponse, Vec<Counter>)> {
    let (grants, next_page_token) =
        page::of_map(&config.grants, (request.page_size, &request.page_token), |record| {
            config
                .maker_in_force(record, now)
                .map(|maker| Grant { email: maker.email.clone(), ..record.grant.clone() })
        })?;
    let counter = |grant: &Grant| Counter {
        meter: GRANTS_METER,
        subject: grant.id.clone(),
        ..Counter::default()
    };
    let counters = grants.iter().map(counter).collect();
    Ok((ListGrantsResponse { grants, next_page_token }, counters))
}

pub fn fill_in(grants: &mut [Grant], counters: &[Counter]) -> Result<()> {
    for (grant, counter) in grants.iter_mut().zip(counters) {
        let limit = grant.limit.clone().unwrap_or_default();
        let left = i128::from(money::amount(Some(&limit))?) - Tally::of_counter(counter)?.total();
        grant.left =
            Some(money::money(left.max(0).try_into().map_err(Refusal::internal)?, limit.currency));
    }
    Ok(())
}

fn edit(config: &Config, caller: &Caller, action: Action, grant: Grant) -> Edit<Grant> {
    let shown = Grant { email: config.email(&grant.member_id), ..grant.clone() };
    Edit::new(Draft::change(caller.actor(), action, Subject::Grant(grant)), shown)
}
