//! The derived index, written behind a segment at a time: who has each term, the columns that totals
//! are made from, and the upper part of the Merkle tree.
//!
//! Entries are noted as they commit, so they are seldom read back. Whatever was not noted, because
//! another replica wrote it or this one restarted, is read from the database.

mod run;

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use outlay_api::{Refusal, Result, WorkspaceId, internal, v1::Entry};
use outlay_proof::tree::{self, Hash, Tree};
use parking_lot::Mutex;
use prost::Message;
pub use run::Run;

use crate::store::{Head, Store};

/// These names start with a mark that no term does.
pub const SEGMENT: &[u8] = b"#segment";
const MARK: &[u8] = b"#mark";
const START: &[u8] = b"#start";

/// Lower nodes are made again from the 256 entries under them.
pub const STORED_HEIGHT_MIN: u8 = 8;
pub const SEGMENT_MAX: i64 = 65_536;
/// A ledger is looked at each time that it passes a multiple of this.
const SEGMENT_MIN: i64 = 2048;
/// A row costs far more than an entry in one, so a varied run grows until it has this many for each.
const ENTRIES_PER_ROW: i64 = 8;
/// So few entries are quicker to read than to index.
const TAIL_MAX: i64 = 256;
/// About 30 MB.
const NOTED_MAX: usize = 500_000;
const WRITERS: usize = 3;
/// Leaves a question time to be answered once the index has caught up.
const CATCH_UP_WAIT: Duration = Duration::from_secs(4);

pub struct Indexer {
    store: Store,
    noted: Mutex<Noted>,
    /// A workspace's is held for one segment at a time, so a rebuild holds up no other for long.
    writers: [tokio::sync::Mutex<()>; WRITERS],
}

#[derive(Default)]
struct Noted {
    runs: HashMap<WorkspaceId, Run>,
    weight: usize,
}

/// Where a workspace's index ends.
#[derive(Default)]
pub struct Mark {
    pub last: i64,
    pub tree: Tree,
    leaf: Option<Hash>,
}

impl Indexer {
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, noted: Mutex::default(), writers: Default::default() })
    }

    /// Takes in consecutive entries that have just been committed.
    pub fn note(self: &Arc<Self>, workspace: WorkspaceId, entries: &[Entry], leaves: &[Hash]) {
        let Some(first) = entries.first().map(|entry| entry.sequence) else { return };
        let mut noted = self.noted.lock();
        if noted.weight > NOTED_MAX {
            *noted = Noted::default();
        }
        let goes_on = |run: &Run| run.last() + 1 == first && run.len() < SEGMENT_MAX;
        let mut run = noted.take(workspace).filter(goes_on).unwrap_or_else(|| Run::new(first));
        if entries.iter().zip(leaves).try_for_each(|(entry, &leaf)| run.add(entry, leaf)).is_err() {
            return;
        }
        let rows = i64::try_from(run.builder.variety()).unwrap_or(SEGMENT_MAX);
        let may_grow = run.len() > SEGMENT_MIN / 2
            && run.len() < (ENTRIES_PER_ROW * rows).min(SEGMENT_MAX * 3 / 4);
        if (first - 1) / SEGMENT_MIN != run.last() / SEGMENT_MIN && !may_grow {
            // If it fails, the next question or segment tries again.
            tokio::spawn(Arc::clone(self).catch_up(workspace, run.last()));
        }
        noted.weight += run.weight();
        noted.runs.insert(workspace, run);
    }

    /// The index's mark, once that is near `head` or has had some time to get there.
    pub async fn cover(self: &Arc<Self>, workspace: WorkspaceId, head: i64) -> Result<Mark> {
        let mark = self.mark(workspace).await?;
        if head - mark.last <= TAIL_MAX {
            return Ok(mark);
        }
        drop(
            tokio::time::timeout(
                CATCH_UP_WAIT,
                tokio::spawn(Arc::clone(self).catch_up(workspace, head)),
            )
            .await,
        );
        self.mark(workspace).await
    }

    /// The mark, and every entry after it.
    pub async fn with_tail(self: &Arc<Self>, workspace: WorkspaceId) -> Result<(Mark, Run)> {
        let head = self.store.head(workspace).await?;
        let mark = self.cover(workspace, head.sequence).await?;
        let last = head.sequence.min(mark.last + SEGMENT_MAX);
        let tail = Run::read(&self.store, workspace, &mark, last, &head).await?;
        if last < head.sequence {
            return Err(Refusal::busy());
        }
        Ok((mark, tail))
    }

    async fn catch_up(self: Arc<Self>, workspace: WorkspaceId, target: i64) -> Result<()> {
        let writer = &self.writers[usize::from(workspace.0.to_le_bytes()[0]) % WRITERS];
        loop {
            let _writing = writer.lock().await;
            let mark = self.mark(workspace).await?;
            let head = self.store.head(workspace).await?;
            if target.min(head.sequence) - mark.last <= TAIL_MAX {
                return Ok(());
            }
            let run = self.next_run(workspace, &mark, &head).await?;
            let reached = mark.last;
            let rows = tokio::task::spawn_blocking(|| run.into_rows(mark.tree))
                .await
                .map_err(Refusal::internal)??;
            if !self.store.save_index(workspace, &rows).await?
                && self.mark(workspace).await?.last == reached
            {
                return Err(damaged(workspace));
            }
        }
    }

    async fn next_run(&self, workspace: WorkspaceId, mark: &Mark, head: &Head) -> Result<Run> {
        let (noted, mut last) = {
            let mut noted = self.noted.lock();
            match noted
                .runs
                .get(&workspace)
                .map(|run| run.first - 1)
                .filter(|&gap_end| gap_end > mark.last)
            {
                Some(gap_end) => (None, gap_end),
                None => (noted.take(workspace), head.sequence),
            }
        };
        if let Some(run) =
            noted.filter(|run| run.first == mark.last + 1 && run.len() <= SEGMENT_MAX)
        {
            // A database that has gone back in time no longer has what was noted.
            let stored = self.store.bare_entries(workspace, run.last()..=run.last()).await?;
            if stored.first().map(|(_, row)| tree::leaf(&row.entry)).as_ref() == run.leaves.last() {
                return Ok(run);
            }
        }
        last = last.min(head.sequence).min(mark.last + SEGMENT_MAX);
        Run::read(&self.store, workspace, mark, last, head).await
    }

    async fn mark(&self, workspace: WorkspaceId) -> Result<Mark> {
        let Some((last, data)) = self.store.last_index_row(workspace, MARK).await? else {
            return Ok(Mark::default());
        };
        let read = |mark: internal::Mark| {
            Some(Mark {
                last,
                tree: Tree::new(last.cast_unsigned(), &mark.subtrees)?,
                leaf: Some(tree::hash(&mark.leaf)?),
            })
        };
        let mark = internal::Mark::decode(&*data).ok().and_then(read);
        mark.ok_or_else(|| damaged(workspace))
    }
}

impl Noted {
    fn take(&mut self, workspace: WorkspaceId) -> Option<Run> {
        self.runs.remove(&workspace).inspect(|run| self.weight -= run.weight())
    }
}

pub fn height_name(height: u8) -> Vec<u8> {
    vec![b'#', height]
}

pub fn damaged(workspace: WorkspaceId) -> Refusal {
    Refusal::internal(format!(
        "the index of {workspace} is damaged; delete its rows from `indexes`"
    ))
}
