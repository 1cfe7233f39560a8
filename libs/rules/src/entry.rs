//! Reading entries, and finishing one when the ledger gives it a time.

use outlay_api::{
    Refusal, Result, State,
    internal::{Findings, Row},
    time::{self, Micros},
    v1::{
        Change, Details, Entry, Spend, Step,
        change::{Action, Subject},
        entry::Fact,
    },
};
use prost::Message;
use sha2::{Digest, Sha256};

use crate::{payee_name, spend};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT: u32 = 1;

/// The part of the configuration that a change touches.
#[derive(Debug, PartialEq)]
pub enum Touched {
    Agent(String),
    Payee(String),
    /// Something that any decision may have read.
    Shared,
}

pub fn decode(bytes: &[u8]) -> Result<Entry> {
    let entry = Entry::decode(bytes).map_err(Refusal::internal)?;
    check_format(&entry).map_err(Refusal::internal)?;
    Ok(entry)
}

pub fn check_format(entry: &Entry) -> Result<(), String> {
    if entry.format > FORMAT || entry.fact.is_none() {
        return Err(format!(
            "entry {} has format {}: upgrade Outlay",
            entry.sequence, entry.format
        ));
    }
    Ok(())
}

/// A stored entry and its details, which must be the ones that it was written with, or erased.
pub fn open(row: &Row) -> Result<(Entry, Details)> {
    let entry = decode(&row.entry)?;
    if !row.details.is_empty() && entry.details_digest != details_digest(&row.details) {
        let cause = format!(
            "the details of entry {} of {} were altered",
            entry.sequence, entry.workspace_id
        );
        return Err(Refusal::internal(cause));
    }
    Ok((entry, Details::decode(&*row.details).map_err(Refusal::internal)?))
}

/// Whether an entry had details, and has them no longer.
pub fn is_erased(entry: &Entry, details: &Details) -> bool {
    !entry.details_digest.is_empty() && details.salt.is_empty()
}

/// The entries whose details this one erases.
pub fn erased(entry: &Entry) -> &[i64] {
    match subject(entry) {
        Some(Subject::Erasure(erasure)) => &erasure.sequences,
        _ => &[],
    }
}

pub fn subject(entry: &Entry) -> Option<&Subject> {
    change(entry)?.subject.as_ref()
}

pub fn time(entry: &Entry) -> Micros {
    entry.time.map_or(0, time::micros)
}

pub fn details_digest(encoded: &[u8]) -> Vec<u8> {
    if encoded.is_empty() { Vec::new() } else { Sha256::digest(encoded).to_vec() }
}

pub fn step(entry: &Entry) -> Option<&Step> {
    match &entry.fact {
        Some(Fact::Step(step)) => Some(step),
        _ => None,
    }
}

pub fn into_step(entry: Entry) -> Result<Step> {
    match entry.fact {
        Some(Fact::Step(step)) => Ok(step),
        _ => Err(Refusal::internal(format!("entry {} is not a step", entry.sequence))),
    }
}

pub fn change(entry: &Entry) -> Option<&Change> {
    match &entry.fact {
        Some(Fact::Change(change)) => Some(change),
        _ => None,
    }
}

/// Whether an entry changes the plan or the prepaid credit.
pub fn is_allowance(entry: &Entry) -> bool {
    matches!(subject(entry), Some(Subject::Plan(_) | Subject::Credit(_)))
}

pub fn spend(step: &Step) -> Result<&Spend> {
    step.spend.as_deref().ok_or_else(|| Refusal::internal("a step has no spend"))
}

/// When a spend expires unless it takes another step first.
pub fn due(spend: &Spend) -> Option<Micros> {
    let open = matches!(spend.state(), State::Pending | State::Authorized);
    spend.expire_time.filter(|_| open).map(time::micros)
}

/// The name of the agent that an entry is about.
pub fn agent(entry: &Entry) -> Option<&str> {
    match subject(entry) {
        Some(Subject::Agent(agent)) => Some(&agent.name),
        _ => Some(&step(entry)?.spend.as_ref()?.agent),
    }
}

/// The key of the payee that an entry is about.
pub fn payee(entry: &Entry) -> Option<String> {
    self::payee_name(entry).map(payee_name::key)
}

pub(crate) fn payee_name(entry: &Entry) -> Option<&str> {
    match subject(entry) {
        Some(Subject::Payee(payee)) => Some(&payee.name),
        Some(Subject::Grant(grant)) => Some(&grant.payee),
        _ => Some(&step(entry)?.spend.as_ref()?.payee),
    }
}

/// Whether an entry is a change after which some open spends may have to be withdrawn.
pub fn may_withdraw(entry: &Entry) -> bool {
    change(entry).is_some_and(|change| {
        matches!(
            change.action(),
            Action::Updated | Action::Removed | Action::Blocked | Action::Suspended
        ) && matches!(
            change.subject,
            Some(
                Subject::Workspace(_)
                    | Subject::Member(_)
                    | Subject::Agent(_)
                    | Subject::Payee(_)
                    | Subject::Grant(_)
            )
        )
    })
}

impl Touched {
    pub fn by(change: &Entry) -> Self {
        let agent = agent(change).map(|name| Self::Agent(name.into()));
        agent.or_else(|| payee(change).map(Self::Payee)).unwrap_or(Self::Shared)
    }

    /// Whether the decision behind `draft` may have read it. A decision reads no agent or payee but
    /// its own, so a busy workspace's spends do not start again at each such change.
    pub fn was_read_for(&self, draft: &Entry) -> bool {
        match self {
            Self::Agent(name) => agent(draft) == Some(name),
            Self::Payee(key) => {
                // A name that is to be listed, or is not listed, is compared with every other.
                let lists =
                    matches!(change(draft), Some(Change { subject: Some(Subject::Payee(_)), .. }));
                lists
                    || step(draft).is_some_and(|step| step.unlisted_payee)
                    || payee(draft).as_ref() == Some(key)
            }
            Self::Shared => true,
        }
    }
}

/// Writes into an entry what only the ledger knows: the time, and its findings.
/// The ledger does so before it commits, and the author does the same to its own copy.
pub fn stamp(entry: &mut Entry, time: Micros, findings: &Findings) {
    let time = Some(time::timestamp(time));
    entry.time = time;
    let Some(Fact::Step(Step { spend: Some(spend), .. })) = &mut entry.fact else { return };
    if let Some(cap) = &findings.cap {
        spend::deny(spend, spend::Denial::over_cap((**cap).clone()));
    } else if findings.declined_until != 0 {
        spend::deny(spend, spend::Denial::recently_declined(findings.declined_until));
    }
    spend.alerts.extend_from_slice(&findings.alerts);
    spend.room.extend_from_slice(&findings.room);
    spend.history.extend_from_slice(&findings.history);
    spend.create_time = spend.create_time.or(time);
    if spend.state() == State::Authorized {
        spend.authorize_time = spend.authorize_time.or(time);
    }
    for approval in &mut spend.approvals {
        approval.approve_time = approval.approve_time.or(time);
    }
}

/// If the entry is a redemption, the hash of its attempt's id.
pub fn attempt_made(entry: &Entry) -> Option<prost::bytes::Bytes> {
    let is_redemption =
        |step: &&Step| spend(step).is_ok_and(|spend| spend.state() == State::Redeemed);
    step(entry).filter(is_redemption).map(|step| step.attempt_digest.clone())
}
