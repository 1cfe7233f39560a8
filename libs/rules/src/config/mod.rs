//! A workspace's configuration: what its changes add up to.

mod changes;
mod records;

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use outlay_api::{
    Reason, Refusal, Result,
    internal::Subscription,
    time::{self, Micros},
    v1::{
        Assignment, Credit, Executor, Grant, Member, Passkey, Payee, Plan, Resolver, Role, SignIn,
        Workspace, WorkspaceListing,
    },
};
pub(crate) use records::{
    AgentRecord, ExecutorRecord, GrantRecord, IncidentRecord, MemberRecord, PolicyRecord,
};

use crate::{
    allowlist::Allowlist,
    payee_name,
    policy::Policy,
    text::{self, quoted},
};

/// Removed members, executors and payees stay, marked, because history still names them.
#[derive(Debug, Default)]
pub struct Config {
    /// The sequence of the last change; 0 if the workspace does not exist.
    pub version: i64,
    /// The hash in that change of the entry before it, which tells this history from any other.
    pub lineage: Vec<u8>,
    pub policy: Arc<Policy>,
    pub(crate) workspace: Workspace,
    /// The entry that last froze or suspended it. Spends from before it stay void.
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
    /// By spend id.
    pub(crate) incidents: BTreeMap<String, IncidentRecord>,
    /// By id.
    pub(crate) webhooks: BTreeMap<String, Subscription>,
    /// By id. One that has ended stays until it would have run out, so its proof cannot be used again.
    pub(crate) sessions: BTreeMap<String, SignIn>,
    /// By id.
    pub(crate) passkeys: BTreeMap<String, Passkey>,
    /// The sequence of each erasure, and those that it erased.
    pub(crate) erasures: Vec<(i64, Vec<i64>)>,
    /// Members' ids, agents' names and workspaces' ids, by the operator's ids for them.
    pub(crate) external_members: HashMap<String, String>,
    pub(crate) external_agents: HashMap<String, String>,
    pub(crate) external_workspaces: HashMap<String, String>,
    /// In the operator's own ledger: plans by name, and assignments and listings by workspace id.
    pub(crate) plans: BTreeMap<String, Plan>,
    pub(crate) assignments: BTreeMap<String, Assignment>,
    pub(crate) listings: BTreeMap<String, WorkspaceListing>,
    /// The name or id of the holder of each live key, by its digest.
    pub(crate) keys: HashMap<Vec<u8>, String>,
}

impl Config {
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

    /// The email of anyone who is or was a member, or their id once that is erased.
    pub fn email(&self, member_id: &str) -> String {
        let email = self.members.get(member_id).map(|record| record.member.email.as_str());
        email.filter(|email| !email.is_empty()).unwrap_or(member_id).into()
    }

    /// The id of anyone who is or was a member, from their email or that id.
    pub(crate) fn member_filter(&self, named: &str) -> Result<String> {
        let id = self.emails.get(&named.trim().to_lowercase()).map_or(named.trim(), String::as_str);
        if id.is_empty() || self.members.contains_key(id) {
            Ok(id.into())
        } else {
            Err(not_found("member", named))
        }
    }

    /// The session, if it still works.
    pub(crate) fn session(&self, id: &str, now: Micros) -> Option<&SignIn> {
        self.sessions
            .get(id)
            .filter(|session| !session.ended && now < session.expire_time.map_or(0, time::micros))
    }

    pub(crate) fn policy_version(&self, version: i64) -> Option<&PolicyRecord> {
        let place = self.policy_versions.binary_search_by_key(&version, |record| record.version);
        self.policy_versions.get(place.ok()?)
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
