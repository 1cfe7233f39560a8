//! Each entry holds the leaf hash of the one before. The root shows that something was changed;
//! these links say which entry.

use std::fmt;

use outlay_api::{Reason, Refusal, v1::Entry};
use prost::bytes::Bytes;

use crate::tree::Hash;

/// Follows a ledger, an entry at a time.
#[derive(Clone, Debug, Default)]
pub struct Chain {
    sequence: i64,
    leaf: Option<Hash>,
}

/// The first thing that is wrong with a ledger.
#[derive(Debug, PartialEq)]
pub enum Damage {
    Changed(i64, String),
    Dropped(i64),
    Moved(i64),
}

impl Chain {
    /// A chain whose last entry is `sequence`. Without its `leaf`, the next is taken on trust.
    pub fn after(sequence: i64, leaf: Option<Hash>) -> Self {
        Self { sequence, leaf }
    }

    pub fn sequence(&self) -> i64 {
        self.sequence
    }

    pub fn leaf(&self) -> Option<Hash> {
        self.leaf
    }

    pub fn push(&mut self, entry: &Entry, leaf: Hash) -> Result<(), Damage> {
        if entry.sequence != self.sequence + 1 {
            return Err(Damage::Dropped(self.sequence + 1));
        }
        self.check(&entry.previous_hash, "the entry after it")?;
        (self.sequence, self.leaf) = (entry.sequence, Some(leaf));
        Ok(())
    }

    /// Checks the last entry against the hash that a `witness` has of it.
    pub fn check(&self, hash: &[u8], witness: &str) -> Result<(), Damage> {
        match self.leaf {
            Some(leaf) if leaf.0 != hash => {
                Err(Damage::Changed(self.sequence, format!("{witness} has another hash of it")))
            }
            _ => Ok(()),
        }
    }

    /// An entry's bytes as they would be if its link led to this chain.
    pub(crate) fn mend(&self, entry: &Entry, bytes: &Bytes) -> Option<Vec<u8>> {
        let (mut mended, leaf) = (bytes.to_vec(), self.leaf?.0);
        let start = bytes.windows(leaf.len()).rposition(|part| *part == *entry.previous_hash)?;
        mended[start..start + leaf.len()].copy_from_slice(&leaf);
        Some(mended)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(sequence, sign) => write!(out, "entry {sequence} was changed: {sign}"),
            Self::Dropped(sequence) => write!(out, "entry {sequence} was dropped"),
            Self::Moved(sequence) => write!(out, "entry {sequence} was moved or repeated"),
        }
    }
}

impl std::error::Error for Damage {}

impl From<Damage> for Refusal {
    fn from(damage: Damage) -> Self {
        Self::new(Reason::LedgerDamaged, format!("In the database, {damage}. Tell the operator."))
    }
}
