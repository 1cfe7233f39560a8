//! An entry in words: what happened, and who allowed it.

use outlay_api::{
    Reason, Result, State,
    internal::Row,
    time,
    v1::{
        Actor, Change, Record, Spend, Step,
        change::{Action, Subject},
        entry::Fact,
    },
    word,
};

use crate::{
    Config,
    admin::{agents, payees},
    entry,
    text::quoted,
    window,
};

pub fn record(config: &Config, row: &Row) -> Result<Record> {
    let (entry, details) = entry::open(row)?;
    let summary = match &entry.fact {
        Some(Fact::Step(step)) => self::step(config, step)?,
        Some(Fact::Change(change)) => self::change(config, change),
        None => String::new(),
    };
    let actor = actor(config, &entry.actor.clone().unwrap_or_default());
    let details = (!row.details.is_empty()).then_some(details);
    Ok(Record { entry: Some(entry), details, actor, summary })
}

fn actor(config: &Config, actor: &Actor) -> String {
    let who = match actor {
        Actor { agent, .. } if !agent.is_empty() => format!("agent {agent}"),
        Actor { executor, .. } if !executor.is_empty() => format!("executor {executor}"),
        Actor { member_id, .. } if !member_id.is_empty() => config.email(member_id),
        _ => return if actor.operator { "the operator" } else { "Outlay" }.into(),
    };
    match actor {
        Actor { operator: true, .. } => format!("{who} through the operator"),
        Actor { issuer, .. } if !issuer.is_empty() => format!("{who} through {issuer}"),
        _ => who,
    }
}

fn step(config: &Config, step: &Step) -> Result<String> {
    let spend = entry::spend(step)?;
    let to = recipient(spend);
    let mut told = match &step.refund {
        Some(refund) => {
            format!("refunded {} of a payment {to}", refund.amount.clone().unwrap_or_default())
        }
        None => self::spend(config, spend, &to),
    };
    if spend.state() == State::Authorized {
        told.extend(
            spend
                .alerts
                .iter()
                .map(|cap| format!("; alert: {}% of {}", cap.alert_percent, cap.rule)),
        );
    }
    Ok(told)
}

fn spend(config: &Config, spend: &Spend, to: &str) -> String {
    let sum = spend.settled_amount.clone().or(spend.amount.clone()).unwrap_or_default();
    let what = format!("{} {sum} {to}", word(spend.state().as_str_name()));
    let mut how = String::from(if spend.self_paid { ", self-paid," } else { "," });
    if spend.reason() == Reason::Overage {
        how += &format!(" an overage: only {} was", spend.amount.clone().unwrap_or_default());
    }
    if spend.reason() == Reason::LateSettlement {
        how += " late, after its hold was released;";
    }
    match spend.state() {
        _ if spend.unrequested => {
            format!("{what} for agent {}: {}", spend.agent, word(spend.reason().as_str_name()))
        }
        State::Authorized | State::Redeemed | State::Settled => {
            format!("{what}{how} allowed by {}", allowed_by(config, spend))
        }
        State::Pending if !spend.approvals.is_empty() => {
            format!("{what}, approved so far by {}", approvers(config, spend))
        }
        _ => format!("{what}: {}", word(spend.reason().as_str_name())),
    }
}

/// Where the money goes: to the payee, or through the tool if there is none.
pub(crate) fn recipient(spend: &Spend) -> String {
    if spend.payee.is_empty() {
        format!("through {}", spend.tool)
    } else {
        format!("to {}", quoted(&spend.payee))
    }
}

/// The approvers with their roles at the click, or else the policy with its author.
pub(crate) fn allowed_by(config: &Config, spend: &Spend) -> String {
    let version = spend.policy_version;
    match config.policy_version(version) {
        _ if spend.unrequested => "no one: it was not requested".into(),
        _ if !spend.grant_id.is_empty() => {
            format!("{} under {}", approvers(config, spend), spend.grant_id)
        }
        _ if !spend.approvals.is_empty() => approvers(config, spend),
        Some(policy) => format!("policy version {version}, by {}", config.email(&policy.author)),
        None => format!("policy version {version}"),
    }
}

pub(crate) fn approvers(config: &Config, spend: &Spend) -> String {
    let approvers = spend.approvals.iter().map(|approval| {
        let signed = if approval.signature.is_some() { ", with a passkey" } else { "" };
        format!(
            "{} ({}{signed})",
            config.email(&approval.member_id),
            word(approval.role().as_str_name())
        )
    });
    approvers.collect::<Vec<_>>().join(" and ")
}

