//! The rows of the derived index. What they mean is for `crate::index` to say.

use std::ops::RangeInclusive;

use outlay_api::{Result, WorkspaceId};
use sqlx::{AssertSqlSafe, QueryBuilder};

use super::{Store, powers_of_two, unavailable, with_pool};

/// A name, a position and data.
pub type IndexRow = (Vec<u8>, i64, Vec<u8>);

impl Store {
    /// All or none. Returns false if another replica has written one of them.
    pub(crate) async fn save_index(
        &self,
        workspace: WorkspaceId,
        rows: &[IndexRow],
    ) -> Result<bool> {
        let saved = with_pool!(self, writer, |pool| async {
            let mut transaction = pool.begin().await?;
            for rows in powers_of_two(rows) {
                let mut query =
                    QueryBuilder::new("INSERT INTO indexes (workspace, name, position, data) ");
                query.push_values(rows, |mut values, (name, position, data)| {
                    values
                        .push_bind(workspace.0)
                        .push_bind(name)
                        .push_bind(position)
                        .push_bind(data);
                });
                query.build().execute(&mut *transaction).await?;
            }
            transaction.commit().await
        }
        .await);
        match saved {
            Err(error)
                if error.as_database_error().is_some_and(|error| error.is_unique_violation()) =>
            {
                Ok(false)
            }
            saved => saved.map(|()| true).map_err(unavailable),
        }
    }

    /// In no order.
    pub(crate) async fn index_rows(
        &self,
        workspace: WorkspaceId,
        names: &[Vec<u8>],
        positions: RangeInclusive<i64>,
    ) -> Result<Vec<IndexRow>> {
        let list: Vec<_> = (4..).zip(names).map(|(place, _)| format!("${place}")).collect();
        let sql = self.among(
            ["name, position, data", "indexes", "name"],
            &list.join(","),
            "AND position BETWEEN $2 AND $3",
        );
        with_pool!(self, readers, |pool| {
            let query = sqlx::query_as(AssertSqlSafe(sql))
                .bind(workspace.0)
                .bind(positions.start())
                .bind(positions.end());
            names.iter().fold(query, |query, name| query.bind(name)).fetch_all(pool).await
        })
        .map_err(unavailable)
    }

    /// The row of a name that has the highest position.
    pub(crate) async fn last_index_row(
        &self,
        workspace: WorkspaceId,
        name: &[u8],
    ) -> Result<Option<(i64, Vec<u8>)>> {
        let sql = "SELECT position, data FROM indexes WHERE workspace = $1 AND name = $2 ORDER BY position DESC LIMIT 1";
        with_pool!(self, readers, |pool| sqlx::query_as(sql)
            .bind(workspace.0)
            .bind(name)
            .fetch_optional(pool)
            .await)
        .map_err(unavailable)
    }
}
