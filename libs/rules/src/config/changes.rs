//! How each kind of change alters a configuration.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result,
    internal::Subscription,
    time::{self, DAY, Micros},
    v1::{
        self, Details, Entry, Erasure, Member, Passkey, SignIn,
        change::{Action, Subject},
    },
};

use super::{Config, GrantRecord, PolicyRecord};
use crate::{entry, payee_name, policy::Policy};

const INVITE_LIFETIME: Micros = 7 * DAY;
/// Looking at every session for each new one would make a long history slow to load.
const SESSIONS_PER_SWEEP: usize = 64;

impl Config {
    /// Takes in the next change.
    pub fn apply(&mut self, entry: &Entry, details: Details) -> Result<()> {
        let sequence = entry.sequence;
        let unreadable = || Refusal::internal(format!("entry {sequence} is not a known change"));
        let change = entry::change(entry).ok_or_else(unreadable)?;
        let action = change.action();
        let is_admission = action == Action::Created || !change.key_digest.is_empty();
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
                if workspace.frozen || workspace.suspended {
                    self.last_freeze = sequence;
                }
                self.workspace = workspace;
            }
            Subject::Member(member) => {
                let record = self.members.entry(member.id.clone()).or_default();
                rekey(&mut record.invite, &member.id);
                if !change.key_digest.is_empty() {
                    record.invite_expiry = entry::time(entry) + INVITE_LIFETIME;
                }
                if is_admission {
                    record.admission = sequence;
                }
                record.changes.push(sequence);
                self.emails.remove(&record.member.email);
                if !details.email.is_empty() {
                    self.emails.insert(details.email.clone(), member.id.clone());
                }
                if !member.external_id.is_empty() {
                    self.external_members.insert(member.external_id.clone(), member.id.clone());
                }
                if action == Action::Removed {
                    self.passkeys.retain(|_, passkey| passkey.member_id != member.id);
                    self.sessions
                        .values_mut()
                        .for_each(|session| session.ended |= session.member_id == member.id);
                }
                record.member = Member { email: details.email, ..member };
                change
                    .first_sign_in
                    .iter()
                    .for_each(|session| self.keep_session(entry, session.clone()));
            }
            Subject::Agent(agent) => {
                self.agent_names.insert(agent.name.clone(), agent.name.clone());
                let record = self.agents.entry(agent.name.clone()).or_default();
                rekey(&mut record.key, &agent.name);
                if action == Action::Blocked {
                    record.last_block = sequence;
                }
                if is_admission {
                    record.admission = sequence;
                }
                if !agent.external_id.is_empty() {
                    self.external_agents.insert(agent.external_id.clone(), agent.name.clone());
                }
                record.agent = agent;
            }
            Subject::Executor(executor) => {
                let record = self.executors.entry(executor.name.clone()).or_default();
                rekey(&mut record.key, &executor.name);
                if is_admission {
                    record.admission = sequence;
                }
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
                let sequence = self.grants.get(&grant.id).map_or(sequence, |made| made.sequence);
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
                let record = self
                    .incidents
                    .entry(incident.spend.clone().unwrap_or_default().id)
                    .or_default();
                (record.incident, record.details) = (incident, details);
                record.reports.push(sequence);
            }
            Subject::Webhook(webhook) => {
                let running = self
                    .webhooks
                    .get(&webhook.id)
                    .filter(|known| !known.webhook.as_ref().is_some_and(|known| known.stopped));
                let since = running.map_or(sequence, |known| known.since);
                self.webhooks
                    .insert(webhook.id.clone(), Subscription { webhook: Some(webhook), since });
            }
            Subject::SignIn(session) => self.keep_session(entry, session),
            Subject::Passkey(passkey) if passkey.removed => drop(self.passkeys.remove(&passkey.id)),
            Subject::Passkey(passkey) => {
                self.members
                    .get_mut(&passkey.member_id)
                    .into_iter()
                    .for_each(|record| record.passkey_changes.push(sequence));
                self.passkeys
                    .insert(passkey.id.clone(), Passkey { create_time: entry.time, ..passkey });
            }
            Subject::Erasure(erasure) => self.forget(sequence, erasure),
            Subject::Listing(listing) => {
                if !listing.external_id.is_empty() {
                    self.external_workspaces
                        .insert(listing.external_id.clone(), listing.id.clone());
                }
                self.listings.insert(listing.id.clone(), listing);
            }
            Subject::NamedPlan(plan) => drop(self.plans.insert(plan.name.clone(), plan)),
            Subject::Assignment(assignment) => {
                drop(self.assignments.insert(assignment.workspace_id.clone(), assignment))
            }
        }
        (self.version, self.lineage) = (sequence, entry.previous_hash.to_vec());
        Ok(())
    }

    fn apply_allowance(&mut self, entry: &Entry) -> Result<()> {
        let mut allowance = self.policy.allowance.clone();
        allowance.apply(entry)?;
        self.policy =
            Arc::new(Policy::compile(self.policy.version, self.policy.terms.clone(), allowance)?);
        Ok(())
    }

    fn keep_session(&mut self, entry: &Entry, session: SignIn) {
        if self.sessions.len().is_multiple_of(SESSIONS_PER_SWEEP) {
            self.sessions.retain(|_, session| {
                entry::time(entry) < session.expire_time.map_or(0, time::micros)
            });
        }
        self.sessions.insert(session.id.clone(), SignIn { create_time: entry.time, ..session });
    }

    /// A replica that was running when the details went forgets what a new one would never read.
    fn forget(&mut self, sequence: i64, erasure: Erasure) {
        if let Some(record) = self.members.get_mut(&erasure.member_id) {
            self.emails.remove(&std::mem::take(&mut record.member.email));
        }
        for record in self.incidents.values_mut() {
            if record
                .reports
                .last()
                .is_some_and(|last| erasure.sequences.binary_search(last).is_ok())
            {
                record.details = Details::default();
            }
        }
        self.erasures.push((sequence, erasure.sequences));
    }
}
