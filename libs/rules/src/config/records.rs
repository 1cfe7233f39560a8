//! What a configuration keeps of each thing in it.

use outlay_api::{
    time::Micros,
    v1::{self, Agent, Details, Entry, Executor, Grant, Incident, Member, change::Subject},
};

use crate::entry;

#[derive(Debug, Default)]
pub(crate) struct MemberRecord {
    pub member: Member,
    /// The entry that last invited them. Whoever holds that invite was no member before it.
    pub admission: i64,
    pub invite_expiry: Micros,
    /// The sequences of the entries about them.
    pub changes: Vec<i64>,
    /// Those that gave them a passkey.
    pub passkey_changes: Vec<i64>,
    pub(super) invite: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct AgentRecord {
    pub agent: Agent,
    /// The entry that last blocked it. Spends from before it stay void.
    pub last_block: i64,
    /// The entry that gave it its key. Tokens from before it are dead.
    pub admission: i64,
    pub(super) key: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct ExecutorRecord {
    pub executor: Executor,
    /// The entry that created it or gave it its key. Tokens from before it are dead.
    pub admission: i64,
    pub(super) key: Vec<u8>,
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
    /// The entry that made it.
    pub sequence: i64,
}

#[derive(Debug, Default)]
pub(crate) struct IncidentRecord {
    pub incident: Incident,
    /// Its texts, and its spend's.
    pub details: Details,
    /// The sequences of its reports.
    pub reports: Vec<i64>,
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
        let time = entry::time(entry);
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
