//! A batch in PostgreSQL: nearly always one statement, which commits itself.

use outlay_api::time::Micros;
use sqlx::{AssertSqlSafe, PgExecutor, PgPool};

use super::{Append, Failure, MAKE_HEAD, Store, unavailable};

pub async fn append(store: &Store, pool: &PgPool, appends: &[Append]) -> sqlx::Result<Vec<i64>> {
    if appends.iter().all(|append| !append.is_first() && store.effects(append).is_empty()) {
        return insert(pool, appends).await;
    }
    let mut transaction = pool.begin().await?;
    for append in appends.iter().filter(|append| append.is_first()) {
        let make = sqlx::query(MAKE_HEAD)
            .bind(append.workspace.0)
            .bind(Micros::MAX)
            .bind(&append.previous_hash);
        make.execute(&mut *transaction).await?;
    }
    let moved = insert(&mut *transaction, appends).await?;
    for append in appends.iter().filter(|append| moved.contains(&append.workspace.0)) {
        for sql in store.effects(append) {
            sqlx::query(AssertSqlSafe(sql))
                .persistent(false)
                .bind(append.workspace.0)
                .execute(&mut *transaction)
                .await?;
        }
    }
    transaction.commit().await.map(|()| moved)
}

/// One statement, with an array for each column.
async fn insert(pool: impl PgExecutor<'_>, appends: &[Append]) -> sqlx::Result<Vec<i64>> {
    let sql = concat!(
        with_moves!(),
        "SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), unnest($9)), moved AS (",
        move_heads!(),
        " RETURNING workspace), added AS (",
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
        .bind(column(appends, |append| append.previous_hash.as_slice()))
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

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(refused) if refused.is_unique_violation() => Self::Repeat,
            Some(_) => Self::Rejected(unavailable(error)),
            None => Self::Unknown(unavailable(error)),
        }
    }
}
