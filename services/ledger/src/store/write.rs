//! The writes beside appends. Losing one loses nothing.

use outlay_api::{Result, WorkspaceId, time::Micros};

use super::{Head, Store, unavailable, with_pool};

impl Store {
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
