//! Consecutive entries on their way into the index, and the rows that they become.

use outlay_api::{Refusal, Result, WorkspaceId, internal, v1::Entry};
use outlay_proof::{
    Chain, Damage,
    tree::{self, Hash, Tree},
};
use outlay_rules::{entry, query::SegmentBuilder};
use prost::Message;

use super::{MARK, Mark, SEGMENT, START, STORED_HEIGHT_MIN, height_name};
use crate::store::{Head, IndexRow, Store};

pub struct Run {
    pub first: i64,
    pub leaves: Vec<Hash>,
    pub builder: SegmentBuilder,
}

impl Run {
    pub fn new(first: i64) -> Self {
        Self { first, leaves: Vec::new(), builder: SegmentBuilder::default() }
    }

    /// The stored entries from a mark to `last`, if each is the one that its successor has the hash of.
    pub async fn read(
        store: &Store,
        workspace: WorkspaceId,
        mark: &Mark,
        last: i64,
        head: &Head,
    ) -> Result<Self> {
        let (mut run, mut chain) = (Self::new(mark.last + 1), Chain::after(mark.last, mark.leaf));
        let witness = head.sequence.min(last + 1);
        while chain.sequence() < witness {
            let rows = store.bare_entries(workspace, chain.sequence() + 1..=witness).await?;
            if rows.is_empty() {
                return Err(Damage::Dropped(chain.sequence() + 1).into());
            }
            for (sequence, row) in rows {
                let changed = || Damage::Changed(sequence, "its bytes are not that entry".into());
                let entry = Entry::decode(&*row.entry)
                    .ok()
                    .filter(|entry| entry.sequence == sequence)
                    .ok_or_else(changed)?;
                entry::check_format(&entry).map_err(Refusal::internal)?;
                let leaf = tree::leaf(&row.entry);
                chain.push(&entry, leaf)?;
                if sequence <= last {
                    run.add(&entry, leaf).map_err(|_| changed())?;
                }
            }
        }
        if chain.sequence() == head.sequence {
            chain.check(&head.hash, "the ledger's head")?;
        }
        Ok(run)
    }

    pub fn add(&mut self, entry: &Entry, leaf: Hash) -> Result<()> {
        self.builder.add(entry)?;
        self.leaves.push(leaf);
        Ok(())
    }

    pub fn len(&self) -> i64 {
        self.leaves.len().try_into().unwrap_or(i64::MAX)
    }

    pub fn last(&self) -> i64 {
        self.first + self.len() - 1
    }

    /// About what it takes in memory, as a number of entries.
    pub fn weight(&self) -> usize {
        self.leaves.len() + 8 * self.builder.variety()
    }

    /// `tree` is that of the entries before it.
    pub fn into_rows(self, mut tree: Tree) -> Result<Vec<IndexRow>> {
        let last = self.last();
        // First, so that of replicas that index from one mark the loser stops at once.
        let mut rows = vec![(START.into(), self.first, Vec::new())];
        for &leaf in &self.leaves {
            tree.push(leaf, |(height, place), hash| {
                if height >= STORED_HEIGHT_MIN {
                    rows.push((height_name(height), place.cast_signed(), hash.0.into()));
                }
            });
        }
        let leaf = self.leaves.last().copied().map(tree::bytes).unwrap_or_default();
        let mark = internal::Mark {
            leaf,
            subtrees: tree.subtrees().map(|(_, hash)| tree::bytes(hash)).collect(),
        };
        let segment = self.builder.into_segment()?;
        rows.extend([
            (MARK.into(), last, mark.encode_to_vec()),
            (SEGMENT.into(), last, segment.encode_to_vec()),
        ]);
        rows.extend(
            SegmentBuilder::postings(&segment)?.into_iter().map(|(name, list)| (name, last, list)),
        );
        Ok(rows)
    }
}
