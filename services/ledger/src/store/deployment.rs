//! Keeping a server with another deployment's root key out of a database. It would refuse every
//! credential, and issue others that the right key then refuses.

use anyhow::{Result, ensure};
use outlay_keys::RootKey;

use super::{Store, with_pool};

impl Store {
    /// Makes the database this deployment's, and fails if it is another's.
    pub async fn claim(&self, root: &RootKey) -> Result<()> {
        // A database that is read-only for now must still open.
        if self.deployment().await?.is_none() {
            let sql = "INSERT INTO deployment VALUES (1, $1) ON CONFLICT DO NOTHING";
            with_pool!(self, writer, |pool| {
                sqlx::query(sql).bind(root.deployment()).execute(pool).await.map(drop)
            })?;
        }
        self.check_claim(root).await
    }

    pub async fn check_claim(&self, root: &RootKey) -> Result<()> {
        ensure!(
            self.deployment().await?.is_none_or(|name| name == root.deployment()),
            "this database was used with another root key. Give that key or, if it is lost, \
             one from `outlay next-root-key --lost`"
        );
        Ok(())
    }

    /// `None` until a server has started on it.
    pub async fn deployment(&self) -> Result<Option<i64>> {
        let sql = "SELECT name FROM deployment";
        Ok(with_pool!(self, readers, |pool| sqlx::query_scalar(sql).fetch_optional(pool).await)?)
    }
}
