//! Appending a batch: each workspace's entries go in only if its head has not moved.

use outlay_api::{Refusal, WorkspaceId, time::Micros};

use super::{Head, Pools, Store, listed, unavailable};

/// Rows are locked in the order given, so batches sorted by workspace cannot deadlock.
macro_rules! move_heads {
    () => {
        "UPDATE heads
         SET sequence = moves.sequence, time = moves.time, version = moves.version,
             policy_version = moves.policy_version, allowance = moves.allowance, hash = moves.hash,
             due = CASE WHEN moves.due < heads.due THEN moves.due ELSE heads.due END
         FROM moves WHERE heads.workspace = moves.id AND heads.hash = moves.previous_hash"
    };
}

macro_rules! with_moves {
    () => {
        "WITH moves (id, sequence, time, version, policy_version, allowance, due, hash, previous_hash) AS ("
    };
}
macro_rules! insert_entries {
    () => {
        "INSERT INTO entries (workspace, sequence, time, step, state, due, spend, reference, entry, details, ticket, attempt) "
    };
}

mod postgres;
mod sqlite;

pub use sqlite::Appender;

/// A head is made only for a first entry: if one has gone missing, the entries before it have too.
const MAKE_HEAD: &str =
    "INSERT INTO heads VALUES ($1, 0, 0, 0, 0, 0, $2, $3) ON CONFLICT DO NOTHING";

/// One workspace's part of a batch.
pub struct Append {
    pub workspace: WorkspaceId,
    pub previous_hash: Vec<u8>,
    pub head: Head,
    pub rows: Vec<NewRow>,
}

pub struct NewRow {
    pub sequence: i64,
    pub step: Option<i64>,
    pub state: Option<i64>,
    pub due: Option<Micros>,
    pub spend: Option<[u8; 16]>,
    pub reference: Option<[u8; 16]>,
    pub attempt: Option<bytes::Bytes>,
    pub entry: Vec<u8>,
    pub details: bytes::Bytes,
    pub ticket: Option<bytes::Bytes>,
    pub erases: Vec<i64>,
    pub is_webhook: bool,
}

/// Why a batch may not have been committed.
pub enum Failure {
    /// One of its steps has been taken already.
    Repeat,
    Rejected(Refusal),
    /// It may have been committed after all.
    Unknown(Refusal),
}

impl Store {
    /// Commits the appends whose heads are as expected, and returns their workspaces.
    pub(crate) async fn append(
        &self,
        mut appends: Vec<Append>,
    ) -> Result<Vec<WorkspaceId>, Failure> {
        appends.sort_by_key(|append| append.workspace);
        let moved = match &self.0 {
            _ if appends.is_empty() => Vec::new(),
            Pools::Postgres(pool) => postgres::append(self, pool, &appends).await?,
            Pools::Sqlite { appender, .. } => appender.append(self.clone(), appends).await?,
        };
        Ok(moved.into_iter().map(WorkspaceId).collect())
    }

    /// What an append's entries call for, to be done in its own transaction with its workspace as `$1`.
    fn effects(&self, append: &Append) -> Vec<String> {
        let (row_id, nothing) =
            if matches!(self.0, Pools::Postgres(_)) { ("ctid", "''") } else { ("rowid", "x''") };
        let mut statements = Vec::new();
        for row in &append.rows {
            for erased in row.erases.chunks(1000) {
                let rows = self.among([row_id, "entries", "sequence"], &listed(erased), "");
                statements.push(format!(
                    "UPDATE entries SET details = {nothing} WHERE {row_id} IN ({rows})"
                ));
            }
            if row.is_webhook {
                let reached = row.sequence - 1;
                statements.push(format!("INSERT INTO outboxes (workspace, reached) VALUES ($1, {reached}) ON CONFLICT DO NOTHING"));
            }
        }
        statements
    }
}

impl Append {
    fn is_first(&self) -> bool {
        self.previous_hash.is_empty()
    }

    fn due(&self) -> Micros {
        self.rows.iter().filter_map(|row| row.due).min().unwrap_or(Micros::MAX)
    }
}
