//! A workspace's configuration: what its changes add up to.

use std::collections::BTreeMap;

use foldhash::HashMap;
use outlay_api::{
    Reason, Refusal, Result,
    time::{self, DAY, Micros},
    v1::{
        Agent, Details, Entry, Executor, Grant, Member, Payee, Resolver, Role, Workspace,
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
    pub(crate) workspace: Workspace,
    /// The entry that last froze it. Spends from before it stay void.
    pub(crate) last_freeze: i64,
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
    /// By id.
    pub(crate) grants: BTreeMap<String, GrantRecord>,
    /// The ids of each payee's grants, oldest first, by its key.
    payee_grants: HashMap<String, Vec<String>>,
    /// By tool, in lower case.
    pub(crate) resolvers: BTreeMap<String, Resolver>,
    /// The name or id of the holder of each live key, by its digest.
    pub(crate) keys: HashMap<Vec<u8>, String>,
}

#[derive(Debug, Default)]
pub(crate) struct MemberRecord {
    pub member: Member,
    /// The entry that last invited them. Whoever holds that invite was no member before it.
    pub admission: i64,
    pub invite_expiry: Micros,
    invite: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct AgentRecord {
    pub agent: Agent,
    /// The entry that last blocked it. Spends from before it stay void.
    pub last_block: i64,
    /// The entry that gave it its key. Tokens from before it are dead.
    pub admission: i64,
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

#[derive(Debug)]
pub(crate) struct GrantRecord {
    pub grant: Grant,
    sequence: i64,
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
            Subject::Workspace(workspace) => {
                if workspace.frozen {
                    self.last_freeze = sequence;
                }
                self.workspace = workspace;
            }
            Subject::Member(member) => {
                let record = self.members.entry(member.id.clone()).or_default();
                rekey(&mut record.invite, &member.id);
                if !change.key_digest.is_empty() {
                    record.invite_expiry = entry.time.map_or(0, time::micros) + INVITE_LIFETIME;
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
                if !change.key_digest.is_empty() {
                    record.admission = sequence;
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
            Subject::Grant(grant) => {
                if action == Action::Created {
                    self.payee_grants
                        .entry(text::payee_key(&grant.payee))
                        .or_default()
                        .push(grant.id.clone());
                }
                self.grants.insert(grant.id.clone(), GrantRecord { grant, sequence });
            }
            Subject::Resolver(resolver) => {
                let tool = resolver.tool.to_ascii_lowercase();
                if resolver.removed {
                    self.resolvers.remove(&tool)
                } else {
                    self.resolvers.insert(tool, resolver)
                };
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

    /// The name of an agent that a filter asks for. A misspelt one is an error, not an empty list.
    pub fn agent_filter(&self, name: &str) -> Result<String> {
        if name.is_empty() { Ok(String::new()) } else { Ok(self.agent(name)?.agent.name.clone()) }
    }

    pub(crate) fn resolver(&self, tool: &str) -> Option<&Resolver> {
        self.resolvers.values().find(|resolver| resolver.tool.eq_ignore_ascii_case(tool))
    }

    /// A payee's grants in force, each with its maker.
    pub(crate) fn grants_in_force(&self, payee: &str, now: Micros) -> Vec<(&Grant, &Member)> {
        let ids = self.payee_grants.get(&text::payee_key(payee)).into_iter().flatten();
        let records = ids.filter_map(|id| self.grants.get(id));
        records
            .filter_map(|record| Some((&record.grant, self.maker_in_force(record, now)?)))
            .collect()
    }

    /// A grant's maker, if it is in force. Like a card, it does not survive a freeze or their removal.
    pub(crate) fn maker_in_force(&self, record: &GrantRecord, now: Micros) -> Option<&Member> {
        let GrantRecord { grant, sequence } = record;
        let maker = self.sponsor(&grant.member_id).filter(|maker| maker.admission < *sequence)?;
        let lasts = !grant.revoked
            && self.last_freeze < *sequence
            && now < grant.expire_time.map_or(0, time::micros);
        lasts.then_some(&maker.member)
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
