//! The notifier's queue and log.

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::Outbox,
    time::{self, Micros},
    v1::Delivery,
};
use prost::Message;
use sqlx::QueryBuilder;

use super::{Store, powers_of_two, unavailable, with_pool};

impl Store {
    pub(crate) async fn busy_outboxes(&self, now: Micros) -> Result<Vec<Outbox>> {
        let sql = "SELECT * FROM (
                     SELECT workspace, reached, (SELECT sequence FROM heads WHERE heads.workspace = outboxes.workspace) AS head
                     FROM outboxes) AS followed
                   WHERE reached < head
                      OR (SELECT min(due) FROM deliveries WHERE deliveries.workspace = followed.workspace AND due IS NOT NULL) <= $1";
        let rows =
            with_pool!(self, readers, |pool| sqlx::query_as(sql).bind(now).fetch_all(pool).await);
        Ok(rows
            .map_err(unavailable)?
            .into_iter()
            .map(|(workspace, reached, head)| Outbox { workspace, reached, head })
            .collect())
    }

    pub(crate) async fn save_deliveries(
        &self,
        workspace: WorkspaceId,
        deliveries: &[Delivery],
        replace: bool,
    ) -> Result<()> {
        for deliveries in powers_of_two(deliveries) {
            with_pool!(self, writer, |pool| {
                let mut query = QueryBuilder::new(
                    "INSERT INTO deliveries (workspace, webhook, id, due, delivery) ",
                );
                query.push_values(deliveries, |mut values, delivery| {
                    values
                        .push_bind(workspace.0)
                        .push_bind(delivery.webhook_id.as_bytes())
                        .push_bind(delivery.id.as_bytes());
                    values
                        .push_bind(delivery.next_attempt_time.map(time::micros))
                        .push_bind(delivery.encode_to_vec());
                });
                query.push(" ON CONFLICT (workspace, webhook, id) DO ");
                query.push(if replace {
                    "UPDATE SET due = excluded.due, delivery = excluded.delivery"
                } else {
                    "NOTHING"
                });
                query.build().execute(pool).await.map(drop)
            })
            .map_err(unavailable)?;
        }
        Ok(())
    }

    pub(crate) async fn advance_outbox(&self, workspace: WorkspaceId, reached: i64) -> Result<()> {
        let sql = "UPDATE outboxes SET reached = $2 WHERE workspace = $1 AND reached < $2";
        with_pool!(self, writer, |pool| sqlx::query(sql)
            .bind(workspace.0)
            .bind(reached)
            .execute(pool)
            .await
            .map(drop))
        .map_err(unavailable)
    }

    /// Puts off, until `lease_end`, the deliveries that it returns.
    pub(crate) async fn claim_deliveries(
        &self,
        workspace: WorkspaceId,
        webhook: &str,
        (now, lease_end): (Micros, Micros),
        limit: i64,
    ) -> Result<Vec<Delivery>> {
        let sql = "UPDATE deliveries SET due = $4 WHERE workspace = $1 AND webhook = $2 AND due + 0 <= $3 AND id IN (
                     SELECT id FROM deliveries WHERE workspace = $1 AND webhook = $2 AND due <= $3 ORDER BY due, id LIMIT $5)
                   RETURNING delivery";
        decode(with_pool!(self, writer, |pool| {
            let query = sqlx::query_scalar(sql).bind(workspace.0).bind(webhook.as_bytes());
            query.bind(now).bind(lease_end).bind(limit).fetch_all(pool).await
        }))
    }

    /// From `from_id` down.
    pub(crate) async fn deliveries(
        &self,
        workspace: WorkspaceId,
        webhook: &str,
        from_id: &str,
        limit: i64,
    ) -> Result<Vec<Delivery>> {
        let sql = "SELECT delivery FROM deliveries WHERE workspace = $1 AND webhook = $2 AND id <= $3 ORDER BY id DESC LIMIT $4";
        decode(with_pool!(self, readers, |pool| {
            let query = sqlx::query_scalar(sql).bind(workspace.0).bind(webhook.as_bytes());
            query.bind(from_id.as_bytes()).bind(limit).fetch_all(pool).await
        }))
    }

    /// Removes some of the finished deliveries before an id.
    pub(crate) async fn prune_deliveries(
        &self,
        workspace: WorkspaceId,
        webhook: &str,
        before_id: &str,
    ) -> Result<()> {
        let sql = "DELETE FROM deliveries WHERE workspace = $1 AND webhook = $2 AND id IN (
                     SELECT id FROM deliveries WHERE workspace = $1 AND webhook = $2 AND id < $3 AND due IS NULL LIMIT 1000)";
        with_pool!(self, writer, |pool| {
            let query = sqlx::query(sql).bind(workspace.0).bind(webhook.as_bytes());
            query.bind(before_id.as_bytes()).execute(pool).await.map(drop)
        })
        .map_err(unavailable)
    }
}

fn decode(rows: sqlx::Result<Vec<Vec<u8>>>) -> Result<Vec<Delivery>> {
    rows.map_err(unavailable)?
        .iter()
        .map(|row| Delivery::decode(&**row).map_err(Refusal::internal))
        .collect()
}
