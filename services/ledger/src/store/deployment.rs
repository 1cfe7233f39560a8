//! Keeping a server with another deployment's root key out of a database. It would refuse every
//! credential, and issue others that the right key then refuses.

use anyhow::{Result, ensure};
use outlay_keys::Keys;

use super::{Store, with_pool};

impl Store {
    /// Makes the database this deployment's, and fails if it is another's.
    pub async fn claim(&self, keys: &Keys) -> Result<()> {
        // A database that is read-only for now must still open.
        if self.first_workspace().await?.is_none() {
            let sql = "INSERT INTO deployment VALUES (1, $1) ON CONFLICT DO NOTHING";
            with_pool!(self, writer, |pool| {
                sqlx::query(sql).bind(keys.first_workspace().0).execute(pool).await.map(drop)
            })?;
        }
        self.check_claim(keys).await
    }

    pub async fn check_claim(&self, keys: &Keys) -> Result<()> {
        ensure!(
            self.first_workspace().await?.is_none_or(|id| id == keys.first_workspace().0),
            "this database was used with another root key. Give that key or, if it is lost, run \
             `DELETE FROM deployment` in the database; every credential must then be replaced"
        );
        Ok(())
    }

    async fn first_workspace(&self) -> sqlx::Result<Option<i64>> {
        let sql = "SELECT first_workspace FROM deployment";
        with_pool!(self, readers, |pool| sqlx::query_scalar(sql).fetch_optional(pool).await)
    }
}
