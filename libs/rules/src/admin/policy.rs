//! Applying and showing the policy.

use std::collections::BTreeSet;

use outlay_api::{
    Reason, Refusal, Result,
    time::{self, DAY, Micros},
    v1::{
        self, ApplyPolicyRequest, FormerZone, PolicyVersion, Role, Scope,
        change::{Action, Subject},
    },
};

use super::Edit;
use crate::{
    Caller, Config, Draft,
    policy::{Policy, file},
    text::quoted,
};

/// Each spend visits every meter, so their number bounds the cost of a decision. That of grants is
/// one more.
const METERS_MAX: usize = 200;
const WINDOW_MAX: Micros = 367 * DAY;

/// If it writes an entry, the answer's version is 0: it is that entry's sequence, not yet known.
pub fn apply(
    config: &Config,
    caller: &Caller,
    request: &ApplyPolicyRequest,
    now: Micros,
) -> Result<Edit<PolicyVersion>> {
    let in_force = &config.policy;
    if request.base_version.is_some_and(|base| base != in_force.version) {
        let message =
            format!("Version {} of the policy is in force. Start from it.", in_force.version);
        return Err(Refusal::new(Reason::StaleVersion, message));
    }
    let mut terms = file::parse(&request.source, &|email| config.emails.get(email).cloned())?;
    if request.source == config.policy_source {
        return show(config).map(Edit::unchanged);
    }
    let guards = |terms: &v1::Policy| (terms.open_cards_per_agent, terms.ask_again_after_seconds);
    let before =
        if in_force.version == 0 { &file::parse("caps: []", &|_| None)? } else { &in_force.terms };
    let changes_reviews =
        terms.review_rules != before.review_rules || guards(&terms) != guards(before);
    if changes_reviews && !caller.is_at_least(Role::Owner) {
        let message =
            "Only an owner may change `review`, `open_cards_per_agent` or `ask_again_after`.";
        return Err(Refusal::new(Reason::NotAllowed, message));
    }
    if Policy::compile(0, terms.clone())?.meters.len() > METERS_MAX + 1 {
        let problem = format!(
            "its caps have over {METERS_MAX} combinations of scope, window, currency and tools"
        );
        return Err(Refusal::invalid("policy", problem));
    }
    terms.former_zones = former_zones(in_force, &terms.time_zone, now);

    let answer = PolicyVersion {
        version: 0,
        source: request.source.clone(),
        author: config.email(&caller.actor().member_id),
        warnings: warnings(config, &terms),
        policy: Some(terms.clone()),
    };
    let action = if in_force.version == 0 { Action::Created } else { Action::Updated };
    let mut draft = Draft::change(caller.actor(), action, Subject::Policy(terms));
    draft.details.policy_source.clone_from(&request.source);
    Ok(Edit::new(draft, answer))
}

pub fn show(config: &Config) -> Result<PolicyVersion> {
    if config.policy.version == 0 {
        let message = "The workspace has no policy, so it denies everything. Apply one.";
        return Err(Refusal::new(Reason::NotFound, message));
    }
    Ok(PolicyVersion {
        version: config.policy.version,
        source: config.policy_source.clone(),
        policy: Some(config.policy.terms.clone()),
        author: config.email(&config.policy_author),
        warnings: warnings(config, &config.policy.terms),
    })
}

/// Without these, moving to a zone where it is already tomorrow would refill every cap.
fn former_zones(in_force: &Policy, new_zone: &str, now: Micros) -> Vec<FormerZone> {
    let mut zones = in_force.terms.former_zones.clone();
    if in_force.version != 0 {
        let time_zone = in_force.terms.time_zone.clone();
        zones.push(FormerZone { time_zone, change_time: Some(time::timestamp(now)) });
    }
    let may_bind = |zone: &FormerZone| zone.change_time.map_or(0, time::micros) + WINDOW_MAX > now;
    zones.retain(|zone| zone.time_zone != new_zone && may_bind(zone));
    zones
}

/// A name may come before what it names, so it is no error; but a misspelt one binds nothing.
fn warnings(config: &Config, terms: &v1::Policy) -> Vec<String> {
    let agents = || config.agents.values().map(|record| &record.agent);
    let teams: BTreeSet<_> = agents().map(|agent| agent.team.as_str()).collect();
    let tools: BTreeSet<_> =
        agents().flat_map(|agent| &agent.tools).map(|tool| tool.to_lowercase()).collect();

    let mut names: Vec<(Scope, &String)> = Vec::new();
    for cap in &terms.caps {
        names.push((cap.scope(), &cap.name));
        names.extend(cap.tools.iter().map(|tool| (Scope::Tool, tool)));
    }
    for rule in &terms.review_rules {
        for (scope, listed) in
            [(Scope::Tool, &rule.tools), (Scope::Agent, &rule.agents), (Scope::Team, &rule.teams)]
        {
            names.extend(listed.iter().map(|name| (scope, name)));
        }
    }
    let warnings =
        names.into_iter().filter(|(_, name)| !name.is_empty()).filter_map(|(scope, name)| {
            let lack = match scope {
                Scope::Agent if !config.agents.contains_key(name) => "No agent is named",
                Scope::Team if !teams.contains(name.as_str()) => "No agent is in the team",
                Scope::Tool if !tools.contains(&name.to_lowercase()) => "No agent has the tool",
                Scope::Payee if config.payee(name).is_none() => "No payee is named",
                _ => return None,
            };
            Some(format!("{lack} {}. Check the spelling.", quoted(name)))
        });
    warnings.collect::<BTreeSet<_>>().into_iter().collect()
}
