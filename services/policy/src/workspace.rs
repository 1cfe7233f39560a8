//! A replica's copy of a workspace's configuration, and how it is kept current.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{ReadChangesRequest, ReadVersionRequest},
    time::Micros,
};
use outlay_rules::{Caller, Config, entry};
use outlay_runtime::Context;
use parking_lot::RwLock;
use tokio::sync::Mutex;

use crate::{Author, floods::Floods, witness::Witness};

pub struct Workspace {
    pub id: WorkspaceId,
    /// It may be behind. The ledger refuses an entry decided on a part that has since changed, and
    /// an answer that writes nothing refreshes it first.
    pub config: RwLock<Config>,
    /// Taken by edits that have lost a race, so that they go one by one.
    pub editing: Mutex<()>,
    pub sweeping: Mutex<()>,
    pub freezing: Mutex<()>,
    loading: Mutex<()>,
    pub floods: Floods,
    pub witness: Witness,
}

impl Author {
    pub fn workspace(&self, id: WorkspaceId) -> Arc<Workspace> {
        self.workspaces.get_with(id, || {
            let (editing, sweeping, freezing, loading, floods, witness) = Default::default();
            Arc::new(Workspace {
                id,
                config: RwLock::default(),
                editing,
                sweeping,
                freezing,
                loading,
                floods,
                witness,
            })
        })
    }

    /// Afterwards the configuration has every change that was committed before this call.
    pub async fn refresh(&self, workspace: &Workspace) -> Result<()> {
        let known = workspace.config.read().version;
        let version = self.parts.ledger.call(workspace.id, &ReadVersionRequest {}).await?.version;
        if version < known {
            tracing::error!(workspace = %workspace.id, "the ledger has lost changes that it once had");
            let _loading = workspace.loading.lock().await;
            *workspace.config.write() = Config::default();
        }
        self.catch_up(workspace, version).await
    }

    pub async fn catch_up(&self, workspace: &Workspace, version: i64) -> Result<()> {
        let behind = || Some(workspace.config.read().version).filter(|&known| known < version);
        if behind().is_none() {
            return Ok(());
        }
        let _loading = workspace.loading.lock().await;
        while let Some(after) = behind() {
            let changes = self
                .parts
                .ledger
                .call(workspace.id, &ReadChangesRequest { after: after - 1 })
                .await?;
            let mut config = workspace.config.write();
            let mut rows = changes.rows.iter();
            // The last change that was applied is read again, to see that the ledger still has it.
            let applied = if after > 0 { rows.next() } else { None };
            if let Some(last) = applied.map(|row| entry::decode(&row.entry)).transpose()?
                && (last.sequence != after || last.previous_hash != config.lineage)
            {
                *config = Config::default();
                continue;
            } else if rows.len() == 0 {
                return Err(Refusal::internal(format!(
                    "change {version} of {} is missing",
                    workspace.id
                )));
            }
            for row in rows {
                let (entry, details) = entry::open(row)?;
                config.apply(&entry, details)?;
            }
        }
        Ok(())
    }

    /// Refuses unless the configuration in force admits the caller.
    pub async fn admit(&self, call: &Context) -> Result<()> {
        self.read(call, |_, _| Ok(())).await
    }

    /// Answers from the configuration in force, if it admits the caller.
    pub async fn read<T>(
        &self,
        call: &Context,
        answer: impl FnOnce(&Config, Caller) -> Result<T>,
    ) -> Result<T> {
        let workspace = self.workspace(call.workspace);
        self.refresh(&workspace).await?;
        let config = workspace.config.read();
        answer(&config, admit(&config, call, self.parts.clock.now())?)
    }
}

pub fn admit(config: &Config, call: &Context, now: Micros) -> Result<Caller> {
    let credential =
        call.credential.as_ref().ok_or_else(|| Refusal::internal("a call has no credential"))?;
    Caller::admit(config, credential, &call.method, now)
}
