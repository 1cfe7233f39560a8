//! The reads of heads, snapshots and entries.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use futures_util::TryStreamExt;
use outlay_api::{Result, SpendId, State, WorkspaceId, internal::Row, time::Micros};
use outlay_rules::{ReferenceKey, References};
use sqlx::{AssertSqlSafe, QueryBuilder, SqlSafeStr, SqlStr, Sqlite};

use super::{ALLOWANCE_STATE, Head, Pools, Store, listed, unavailable, with_pool};

/// A read stops at this many bytes, so that a page of large entries still fits in a gRPC message.
pub const PAGE_BYTES_MAX: usize = 2 * 1024 * 1024;
const PAGE_ROWS_MAX: i64 = 5000;
const DUE_WORKSPACES_MAX: i64 = 200;

/// A row and its sequence.
pub type Placed = (i64, Row);

#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Without details.
    pub bare: bool,
    /// Only the steps that were their spends' last at this sequence.
    pub last_steps_at: Option<i64>,
}

/// The sequence of a spend's next step, which is null after its last.
macro_rules! next_step {
    () => {
        "(SELECT later.sequence FROM entries AS later
          WHERE later.spend = entries.spend AND later.step = entries.step + 1)"
    };
}

macro_rules! is_last_step {
    () => {
        concat!(next_step!(), " IS NULL")
    };
}

/// Runs `$select`, which ends in a column, for the rows where that column is in `$values`.
macro_rules! where_in {
    ($store:expr, $select:expr, $values:expr) => {
        match &$store.0 {
            _ if $values.is_empty() => Ok(Vec::new()),
            Pools::Postgres(pool) => {
                sqlx::query_as(concat!($select, " = ANY($1)")).bind($values).fetch_all(pool).await
            }
            Pools::Sqlite { readers, .. } => {
                let mut query = QueryBuilder::<Sqlite>::new(concat!($select, " IN ("));
                query.push_values($values, |mut row, value| {
                    row.push_bind(value);
                });
                query.push(")").build_query_as().fetch_all(readers).await
            }
        }
        .map_err(unavailable)
    };
}

type HeadColumns = (i64, i64, Micros, i64, i64, i64, Vec<u8>);

impl Store {
    /// The heads of those workspaces that exist.
    pub(crate) async fn heads(
        &self,
        workspaces: &[WorkspaceId],
    ) -> Result<HashMap<WorkspaceId, Head>> {
        let ids: Vec<i64> = workspaces.iter().map(|workspace| workspace.0).collect();
        let rows: Vec<HeadColumns> = where_in!(
            self,
            "SELECT workspace, sequence, time, version, policy_version, allowance, hash FROM heads WHERE workspace",
            &ids
        )?;
        Ok(rows.into_iter().map(head).collect())
    }

    pub(crate) async fn head(&self, workspace: WorkspaceId) -> Result<Head> {
        Ok(self.heads(&[workspace]).await?.remove(&workspace).unwrap_or_default())
    }

    /// The heads of workspaces that may have a spend past its expiry, the longest waiting first.
    pub(crate) async fn due_heads(&self, now: Micros) -> Result<Vec<(WorkspaceId, Head)>> {
        let sql =
            "SELECT workspace, sequence, time, version, policy_version, allowance, hash FROM heads
                   WHERE due <= $1 ORDER BY due LIMIT $2";
        let rows = with_pool!(self, readers, |pool| sqlx::query_as(sql)
            .bind(now)
            .bind(DUE_WORKSPACES_MAX)
            .fetch_all(pool)
            .await);
        Ok(rows.map_err(unavailable)?.into_iter().map(head).collect())
    }

