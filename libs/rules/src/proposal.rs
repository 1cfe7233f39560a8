//! What a rule asks to have written.

use std::ops::Range;

use outlay_api::{
    time::{Micros, SECOND},
    v1::{Actor, Change, Details, Entry, Step, change, entry::Fact},
};

use crate::{money::Millionths, policy::MeterId};

/// How far the ledger's clock may be from the one that decided before the decision is made again.
const CLOCK_SKEW_MAX: Micros = 30 * SECOND;

/// Entries to commit together, and the conditions under which they stand.
#[derive(Debug)]
pub struct Proposal {
    pub drafts: Vec<Draft>,
    /// The version of the configuration that was read.
    pub version: i64,
    /// The ledger's time must fall in this range.
    pub valid: Range<Micros>,
    pub room: Room,
    pub holds: Vec<Hold>,
    pub dry_run: bool,
}

#[derive(Debug)]
pub struct Draft {
    pub entry: Entry,
    pub details: Details,
}

/// What a proposal does with its holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Room {
    /// They must all fit, and are taken.
    Take,
    /// They must all fit, and nothing is taken.
    Check,
    /// They are added whether or not they fit. A release is negative.
    Adjust,
}

/// An amount on one counter.
#[derive(Clone, Debug)]
pub struct Hold {
    pub meter: MeterId,
    pub subject: String,
    pub window_start: Micros,
    pub amount: Millionths,
    pub limit: Millionths,
}

impl Proposal {
    pub fn new(drafts: Vec<Draft>, version: i64, now: Micros) -> Self {
        let valid = now - CLOCK_SKEW_MAX..now + CLOCK_SKEW_MAX;
        Self { drafts, version, valid, room: Room::Adjust, holds: Vec::new(), dry_run: false }
    }

    pub(crate) fn only_during(&mut self, range: Range<Micros>) {
        self.valid = self.valid.start.max(range.start)..self.valid.end.min(range.end);
    }
}

impl Draft {
    pub(crate) fn step(actor: Actor, step: Step, details: Details) -> Self {
        Self::new(actor, Fact::Step(step), details)
    }

    pub(crate) fn change(actor: Actor, action: change::Action, subject: change::Subject) -> Self {
        let change = Change { action: action.into(), subject: Some(subject), ..Change::default() };
        Self::new(actor, Fact::Change(change), Details::default())
    }

    pub(crate) fn with_key(mut self, digest: &[u8; 32]) -> Self {
        if let Some(Fact::Change(change)) = &mut self.entry.fact {
            change.key_digest = digest.to_vec().into();
        }
        self
    }

    fn new(actor: Actor, fact: Fact, details: Details) -> Self {
        let format = crate::entry::FORMAT;
        let entry = Entry { format, actor: Some(actor), fact: Some(fact), ..Entry::default() };
        Self { entry, details }
    }
}
