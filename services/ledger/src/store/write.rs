//! Appending a batch: each workspace's entries go in only if its head has not moved.

use outlay_api::{Result, WorkspaceId, time::Micros};
use sqlx::{AssertSqlSafe, PgExecutor, QueryBuilder, Sqlite, SqlitePool};

use super::{Head, Pools, Store, listed, powers_of_two, unavailable, with_pool};

/// One workspace's part of a batch.
pub struct Append<'a> {
    pub workspace: WorkspaceId,
    pub previous_hash: &'a [u8],
    pub head: &'a Head,
    pub rows: &'a [NewRow],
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

/// Rows are locked in the order given, so batches sorted by workspace cannot deadlock.
macro_rules! move_heads {
    () => {
        "UPDATE heads
         SET sequence = moves.sequence, time = moves.time, version = moves.version,
             policy_version = moves.policy_version, allowance = moves.allowance, hash = moves.hash,
             due = CASE WHEN moves.due < heads.due THEN moves.due ELSE heads.due END
         FROM moves WHERE heads.workspace = moves.id AND heads.hash = moves.previous_hash
         RETURNING workspace"
    };
}

/// A head is made only for a first entry: if one has gone missing, the entries before it have too.
macro_rules! make_heads {
    ($appends:expr, $connection:expr) => {
        for append in $appends.iter().filter(|append| append.previous_hash.is_empty()) {
            let sql = "INSERT INTO heads VALUES ($1, 0, 0, 0, 0, 0, $2, $3) ON CONFLICT DO NOTHING";
            sqlx::query(sql)
                .bind(append.workspace.0)
                .bind(Micros::MAX)
                .bind(append.previous_hash)
                .execute($connection)
                .await?;
        }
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

/// Does in the append's own transaction what its entries call for.
macro_rules! take_effect {
    ($store:expr, $row_id:literal, $appends:expr, $moved:expr, $connection:expr) => {
        for append in $appends.iter().filter(|append| append.has_effects() && $moved.contains(&append.workspace.0)) {
            for row in append.rows {
                for erased in row.erases.chunks(1000) {
                    let rows = $store.among([$row_id, "entries", "sequence"], &listed(erased), "");
                    let sql = format!("UPDATE entries SET details = $2 WHERE {} IN ({rows})", $row_id);
                    sqlx::query(AssertSqlSafe(sql)).persistent(false).bind(append.workspace.0).bind(&b""[..]).execute($connection).await?;
                }
                if row.is_webhook {
                    let sql = "INSERT INTO outboxes (workspace, reached) VALUES ($1, $2) ON CONFLICT DO NOTHING";
                    sqlx::query(sql).bind(append.workspace.0).bind(row.sequence - 1).execute($connection).await?;
                }
            }
        }
    };
}

impl Store {
    /// Commits the appends whose heads are as expected, and returns their workspaces.
    pub(crate) async fn append(
        &self,
        mut appends: Vec<Append<'_>>,
    ) -> sqlx::Result<Vec<WorkspaceId>> {
        if appends.is_empty() {
            return Ok(Vec::new());
        }
        appends.sort_by_key(|append| append.workspace);
        let moved = match &self.0 {
            Pools::Postgres(pool)
                if appends
                    .iter()
                    .any(|append| append.previous_hash.is_empty() || append.has_effects()) =>
            {
                let mut transaction = pool.begin().await?;
                make_heads!(appends, &mut *transaction);
                let moved = append_to_postgres(&mut *transaction, &appends).await?;
                take_effect!(self, "ctid", appends, moved, &mut *transaction);
                transaction.commit().await.map(|()| moved)?
            }
            Pools::Postgres(pool) => append_to_postgres(pool, &appends).await?,
            Pools::Sqlite { writer, .. } => append_to_sqlite(self, writer, &appends).await?,
        };
        Ok(moved.into_iter().map(WorkspaceId).collect())
    }

    pub(crate) async fn save_snapshot(
        &self,
        workspace: WorkspaceId,
        snapshot: &[u8],
    ) -> Result<()> {
        let sql = "INSERT INTO snapshots (workspace, snapshot) VALUES ($1, $2)
                   ON CONFLICT (workspace) DO UPDATE SET snapshot = excluded.snapshot";
        with_pool!(self, writer, |pool| sqlx::query(sql)
            .bind(workspace.0)
            .bind(snapshot)
            .execute(pool)
            .await
            .map(drop))
        .map_err(unavailable)
    }

    /// Records that, as of `seen`, no open spend expires before `due`. A spend that was appended
    /// since may expire sooner, but not before the time of `seen`.
    pub(crate) async fn advance_due(
        &self,
        workspace: WorkspaceId,
        seen: &Head,
        due: Micros,
    ) -> Result<()> {
        let sql = "UPDATE heads SET due = CASE WHEN sequence = $2 THEN $3 ELSE $4 END WHERE workspace = $1";
        with_pool!(self, writer, |pool| {
            let query = sqlx::query(sql).bind(workspace.0).bind(seen.sequence);
            query.bind(due).bind(due.min(seen.time)).execute(pool).await.map(drop)
        })
        .map_err(unavailable)
    }
}

impl Append<'_> {
    fn has_effects(&self) -> bool {
        self.rows.iter().any(|row| row.is_webhook || !row.erases.is_empty())
    }

    fn due(&self) -> Micros {
        self.rows.iter().filter_map(|row| row.due).min().unwrap_or(Micros::MAX)
    }
}

/// One statement, with an array for each column.
async fn append_to_postgres(
    pool: impl PgExecutor<'_>,
    appends: &[Append<'_>],
) -> sqlx::Result<Vec<i64>> {
    let sql = concat!(
        with_moves!(),
        "SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), unnest($9)), moved AS (",
        move_heads!(),
        "), added AS (",
        insert_entries!(),
        // In the select list they are read in step; as a table, each would first be copied.
        "SELECT * FROM (SELECT unnest($10) AS workspace, unnest($11), unnest($12), unnest($13), unnest($14), unnest($15),
                               unnest($16), unnest($17), unnest($18), unnest($19), unnest($20), unnest($21)) AS new
         WHERE workspace = ANY (ARRAY (SELECT workspace FROM moved)))
         SELECT workspace FROM moved",
    );
    let rows: Vec<_> = appends
        .iter()
        .flat_map(|append| append.rows.iter().map(move |row| (append, row)))
        .collect();
    fn column<'a, T, V>(items: &'a [T], value: impl Fn(&'a T) -> V) -> Vec<V> {
        items.iter().map(value).collect()
    }
    sqlx::query_scalar(sql)
        .bind(column(appends, |append| append.workspace.0))
        .bind(column(appends, |append| append.head.sequence))
        .bind(column(appends, |append| append.head.time))
        .bind(column(appends, |append| append.head.version))
        .bind(column(appends, |append| append.head.policy_version))
        .bind(column(appends, |append| append.head.allowance))
        .bind(column(appends, Append::due))
        .bind(column(appends, |append| append.head.hash.as_slice()))
        .bind(column(appends, |append| append.previous_hash))
        .bind(column(&rows, |(append, _)| append.workspace.0))
        .bind(column(&rows, |(_, row)| row.sequence))
        .bind(column(&rows, |(append, _)| append.head.time))
        .bind(column(&rows, |(_, row)| row.step))
        .bind(column(&rows, |(_, row)| row.state))
        .bind(column(&rows, |(_, row)| row.due))
        .bind(column(&rows, |(_, row)| row.spend.as_ref().map(<[u8; 16]>::as_slice)))
        .bind(column(&rows, |(_, row)| row.reference.as_ref().map(<[u8; 16]>::as_slice)))
        .bind(column(&rows, |(_, row)| row.entry.as_slice()))
        .bind(column(&rows, |(_, row)| &*row.details))
        .bind(column(&rows, |(_, row)| row.ticket.as_deref()))
        .bind(column(&rows, |(_, row)| row.attempt.as_deref()))
        .fetch_all(pool)
        .await
}

