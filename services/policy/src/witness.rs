//! Noticing a database that has gone back in time, as after a restore or an asynchronous failover.
//!
//! Each append says how late an entry is known to have been committed. If the ledger ends before
//! that, the workspace is frozen until an owner acts.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use outlay_api::{
    Result, WorkspaceId,
    internal::{AppendRequest, append_response::Outcome},
    time::Micros,
};
use outlay_rules::admin::workspaces;
use outlay_runtime::metrics;
use parking_lot::Mutex;

use crate::{Author, workspace::Workspace};

const SAVE_PERIOD: Duration = Duration::from_millis(500);
/// So that saving is a small part of Redis's work, however many workspaces are busy.
const SAVES_MAX: usize = 200;

#[derive(Default)]
pub struct Witness {
    time: AtomicI64,
    is_loaded: AtomicBool,
    is_unsaved: AtomicBool,
}

/// The workspaces whose witness has not been saved, the longest waiting first.
pub type Unsaved = Mutex<VecDeque<WorkspaceId>>;

pub async fn save(author: Arc<Author>) {
    loop {
        tokio::time::sleep(SAVE_PERIOD).await;
        let due: Vec<_> = (0..SAVES_MAX)
            .map_while(|_| author.unsaved.lock().pop_front())
            .filter_map(|id| author.workspaces.get(&id))
            .collect();
        // One that is lost is only older than it could be.
        join_all(due.iter().map(|workspace| {
            workspace.witness.is_unsaved.store(false, Relaxed);
            author.parts.counters.witness(workspace.id, workspace.witness.time.load(Relaxed))
        }))
        .await;
    }
}

impl Author {
    pub async fn witnessed(&self, Workspace { id, witness, .. }: &Workspace) -> Micros {
        // A block must get through while Redis is down.
        if !witness.is_loaded.load(Relaxed)
            && let Ok(saved) = Box::pin(self.parts.counters.witnessed(*id)).await
        {
            witness.time.fetch_max(saved, Relaxed);
            witness.is_loaded.store(true, Relaxed);
        }
        witness.time.load(Relaxed)
    }

    pub fn witness(&self, Workspace { id, witness, .. }: &Workspace, time: Micros) {
        witness.time.fetch_max(time, Relaxed);
        if *id != WorkspaceId::NONE && !witness.is_unsaved.swap(true, Relaxed) {
            self.unsaved.lock().push_back(*id);
        }
    }

    /// The freeze is later than all that was lost, so the ledger stops reporting the loss.
    pub async fn freeze_after_loss(&self, workspace: &Workspace) -> Result<()> {
        let Ok(_alone) = workspace.freezing.try_lock() else { return Ok(()) };
        self.refresh(workspace).await?;
        let (draft, version) = {
            let config = workspace.config.read();
            (
                workspaces::freeze_after_loss(&config)
                    .seal([0; 16], |_| Vec::new(), |_| Vec::new())
                    .0,
                config.version,
            )
        };
        let (valid_from, valid_until) = (workspace.witness.time.load(Relaxed), Micros::MAX);
        let freeze = AppendRequest {
            drafts: vec![draft],
            version,
            valid_from,
            valid_until,
            records_loss: true,
            ..Default::default()
        };
        if self.parts.ledger.call(workspace.id, &freeze).await?.outcome() == Outcome::Confirmed {
            tracing::error!(workspace = %workspace.id, "the database lost committed entries, so the workspace is frozen");
            metrics::REWINDS.inc();
        }
        Ok(())
    }
}
