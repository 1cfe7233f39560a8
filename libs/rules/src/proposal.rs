//! What a rule asks to have written.

use std::ops::Range;

use outlay_api::{
    Result,
    internal::{self, Assumption, Counter},
    time::{Micros, SECOND},
    v1::{Actor, Change, Details, Entry, Step, change, entry::Fact},
};

use prost::Message;
use smol_str::SmolStr;

use crate::{Tally, money::Millionths, policy::MeterId, spend::Resolved};

/// How far the ledger's clock may be from the one that decided before the decision is made again.
const CLOCK_SKEW_MAX: Micros = 30 * SECOND;

/// All that a rule is told of the world beyond the configuration.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now: Micros,
    /// Totals that the ledger has reported during this call. Any other is assumed to be zero.
    pub readings: &'a [Counter],
    pub resolved: Option<&'a Resolved>,
}

/// Entries to commit together, and the assumptions under which they stand.
#[derive(Debug)]
pub struct Proposal {
    pub drafts: Vec<Draft>,
    /// The version of the configuration that was read.
    pub version: i64,
    /// The ledger's time must fall in this range.
    pub valid: Range<Micros>,
    pub room: Room,
    pub holds: Vec<Hold>,
    pub assumptions: Vec<Assumption>,
    pub dry_run: bool,
}

#[derive(Debug)]
pub struct Draft {
    pub entry: Entry,
    pub details: Details,
    /// If it leaves a spend open, what its ticket must bind.
    pub(crate) ticket_terms: Option<[u8; 32]>,
    /// If it raises a card, the hash of its action.
    pub(crate) action: Option<[u8; 32]>,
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
    pub subject: SmolStr,
    pub window_start: Micros,
    pub amount: Millionths,
    pub limit: Millionths,
}

impl Proposal {
    pub fn new(drafts: Vec<Draft>, version: i64, now: Micros) -> Self {
        let valid = now - CLOCK_SKEW_MAX..now + CLOCK_SKEW_MAX;
        Self {
            drafts,
            version,
            valid,
            room: Room::Adjust,
            holds: Vec::new(),
            assumptions: Vec::new(),
            dry_run: false,
        }
    }

    /// Whether a total is at most `most`, as far as is known. The proposal stands only if the ledger
    /// agrees, so the usual case costs no read.
    pub(crate) fn assume(
        &mut self,
        moment: Moment,
        meter: MeterId,
        subject: &str,
        most: Millionths,
    ) -> Result<bool> {
        let reading = moment
            .readings
            .iter()
            .rfind(|counter| counter.meter == meter && counter.subject == subject);
        let total = reading.map(Tally::of_counter).transpose()?.unwrap_or_default().total();
        let within = total <= most.into();
        self.assumptions.push(Assumption { meter, subject: subject.into(), most, within });
        Ok(within)
    }

    pub(crate) fn only_during(&mut self, range: Range<Micros>) {
        self.valid = self.valid.start.max(range.start)..self.valid.end.min(range.end);
    }
}

impl Draft {
    /// The draft as the ledger takes it, with what needs chance or a key: the salt of its details,
    /// its ticket, and the fingerprint of its action. Its details come back for the answer.
    pub fn seal(
        mut self,
        salt: [u8; 16],
        mint_ticket: impl Fn(&[u8; 32]) -> Vec<u8>,
        fingerprint: impl Fn(&[u8]) -> Vec<u8>,
    ) -> (internal::Draft, Details) {
        if self.details.encoded_len() > 0 {
            self.details.salt = salt.to_vec().into();
        }
        if let (Some(action), Some(Fact::Step(step))) = (self.action, &mut self.entry.fact) {
            step.action_digest = fingerprint(&action).into();
        }
        let ticket = self.ticket_terms.as_ref().map(mint_ticket).unwrap_or_default().into();
        (
            internal::Draft {
                entry: Some(self.entry),
                details: self.details.encode_to_vec().into(),
                ticket,
            },
            self.details,
        )
    }

    /// Gives a card a fingerprint that is already keyed.
    pub(crate) fn set_action_digest(&mut self, digest: prost::bytes::Bytes) {
        if let (Some(_), Some(Fact::Step(step))) = (self.action.take(), &mut self.entry.fact) {
            step.action_digest = digest;
        }
    }

    pub(crate) fn step(actor: Actor, step: Step, details: Details) -> Self {
        Self::new(actor, Fact::Step(step), details)
    }

    pub(crate) fn change(actor: Actor, action: change::Action, subject: change::Subject) -> Self {
        let change = Change { action: action.into(), subject: Some(subject), ..Change::default() };
        Self::new(actor, Fact::Change(change.into()), Details::default())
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
        Self { entry, details, ticket_terms: None, action: None }
    }
}
