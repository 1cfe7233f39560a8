//! A batch in SQLite. It runs whole on one thread, since through the asynchronous driver each of its
//! statements would wait behind every request in progress.

use std::{path::Path, sync::Arc};

use outlay_api::{Refusal, time::Micros};
use rusqlite::{Connection, TransactionBehavior, ffi, params};
use tokio::sync::{Mutex, MutexGuard};

use super::{Append, Failure, Head, MAKE_HEAD, Store, unavailable};

/// The connection that appends, until it is closed.
#[derive(Clone)]
pub struct Appender(Arc<Mutex<Option<Connection>>>);

impl Appender {
    pub fn open(file: &Path, pragmas: &[(&str, &str)]) -> rusqlite::Result<Self> {
        let connection = Connection::open(file)?;
        pragmas.iter().try_for_each(|(name, value)| connection.pragma_update(None, name, value))?;
        Ok(Self(Arc::new(Mutex::new(Some(connection)))))
    }

    /// SQLite has one writer at a time. Others queue here, since its own lock could starve them.
    pub async fn turn(&self) -> MutexGuard<'_, Option<Connection>> {
        self.0.lock().await
    }

    pub async fn append(&self, store: Store, appends: Vec<Append>) -> Result<Vec<i64>, Failure> {
        let connection = Arc::clone(&self.0);
        let committing =
            tokio::task::spawn_blocking(move || match connection.blocking_lock().as_mut() {
                Some(connection) => commit(&store, connection, &appends).map_err(Failure::from),
                None => Err(Failure::Rejected(unavailable("it has been closed"))),
            });
        committing.await.map_err(|panic| Failure::Unknown(Refusal::internal(panic)))?
    }
}

fn commit(
    store: &Store,
    connection: &mut Connection,
    appends: &[Append],
) -> rusqlite::Result<Vec<i64>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut moved = Vec::new();
    for append in appends {
        if insert(&transaction, append)? {
            moved.push(append.workspace.0);
            store
                .effects(append)
                .iter()
                .try_for_each(|sql| transaction.execute(sql, [append.workspace.0]).map(drop))?;
        }
    }
    transaction.commit()?;
    if appends.iter().flat_map(|append| &append.rows).any(|row| !row.erases.is_empty()) {
        // The log has the old pages. If a reader keeps it from being emptied, later writes overwrite it.
        drop(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
    }
    Ok(moved)
}

/// Returns whether the head was as expected.
fn insert(connection: &Connection, append: &Append) -> rusqlite::Result<bool> {
    let Head { sequence, time, version, policy_version, allowance, hash } = &append.head;
    let workspace = append.workspace.0;
    if append.is_first() {
        connection.execute(MAKE_HEAD, params![workspace, Micros::MAX, append.previous_hash])?;
    }
    let sql = concat!(with_moves!(), "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)) ", move_heads!());
    let head = params![
        workspace,
        sequence,
        time,
        version,
        policy_version,
        allowance,
        append.due(),
        hash,
        append.previous_hash
    ];
    if connection.prepare_cached(sql)?.execute(head)? == 0 {
        return Ok(false);
    }
    let mut insert = connection.prepare_cached(concat!(
        insert_entries!(),
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    ))?;
    for row in &append.rows {
        let details = &*row.details;
        let ticket = row.ticket.as_deref();
        let attempt = row.attempt.as_deref();
        insert.execute(params![
            workspace,
            row.sequence,
            time,
            row.step,
            row.state,
            row.due,
            row.spend,
            row.reference,
            row.entry,
            details,
            ticket,
            attempt
        ])?;
    }
    Ok(true)
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| error.extended_code) {
            Some(ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => Self::Repeat,
            _ => Self::Rejected(unavailable(error)),
        }
    }
}