fn change(config: &Config, change: &Change) -> String {
    let with_tools = |tools: &[String]| format!(" with {}", tools.join(", "));
    let (subject, terms) = match &change.subject {
        Some(Subject::Workspace(workspace))
            if workspace.rewound && change.action() == Action::Blocked =>
        {
            return "froze the workspace: its database lost committed entries".into();
        }
        Some(Subject::Workspace(workspace)) => {
            (format!("workspace {}", quoted(&workspace.name)), String::new())
        }
        Some(Subject::Member(member)) => {
            let mut terms = format!(" as {}", word(member.role().as_str_name()));
            if !member.tools.is_empty() {
                terms += &with_tools(&member.tools);
            }
            terms.extend(
                member.approval_limits.iter().map(|limit| format!(", approving up to {limit}")),
            );
            (format!("member {}", config.email(&member.id)), terms)
        }
        Some(Subject::Agent(agent)) => {
            (format!("agent {}", agent.name), format!(" {}", agents::terms(config, agent)))
        }
        Some(Subject::Executor(executor)) => {
            (format!("executor {}", executor.name), with_tools(&executor.tools))
        }
        Some(Subject::Payee(payee)) => {
            (format!("payee {}", quoted(&payee.name)), format!(" {}", payees::terms(payee)))
        }
        Some(Subject::Policy(policy)) => {
            let (caps, rules) = (policy.caps.len(), policy.review_rules.len());
            let author = if change.author_id.is_empty() {
                String::new()
            } else {
                format!(" as proposed by {}", config.email(&change.author_id))
            };
            ("the policy".into(), format!("{author} (caps: {caps}, review rules: {rules})"))
        }
        Some(Subject::ProposedPolicy(_)) => return "proposed a looser policy".into(),
        Some(Subject::ShadowPolicy(_)) => ("the shadow policy".into(), String::new()),
        Some(Subject::Plan(plan) | Subject::NamedPlan(plan)) => {
            ("the plan".into(), format!(" {} (caps: {})", plan.name, plan.caps.len()))
        }
        Some(Subject::Assignment(assignment)) => {
            (format!("the plan of {}", assignment.workspace_id), String::new())
        }
        Some(Subject::Credit(credit)) => {
            let end = credit
                .expire_time
                .map(|end| format!(", until {}", window::spoken(time::micros(end))));
            return format!(
                "credited {}{}",
                credit.amount.clone().unwrap_or_default(),
                end.unwrap_or_default()
            );
        }
        Some(Subject::Incident(incident)) => {
            let id = incident.spend.as_ref().map_or("", |spend| &spend.id);
            (
                format!("the incident of {id}"),
                format!(": {}", word(incident.status().as_str_name())),
            )
        }
        Some(Subject::Grant(grant)) => {
            let limit = grant.limit.clone().unwrap_or_default();
            let end = grant.expire_time.map_or(0, time::micros);
            (
                format!("grant {}", grant.id),
                format!(" of {limit} to {} until {}", quoted(&grant.payee), window::spoken(end)),
            )
        }
        Some(Subject::Resolver(resolver)) => {
            (format!("the resolver of {}", resolver.tool), format!(" at {}", quoted(&resolver.url)))
        }
        Some(Subject::SignIn(session)) if session.ended => {
            return format!("ended a session of {}", config.email(&session.member_id));
        }
        Some(Subject::SignIn(session)) => {
            return format!("signed in by {}", word(session.method().as_str_name()));
        }
        Some(Subject::Passkey(passkey)) => {
            (format!("a passkey of {}", config.email(&passkey.member_id)), String::new())
        }
        Some(Subject::Listing(listing)) => {
            (format!("the listing of {}", listing.id), String::new())
        }
        Some(Subject::Webhook(webhook)) if change.action() == Action::Blocked => {
            return format!("stopped webhook {}, which answered that it is gone", webhook.id);
        }
        Some(Subject::Webhook(webhook)) => {
            (format!("webhook {}", webhook.id), format!(" at {}", quoted(&webhook.origin)))
        }
        Some(Subject::Erasure(erasure)) => {
            let whose = match erasure.spend_ids.as_slice() {
                [] => format!("former member {}", erasure.member_id),
                [id] => id.clone(),
                ids => format!("{} spends", ids.len()),
            };
            return format!("erased the details of {whose} (entries: {})", erasure.sequences.len());
        }
        None => Default::default(),
    };
    match change.action() {
        Action::Created | Action::Updated => {
            format!("{} {subject}{terms}", word(change.action().as_str_name()))
        }
        Action::Blocked | Action::Unblocked
            if matches!(change.subject, Some(Subject::Workspace(_))) =>
        {
            format!(
                "{} {subject}",
                if change.action() == Action::Blocked { "froze" } else { "unfroze" }
            )
        }
        Action::Joined => format!("{subject} signed in{terms}"),
        Action::KeyRotated => format!("replaced the key of {subject}"),
        Action::DestinationConfirmed => format!("confirmed a new destination of {subject}"),
        action => format!("{} {subject}", word(action.as_str_name())),
    }
}
