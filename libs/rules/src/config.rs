//! A workspace's configuration: what its changes add up to.

use std::collections::BTreeMap;

use foldhash::HashMap;
use outlay_api::{
    Reason, Refusal, Result,
    time::{self, DAY, Micros},
    v1::{
        Agent, Details, Entry, Executor, Member, Payee, Role,
        change::{Action, Subject},
    },
};

use crate::{
    entry,
    policy::Policy,
    text::{self, quoted},
};

const INVITE_LIFETIME: Micros = 7 * DAY;

/// Removed members, executors and payees stay, marked, because history still names them.
#[derive(Debug, Default)]
pub struct Config {
    /// The sequence of the last change; 0 if the workspace does not exist.
    pub version: i64,
    pub policy: Policy,
    pub(crate) policy_source: String,
    pub(crate) policy_author: String,
    /// By id.
    pub(crate) members: BTreeMap<String, MemberRecord>,
    /// Members' ids, by email.
    pub(crate) emails: BTreeMap<String, String>,
    pub(crate) agents: BTreeMap<String, AgentRecord>,
    pub(crate) executors: BTreeMap<String, ExecutorRecord>,
    /// By [`text::payee_key`].
    pub(crate) payees: BTreeMap<String, PayeeRecord>,
    /// The name or id of the holder of each live key, by its digest.
    pub(crate) keys: HashMap<Vec<u8>, String>,
}

#[derive(Debug, Default)]
pub(crate) struct MemberRecord {
    pub member: Member,
    /// The entry that last brought them into the workspace.
    pub admission: i64,
    pub invite_expiry: Micros,
    invite: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct AgentRecord {
    pub agent: Agent,
    /// The entry that last blocked it. Spends from before it stay void.
    pub last_block: i64,
    key: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct ExecutorRecord {
    pub executor: Executor,
    key: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct PayeeRecord {
    pub payee: Payee,
    /// The entry in which an admin last changed it.
    pub last_edit: i64,
}

impl Config {
    /// Takes in the next change.
    pub fn apply(&mut self, entry: &Entry, details: Details) -> Result<()> {
        let sequence = entry.sequence;
        let unreadable = || Refusal::internal(format!("entry {sequence} is not a known change"));
        let change = entry::change(entry).ok_or_else(unreadable)?;
        let action = change.action();
        let mut rekey = |key: &mut Vec<u8>, holder: &str| {
            if !change.key_digest.is_empty() || matches!(action, Action::Joined | Action::Removed) {
                self.keys.remove(&std::mem::replace(key, change.key_digest.to_vec()));
                if !key.is_empty() {
                    self.keys.insert(key.clone(), holder.into());
                }
            }
        };
        match change.subject.clone().ok_or_else(unreadable)? {
            Subject::Workspace(_) => {}
            Subject::Member(member) => {
                let record = self.members.entry(member.id.clone()).or_default();
                rekey(&mut record.invite, &member.id);
                if !change.key_digest.is_empty() {
                    record.invite_expiry = entry.time.map_or(0, time::micros) + INVITE_LIFETIME;
                }
                if action == Action::Created {
                    record.admission = sequence;
                }
                self.emails.insert(details.email.clone(), member.id.clone());
                record.member = Member { email: details.email, ..member };
            }
            Subject::Agent(agent) => {
                let record = self.agents.entry(agent.name.clone()).or_default();
                rekey(&mut record.key, &agent.name);
                if action == Action::Blocked {
                    record.last_block = sequence;
                }
                record.agent = agent;
            }
            Subject::Executor(executor) => {
                let record = self.executors.entry(executor.name.clone()).or_default();
                rekey(&mut record.key, &executor.name);
                record.executor = executor;
            }
            Subject::Payee(payee) => {
                let record = self.payees.entry(text::payee_key(&payee.name)).or_default();
                if action != Action::DestinationConfirmed {
                    record.last_edit = sequence;
                }
                record.payee = payee;
            }
            Subject::Policy(terms) => {
                self.policy = Policy::compile(sequence, terms)?;
                self.policy_source = details.policy_source;
                self.policy_author = entry.actor.clone().unwrap_or_default().member_id;
            }
        }
        self.version = sequence;
        Ok(())
    }

    /// The email of anyone who is or was a member.
    pub fn email(&self, member_id: &str) -> String {
        self.members.get(member_id).map_or(member_id, |record| &record.member.email).into()
    }

    pub(crate) fn member(&self, id: &str) -> Option<&MemberRecord> {
        self.members.get(id).filter(|record| !record.member.removed)
    }

    pub(crate) fn member_by_email(&self, field: &str, email: &str) -> Result<&MemberRecord> {
        let id = self.emails.get(&text::email(field, email)?);
        id.and_then(|id| self.member(id)).ok_or_else(|| not_found("member", email))
    }

    /// The member, if they may sponsor an agent.
    pub(crate) fn sponsor(&self, id: &str) -> Option<&MemberRecord> {
        self.member(id).filter(|record| crate::caller::ranks(record.member.role(), Role::Member))
    }

    pub(crate) fn agent(&self, name: &str) -> Result<&AgentRecord> {
        let record = self.agents.get(name).or_else(|| self.agents.get(&name.trim().to_lowercase()));
        record.ok_or_else(|| not_found("agent", name))
    }

    pub(crate) fn executor(&self, name: &str) -> Result<&Executor> {
        let record = self.executors.get(&name.trim().to_lowercase());
        let executor = record.map(|record| &record.executor).filter(|executor| !executor.removed);
        executor.ok_or_else(|| not_found("executor", name))
    }

    pub(crate) fn payee(&self, name: &str) -> Option<&Payee> {
        let record = self.payees.get(&text::payee_key(name));
        record.map(|record| &record.payee).filter(|payee| !payee.removed)
    }

    pub(crate) fn has_executor_for(&self, tool: &str) -> bool {
        let mut executors = self.executors.values().map(|record| &record.executor);
        executors
            .any(|executor| !executor.removed && text::find_tool(&executor.tools, tool).is_some())
    }
}

pub(crate) fn not_found(kind: &str, name: &str) -> Refusal {
    let message = format!("There is no {kind} {} here. Check it against the list.", quoted(name));
    Refusal::new(Reason::NotFound, message)
}
