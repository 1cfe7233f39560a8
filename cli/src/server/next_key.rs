//! `outlay next-root-key`: a new root key for the same deployment, so that its first workspace stays the same.

use anyhow::{Context, Result};
use outlay_keys::RootKey;
use serde_json::json;

use super::DataFolder;
use crate::output::Output;

#[derive(clap::Args)]
pub struct NextRootKey {
    #[command(flatten)]
    data: DataFolder,
    /// The present key is lost, so ask the database which deployment this is
    #[arg(long)]
    lost: bool,
    /// With --lost, ask this PostgreSQL database, not the data folder's
    #[arg(long, env = "OUTLAY_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl NextRootKey {
    pub async fn run(self, output: Output) -> Result<()> {
        let key = if self.lost {
            self.replacement().await?
        } else {
            self.data.known_root_key()?.successor()
        };
        let key = key.expose_hex();
        Ok(output.either(&json!({ "rootKey": key }), &[key])?)
    }

    async fn replacement(&self) -> Result<RootKey> {
        let store = self.data.existing_store(self.database_url.as_deref()).await?;
        let store =
            store.context("the data folder has no database; pass --data or --database-url")?;
        let deployment = store.deployment().await?;
        store.close().await;
        deployment
            .map(RootKey::generate_for)
            .context("no server has used this database, so any key will do")
    }
}