    pub(crate) async fn snapshot(&self, workspace: WorkspaceId) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT snapshot FROM snapshots WHERE workspace = $1";
        with_pool!(self, readers, |pool| sqlx::query_scalar(sql)
            .bind(workspace.0)
            .fetch_optional(pool)
            .await)
        .map_err(unavailable)
    }

    /// The steps that these spends have taken.
    pub(crate) async fn taken_steps(&self, spends: &[SpendId]) -> Result<Vec<(SpendId, i64)>> {
        let ids: Vec<&[u8]> = spends.iter().map(|spend| spend.0.as_slice()).collect();
        let rows: Vec<(Vec<u8>, i64)> =
            where_in!(self, "SELECT spend, step FROM entries WHERE spend", &ids)?;
        Ok(rows
            .into_iter()
            .filter_map(|(spend, step)| Some((SpendId(spend.try_into().ok()?), step)))
            .collect())
    }

    /// The spends that have these references, as they are now.
    pub(crate) async fn references(&self, keys: &[ReferenceKey]) -> Result<References> {
        let keys: Vec<&[u8]> = keys.iter().map(ReferenceKey::as_slice).collect();
        let rows: Vec<(Vec<u8>, Vec<u8>, i64)> = where_in!(
            self,
            concat!(
                "SELECT reference, spend, state FROM entries WHERE ",
                is_last_step!(),
                " AND reference"
            ),
            &keys
        )?;
        let mut references = References::default();
        for (key, spend, state) in rows {
            let state = i32::try_from(state).ok().and_then(|state| State::try_from(state).ok());
            if let (Ok(key), Ok(spend), Some(state)) = (key.try_into(), spend.try_into(), state) {
                references.set(key, &SpendId(spend).to_string(), state);
            }
        }
        Ok(references)
    }

    /// Every step of these spends, in order, under the workspace that each belongs to.
    pub(crate) async fn spends(
        &self,
        spends: &[SpendId],
    ) -> Result<HashMap<(WorkspaceId, SpendId), Vec<Row>>> {
        type Columns = (i64, i64, Vec<u8>, Vec<u8>, Vec<u8>, Option<Vec<u8>>);
        let ids: Vec<&[u8]> = spends.iter().map(|spend| spend.0.as_slice()).collect();
        let mut rows: Vec<Columns> = where_in!(
            self,
            "SELECT step, workspace, spend, entry, details, ticket FROM entries WHERE spend",
            &ids
        )?;
        rows.sort_by_key(|&(step, ..)| step);
        let mut found = HashMap::<_, Vec<Row>>::default();
        for (_, workspace, spend, entry, details, ticket) in rows {
            if let Ok(spend) = spend.try_into() {
                let row = Row {
                    entry: entry.into(),
                    details: details.into(),
                    ticket: ticket.unwrap_or_default().into(),
                };
                found.entry((WorkspaceId(workspace), SpendId(spend))).or_default().push(row);
            }
        }
        Ok(found)
    }

    /// The first page of the entries in a range, with their details.
    pub(crate) async fn entries(
        &self,
        workspace: WorkspaceId,
        range: RangeInclusive<i64>,
    ) -> Result<Vec<Placed>> {
        let sql = "SELECT sequence, entry, details FROM entries
                   WHERE workspace = $1 AND sequence BETWEEN $2 AND $3 ORDER BY sequence LIMIT $4";
        self.page(sql, [workspace.0, *range.start(), *range.end(), PAGE_ROWS_MAX]).await
    }

    /// The same without details, which totals do not need.
    pub(crate) async fn bare_entries(
        &self,
        workspace: WorkspaceId,
        range: RangeInclusive<i64>,
    ) -> Result<Vec<Placed>> {
        let sql = "SELECT sequence, entry, NULL FROM entries
                   WHERE workspace = $1 AND sequence BETWEEN $2 AND $3 ORDER BY sequence LIMIT $4";
        self.page(sql, [workspace.0, *range.start(), *range.end(), PAGE_ROWS_MAX]).await
    }

    pub(crate) async fn changes(&self, workspace: WorkspaceId, after: i64) -> Result<Vec<Placed>> {
        let sql = "SELECT sequence, entry, details FROM entries
                   WHERE workspace = $1 AND sequence > $2 AND step IS NULL ORDER BY sequence LIMIT $3";
        self.page(sql, [workspace.0, after, PAGE_ROWS_MAX]).await
    }

    /// The next changes of plan or credit.
    pub(crate) async fn allowances(
        &self,
        workspace: WorkspaceId,
        range: RangeInclusive<i64>,
    ) -> Result<Vec<Placed>> {
        let sql = "SELECT sequence, entry, NULL FROM entries
                   WHERE workspace = $1 AND sequence BETWEEN $2 AND $3 AND step IS NULL AND state = $4
                   ORDER BY sequence LIMIT $5";
        self.page(sql, [workspace.0, *range.start(), *range.end(), ALLOWANCE_STATE, PAGE_ROWS_MAX])
            .await
    }

    /// The first page of the entries that have these sequences, which are in the order to read them.
    pub(crate) async fn read(
        &self,
        workspace: WorkspaceId,
        sequences: &[i64],
        reading: Reading,
    ) -> Result<Vec<Placed>> {
        let (Some(&first), Some(&last)) = (sequences.first(), sequences.last()) else {
            return Ok(Vec::new());
        };
        let is_range = usize::try_from(first.abs_diff(last)) == Ok(sequences.len() - 1);
        let columns =
            if reading.bare { "sequence, entry, NULL" } else { "sequence, entry, details" };
        let was_last = |at| format!("AND COALESCE({} > {at}, TRUE)", next_step!());
        let condition = reading.last_steps_at.map(was_last).unwrap_or_default();
        let select = if is_range {
            let (low, high) = (first.min(last), first.max(last));
            format!(
                "SELECT {columns} FROM entries WHERE workspace = $1 AND sequence BETWEEN {low} AND {high} {condition}"
            )
        } else {
            self.among([columns, "entries", "sequence"], &listed(sequences), &condition)
        };
        let sql = format!("{select} ORDER BY sequence {}", if first > last { "DESC" } else { "" });
        self.page_of(AssertSqlSafe(sql), [workspace.0], false).await
    }

    pub(crate) async fn steps_of(
        &self,
        workspace: WorkspaceId,
        spend: SpendId,
    ) -> Result<Vec<i64>> {
        let sql = "SELECT workspace, sequence FROM entries WHERE spend = $1";
        let steps: sqlx::Result<Vec<(i64, i64)>> =
            with_pool!(self, readers, |pool| sqlx::query_as(sql)
                .bind(&spend.0[..])
                .fetch_all(pool)
                .await);
        Ok(steps
            .map_err(unavailable)?
            .into_iter()
            .filter(|(of, _)| *of == workspace.0)
            .map(|(_, sequence)| sequence)
            .collect())
    }

    /// For each of these steps, the one that was its spend's last at an earlier sequence, if any.
    pub(crate) async fn steps_as_of(
        &self,
        workspace: WorkspaceId,
        steps: &[i64],
        sequence: i64,
    ) -> Result<Vec<i64>> {
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        // `+ 0` keeps a planner from answering `max` by walking the index of sequences.
        let earlier = "(SELECT max(earlier.sequence + 0) FROM entries AS earlier
                        WHERE earlier.spend = entries.spend AND earlier.sequence <= $2)";
        let sql = self.among([earlier, "entries", "sequence"], &listed(steps), "");
        let found: sqlx::Result<Vec<Option<i64>>> = with_pool!(self, readers, |pool| {
            let query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false);
            query.bind(workspace.0).bind(sequence).fetch_all(pool).await
        });
        Ok(found.map_err(unavailable)?.into_iter().flatten().collect())
    }

    /// The last steps of spends that can still lapse, by expiry and without details.
    pub(crate) async fn open_steps(
        &self,
        workspace: WorkspaceId,
        after: (Micros, i64),
        due_by: Micros,
        limit: i64,
    ) -> Result<Vec<Placed>> {
        let sql = concat!(
            "SELECT sequence, entry, NULL FROM entries
             WHERE workspace = $1 AND due >= (SELECT due FROM heads WHERE workspace = $1)
               AND due >= $2 AND (due > $2 OR sequence > $3) AND due <= $4 AND ",
            is_last_step!(),
            " ORDER BY due, sequence LIMIT $5",
        );
        self.page(sql, [workspace.0, after.0, after.1, due_by, limit]).await
    }

    /// The last steps of spends that wait for an executor, without details.
    pub(crate) async fn payable_steps(
        &self,
        workspace: WorkspaceId,
        range: RangeInclusive<i64>,
        approved_only: bool,
    ) -> Result<Vec<Placed>> {
        // Literals, so that the planner can pick the index of approvals.
        let sql = format!(
            "SELECT sequence, entry, NULL FROM entries
             WHERE workspace = $1 AND sequence BETWEEN $2 AND $3 AND state = {} AND step > {}
               AND due IS NOT NULL AND {} ORDER BY sequence LIMIT $4",
            i32::from(State::Authorized),
            i32::from(approved_only),
            is_last_step!()
        );
        self.page(AssertSqlSafe(sql), [workspace.0, *range.start(), *range.end(), PAGE_ROWS_MAX])
            .await
    }

    pub(crate) async fn redeemed_by(
        &self,
        workspace: WorkspaceId,
        attempt_digest: &[u8],
    ) -> Result<Option<SpendId>> {
        let sql = "SELECT spend FROM entries WHERE workspace = $1 AND attempt = $2 ORDER BY sequence LIMIT 1";
        let found: sqlx::Result<Option<Vec<u8>>> =
            with_pool!(self, readers, |pool| sqlx::query_scalar(sql)
                .bind(workspace.0)
                .bind(attempt_digest)
                .fetch_optional(pool)
                .await);
        Ok(found.map_err(unavailable)?.and_then(|spend| spend.try_into().ok()).map(SpendId))
    }

    /// The steps that follow a pending one, without details, each under the pending one's sequence.
    pub(crate) async fn votes(&self, workspace: WorkspaceId, after: i64) -> Result<Vec<Placed>> {
        let sql = format!(
            "SELECT cards.sequence, later.entry, NULL FROM entries AS cards
             JOIN entries AS later ON later.spend = cards.spend AND later.step = cards.step + 1
             WHERE cards.workspace = $1 AND cards.sequence > $2 AND cards.state = {}
             ORDER BY cards.sequence LIMIT $3",
            i32::from(State::Pending)
        );
        self.page(AssertSqlSafe(sql), [workspace.0, after, PAGE_ROWS_MAX]).await
    }

    /// The first sequence whose time is `time` or later, or `last + 1`. Time never goes backwards,
    /// so a binary search finds it with no index.
    pub(crate) async fn first_at(
        &self,
        workspace: WorkspaceId,
        time: Micros,
        last: i64,
    ) -> Result<i64> {
        let sql = "SELECT time FROM entries WHERE workspace = $1 AND sequence >= $2 ORDER BY sequence LIMIT 1";
        let (mut low, mut high) = (1, last + 1);
        while low < high {
            let middle = low.midpoint(high);
            let found: sqlx::Result<Micros> =
                with_pool!(self, readers, |pool| sqlx::query_scalar(sql)
                    .bind(workspace.0)
                    .bind(middle)
                    .fetch_one(pool)
                    .await);
            (low, high) =
                if found.map_err(unavailable)? < time { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low)
    }

    async fn page<const N: usize>(
        &self,
        sql: impl SqlSafeStr,
        arguments: [i64; N],
    ) -> Result<Vec<Placed>> {
        self.page_of(sql, arguments, true).await
    }

    async fn page_of<const N: usize>(
        &self,
        sql: impl SqlSafeStr,
        arguments: [i64; N],
        is_kept: bool,
    ) -> Result<Vec<Placed>> {
        let (sql, mut page, mut bytes): (SqlStr, _, _) = (sql.into_sql_str(), Vec::new(), 0);
        with_pool!(self, readers, |pool| {
            let query =
                sqlx::query_as::<_, (i64, Vec<u8>, Option<Vec<u8>>)>(sql).persistent(is_kept);
            let mut rows = arguments
                .into_iter()
                .fold(query, |query, argument| query.bind(argument))
                .fetch(pool);
            while bytes < PAGE_BYTES_MAX
                && let Some((sequence, entry, details)) =
                    rows.try_next().await.map_err(unavailable)?
            {
                let row = Row {
                    entry: entry.into(),
                    details: details.unwrap_or_default().into(),
                    ..Row::default()
                };
                bytes += row.entry.len() + row.details.len();
                page.push((sequence, row));
            }
        });
        Ok(page)
    }
}

fn head(
    (workspace, sequence, time, version, policy_version, allowance, hash): HeadColumns,
) -> (WorkspaceId, Head) {
    (WorkspaceId(workspace), Head { sequence, time, version, policy_version, allowance, hash })
}
