//! An entry in words: what happened, and who allowed it.

use outlay_api::{
    Result, State,
    internal::Row,
    v1::{
        Actor, Change, Record, Role, Spend,
        change::{Action, Subject},
        entry::Fact,
    },
    word,
};

use crate::{Config, entry, text::quoted};

pub fn record(config: &Config, row: &Row) -> Result<Record> {
    let (entry, details) = entry::open(row)?;
    let summary = match &entry.fact {
        Some(Fact::Step(step)) => spend(config, entry::spend(step)?),
        Some(Fact::Change(change)) => self::change(config, change),
        None => String::new(),
    };
    let actor = actor(config, &entry.actor.clone().unwrap_or_default());
    let details = (!row.details.is_empty()).then_some(details);
    Ok(Record { entry: Some(entry), details, actor, summary })
}

fn actor(config: &Config, actor: &Actor) -> String {
    match actor {
        Actor { agent, .. } if !agent.is_empty() => format!("agent {agent}"),
        Actor { executor, .. } if !executor.is_empty() => format!("executor {executor}"),
        Actor { member_id, operator, .. } if !member_id.is_empty() => {
            let through = if *operator { " through the operator" } else { "" };
            format!("{}{through}", config.email(member_id))
        }
        Actor { operator: true, .. } => "the operator".into(),
        _ => "Outlay".into(),
    }
}

fn spend(config: &Config, spend: &Spend) -> String {
    let sum = spend.settled_amount.clone().or(spend.amount.clone()).unwrap_or_default();
    let what = format!("{} {sum} to {}", word(spend.state().as_str_name()), quoted(&spend.payee));
    let approvers = spend.approvals.iter().map(|approval| {
        format!("{} ({})", config.email(&approval.member_id), word(approval.role().as_str_name()))
    });
    let approvers = approvers.collect::<Vec<_>>().join(" and ");
    let how = if spend.self_paid { ", self-paid" } else { "" };
    match spend.state() {
        State::Authorized | State::Redeemed | State::Settled if approvers.is_empty() => {
            format!("{what}{how}, allowed by policy version {}", spend.policy_version)
        }
        State::Authorized | State::Redeemed | State::Settled => {
            format!("{what}{how}, allowed by {approvers}")
        }
        State::Pending if !approvers.is_empty() => {
            format!("{what}, approved so far by {approvers}")
        }
        _ => format!("{what}: {}", word(spend.reason().as_str_name())),
    }
}

fn change(config: &Config, change: &Change) -> String {
    let with_tools = |tools: &[String]| format!(" with {}", tools.join(", "));
    let (subject, terms) = match &change.subject {
        Some(Subject::Workspace(name)) => (format!("workspace {}", quoted(name)), String::new()),
        Some(Subject::Member(member)) => {
            let role: Role = member.role();
            (
                format!("member {}", config.email(&member.id)),
                format!(" as {}", word(role.as_str_name())),
            )
        }
        Some(Subject::Agent(agent)) => (format!("agent {}", agent.name), with_tools(&agent.tools)),
        Some(Subject::Executor(executor)) => {
            (format!("executor {}", executor.name), with_tools(&executor.tools))
        }
        Some(Subject::Payee(payee)) => {
            let addresses: Vec<_> =
                payee.destinations.iter().map(|to| quoted(&to.address)).collect();
            (format!("payee {}", quoted(&payee.name)), format!(" at {}", addresses.join(", ")))
        }
        Some(Subject::Policy(policy)) => {
            let (caps, rules) = (policy.caps.len(), policy.review_rules.len());
            ("the policy".into(), format!(" (caps: {caps}, review rules: {rules})"))
        }
        None => Default::default(),
    };
    match change.action() {
        Action::Created | Action::Updated => {
            format!("{} {subject}{terms}", word(change.action().as_str_name()))
        }
        Action::Joined => format!("{subject} signed in"),
        Action::KeyRotated => format!("replaced the key of {subject}"),
        Action::DestinationConfirmed => format!("confirmed a new destination of {subject}"),
        action => format!("{} {subject}", word(action.as_str_name())),
    }
}