async fn append_to_sqlite(
    store: &Store,
    writer: &SqlitePool,
    appends: &[Append<'_>],
) -> sqlx::Result<Vec<i64>> {
    let mut transaction = writer.begin_with("BEGIN IMMEDIATE").await?;
    make_heads!(appends, &mut *transaction);
    let mut moved: Vec<i64> = Vec::new();
    for appends in powers_of_two(appends) {
        let mut query = QueryBuilder::<Sqlite>::new(with_moves!());
        query.push_values(appends, |mut values, append| {
            let Head { sequence, time, version, policy_version, allowance, hash } = append.head;
            values
                .push_bind(append.workspace.0)
                .push_bind(sequence)
                .push_bind(time)
                .push_bind(version);
            values
                .push_bind(policy_version)
                .push_bind(allowance)
                .push_bind(append.due())
                .push_bind(hash)
                .push_bind(append.previous_hash);
        });
        query.push(concat!(") ", move_heads!()));
        moved.extend(query.build_query_scalar::<i64>().fetch_all(&mut *transaction).await?);
    }
    let accepted = appends.iter().filter(|append| moved.contains(&append.workspace.0));
    let rows: Vec<_> =
        accepted.flat_map(|append| append.rows.iter().map(move |row| (append, row))).collect();
    for rows in powers_of_two(&rows) {
        let mut query = QueryBuilder::<Sqlite>::new(insert_entries!());
        query.push_values(rows, |mut values, (append, row)| {
            values
                .push_bind(append.workspace.0)
                .push_bind(row.sequence)
                .push_bind(append.head.time);
            values.push_bind(row.step).push_bind(row.state).push_bind(row.due);
            values
                .push_bind(row.spend.as_ref().map(<[u8; 16]>::as_slice))
                .push_bind(row.reference.as_ref().map(<[u8; 16]>::as_slice))
                .push_bind(&row.entry)
                .push_bind(&*row.details);
            values.push_bind(row.ticket.as_deref()).push_bind(row.attempt.as_deref());
        });
        query.build().execute(&mut *transaction).await?;
    }
    take_effect!(store, "rowid", appends, moved, &mut *transaction);
    transaction.commit().await?;
    if rows.iter().any(|(_, row)| !row.erases.is_empty()) {
        // The log has the old pages. If a reader keeps it from being emptied, later writes overwrite it.
        drop(sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(writer).await);
    }
    Ok(moved)
}
