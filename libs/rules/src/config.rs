//! A workspace's configuration: what its changes add up to.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use outlay_api::{
    Reason, Refusal, Result,
    time::{self, DAY, Micros},
    v1::{
        self, Agent, Assignment, Credit, Details, Entry, Executor, Grant, Incident, Member, Payee,
        Plan, Resolver, Role, Workspace,
        change::{Action, Subject},
    },
};

use crate::{
    allowlist::Allowlist,
    entry, payee_name,
    policy::Policy,
    text::{self, quoted},
};

const INVITE_LIFETIME: Micros = 7 * DAY;

/// Removed members, executors and payees stay, marked, because history still names them.
#[derive(Debug, Default)]
pub struct Config {
    /// The sequence of the last change; 0 if the workspace does not exist.
    pub version: i64,
    pub policy: Arc<Policy>,
    pub(crate) workspace: Workspace,
    /// The entry that last froze it. Spends from before it stay void.
    pub(crate) last_freeze: i64,
    pub(crate) policy_record: Option<PolicyRecord>,
    pub(crate) proposed_policy: Option<PolicyRecord>,
    pub(crate) shadow_policy: Option<PolicyRecord>,
    /// Oldest first, without their terms or files.
    pub(crate) policy_versions: Vec<PolicyRecord>,
    /// By id.
    pub(crate) members: BTreeMap<String, MemberRecord>,
    /// Members' ids, by email.
    pub(crate) emails: BTreeMap<String, String>,
    /// Hashed, since each decision looks its agent up; `agent_names` keeps the order for lists.
    pub(crate) agents: HashMap<String, AgentRecord>,
    pub(crate) agent_names: BTreeMap<String, String>,
    pub(crate) executors: BTreeMap<String, ExecutorRecord>,
    pub(crate) payees: Allowlist,
    /// By id.
    pub(crate) grants: BTreeMap<String, GrantRecord>,
    /// The ids of each payee's grants, oldest first, by its key.
    payee_grants: HashMap<String, Vec<String>>,
    /// By tool, in lower case.
    pub(crate) resolvers: BTreeMap<String, Resolver>,
    /// By idempotency key.
    pub(crate) credits: HashMap<String, Credit>,
    /// By spend id, each with its texts and its spend's.
    pub(crate) incidents: BTreeMap<String, (Incident, Details)>,
    /// In the operator's own ledger: plans by name, and assignments by workspace id.
    pub(crate) plans: BTreeMap<String, Plan>,
    pub(crate) assignments: BTreeMap<String, Assignment>,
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

/// A policy that is or was in force, waits for a second person, or is in shadow mode.
#[derive(Clone, Debug, Default)]
pub(crate) struct PolicyRecord {
    pub version: i64,
    pub terms: v1::Policy,
    pub source: String,
    /// Members' ids.
    pub author: String,
    pub confirmer: String,
    pub time: Micros,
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
                self.agent_names.insert(agent.name.clone(), agent.name.clone());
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
                self.payees.set(payee, sequence, action != Action::DestinationConfirmed)
            }
            Subject::Grant(grant) => {
                if action == Action::Created {
                    self.payee_grants
                        .entry(payee_name::key(&grant.payee))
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
                self.policy =
                    Arc::new(Policy::compile(sequence, terms, self.policy.allowance.clone())?);
                (self.policy_record, self.proposed_policy) =
                    (PolicyRecord::of(entry, details), None);
                let without_file = |record| PolicyRecord {
                    terms: v1::Policy::default(),
                    source: String::new(),
                    ..record
                };
                self.policy_versions.extend(self.policy_record.clone().map(without_file));
            }
            Subject::ProposedPolicy(_) => self.proposed_policy = PolicyRecord::of(entry, details),
            Subject::ShadowPolicy(_) => {
                self.shadow_policy =
                    PolicyRecord::of(entry, details).filter(|_| action != Action::Removed)
            }
            Subject::Plan(_) => self.apply_allowance(entry)?,
            Subject::Credit(credit) => {
                self.credits.insert(credit.idempotency_key.clone(), credit);
                self.apply_allowance(entry)?;
            }
            Subject::Incident(incident) => {
                self.incidents
                    .insert(incident.spend.clone().unwrap_or_default().id, (incident, details));
            }
            Subject::NamedPlan(plan) => drop(self.plans.insert(plan.name.clone(), plan)),
            Subject::Assignment(assignment) => {
                drop(self.assignments.insert(assignment.workspace_id.clone(), assignment))
            }
        }
        self.version = sequence;
        Ok(())
    }

    pub fn check_exists(&self) -> Result<()> {
        if self.workspace.name.is_empty() {
            return Err(Refusal::new(
                Reason::NotFound,
                "There is no such workspace. Name one by its id.",
            ));
        }
        Ok(())
    }

    /// The key by which entries know the payee that a filter names, perhaps by an alias.
    pub fn payee_filter(&self, name: &str) -> String {
        payee_name::key(self.payee(name).map_or(name, |payee| &payee.name))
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
        self.payees.find(name)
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
        let ids = self.payee_grants.get(&payee_name::key(payee)).into_iter().flatten();
        let records = ids.filter_map(|id| self.grants.get(id));
        records
            .filter_map(|record| Some((&record.grant, self.maker_in_force(record, now)?)))
            .collect()
    }

    /// A grant's maker, if it is in force. Like a card, it does not survive a freeze or their removal,
    /// and it counts only while it is within their approval limit.
    pub(crate) fn maker_in_force(&self, record: &GrantRecord, now: Micros) -> Option<&Member> {
        let GrantRecord { grant, sequence } = record;
        let maker = self.sponsor(&grant.member_id).filter(|maker| maker.admission < *sequence)?;
        let lasts = !grant.revoked
            && crate::spend::is_within_limit(&maker.member, grant.limit.as_ref())
            && self.last_freeze < *sequence
            && now < grant.expire_time.map_or(0, time::micros);
        lasts.then_some(&maker.member)
    }

    fn apply_allowance(&mut self, entry: &Entry) -> Result<()> {
        let mut allowance = self.policy.allowance.clone();
        allowance.apply(entry)?;
        self.policy =
            Arc::new(Policy::compile(self.policy.version, self.policy.terms.clone(), allowance)?);
        Ok(())
    }

    pub(crate) fn has_executor_for(&self, tool: &str) -> bool {
        let mut executors = self.executors.values().map(|record| &record.executor);
        executors
            .any(|executor| !executor.removed && text::find_tool(&executor.tools, tool).is_some())
    }
}

impl PolicyRecord {
    pub fn of(entry: &Entry, details: Details) -> Option<Self> {
        let change = entry::change(entry)?;
        let (Subject::Policy(terms)
        | Subject::ProposedPolicy(terms)
        | Subject::ShadowPolicy(terms)) = change.subject.clone()?
        else {
            return None;
        };
        let actor = entry.actor.clone().unwrap_or_default().member_id;
        let (author, confirmer) = if change.author_id.is_empty() {
            (actor, String::new())
        } else {
            (change.author_id.clone(), actor)
        };
        let time = entry.time.map_or(0, time::micros);
        Some(Self {
            version: entry.sequence,
            terms,
            source: details.policy_source,
            author,
            confirmer,
            time,
        })
    }
}

pub(crate) fn not_found(kind: &str, name: &str) -> Refusal {
    let message = format!("There is no {kind} {} here. Check it against the list.", quoted(name));
    Refusal::new(Reason::NotFound, message)
}
