//! PostgreSQL or SQLite. Each statement is written once; only the way to pass a list differs.

mod append;
mod connect;
mod deployment;
mod indexes;
mod outbox;
mod queries;
mod write;

use append::Appender;
pub use append::{Append, Failure, NewRow};
pub use indexes::IndexRow;
use outlay_api::{Refusal, time::Micros};
use outlay_rules::policy::Policy;
pub use queries::{PAGE_BYTES_MAX, Placed, Reading};
use sqlx::{PgPool, SqlitePool};

#[derive(Clone)]
pub struct Store(Pools);

#[derive(Clone)]
enum Pools {
    Postgres(PgPool),
    Sqlite { readers: SqlitePool, writer: SqlitePool, appender: Appender },
}

/// Where a workspace's ledger ends. The default is that of a workspace that does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub sequence: i64,
    pub time: Micros,
    pub version: i64,
    pub policy_version: i64,
    pub allowance: i64,
    pub hash: Vec<u8>,
}

/// The `state` of a row that changes the plan or the prepaid credit.
pub const ALLOWANCE_STATE: i64 = -1;

/// Expands `$body` for each driver, with `$pool` as its pool for `readers` or for the `writer`.
macro_rules! with_pool {
    ($store:expr, readers, |$pool:ident| $body:expr) => {
        match &$store.0 {
            $crate::store::Pools::Postgres($pool) => $body,
            $crate::store::Pools::Sqlite { readers: $pool, .. } => $body,
        }
    };
    ($store:expr, writer, |$pool:ident| $body:expr) => {
        match &$store.0 {
            $crate::store::Pools::Postgres($pool) => $body,
            $crate::store::Pools::Sqlite { writer: $pool, appender, .. } => {
                let _turn = appender.turn().await;
                $body
            }
        }
    };
}
use with_pool;

impl Head {
    pub fn is_under(&self, policy: &Policy) -> bool {
        (policy.version, policy.allowance.version) == (self.policy_version, self.allowance)
    }
}

impl Store {
    /// Selects from the rows of workspace `$1` that meet `condition` and have one of `list` in `key`.
    /// PostgreSQL is made to look each up: given an `IN`, it may go through the whole workspace.
    fn among(&self, [columns, table, key]: [&str; 3], list: &str, condition: &str) -> String {
        let select =
            format!("SELECT {columns} FROM {table} WHERE workspace = $1 {condition} AND {key}");
        match self.0 {
            Pools::Postgres(_) => format!(
                "SELECT found.* FROM unnest(ARRAY[{list}]) AS wanted, LATERAL ({select} = wanted OFFSET 0) AS found"
            ),
            Pools::Sqlite { .. } => format!("{select} IN ({list})"),
        }
    }
}

/// Each number of rows is another statement to keep, so rows go in by powers of two.
fn powers_of_two<T>(mut items: &[T]) -> Vec<&[T]> {
    const ROWS_MAX: usize = 128;
    let mut chunks = Vec::new();
    while let Some(power) = items.len().checked_ilog2() {
        chunks.extend(items.split_off(..ROWS_MAX.min(1 << power)));
    }
    chunks
}

/// Numbers as a list. A statement with one is used once, and must not be kept.
fn listed(numbers: &[i64]) -> String {
    numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
}

pub fn unavailable(error: impl std::fmt::Display) -> Refusal {
    Refusal::unavailable("its database", error)
}
