//! Records the lapse of spends that no one touches, so that their holds are released.
//!
//! Any number of replicas may sweep at once: each step is taken once.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use outlay_api::{
    Result, WorkspaceId,
    internal::{ListDueRequest, ScanOpenRequest},
    time::Micros,
    v1::Details,
};
use outlay_rules::{
    entry,
    spend::{self, Stored},
};

use crate::{Author, propose::Written, workspace::Workspace};

const EXPIRY_PERIOD: Duration = Duration::from_millis(500);
/// A change waits this long for its withdrawals. The rest follow, and are refused at use meanwhile.
const WITHDRAWAL_WAIT: Duration = Duration::from_secs(2);

pub async fn expiries(author: Arc<Author>) {
    loop {
        tokio::time::sleep(EXPIRY_PERIOD).await;
        // A failure has been logged where it happened, and the next pass tries again.
        let Ok(due) = author.parts.ledger.call(WorkspaceId::NONE, &ListDueRequest {}).await else {
            continue;
        };
        for workspace in due.workspaces {
            let (author, workspace) =
                (Arc::clone(&author), author.workspace(WorkspaceId(workspace)));
            tokio::spawn(async move {
                let _sweeping = workspace.sweeping.try_lock().ok()?;
                author.sweep(&workspace, author.parts.clock.now()).await.ok()
            });
        }
    }
}

impl Author {
    /// Withdraws the open spends that some changes, just committed, have made void.
    pub async fn withdraw_after(self: &Arc<Self>, workspace: &Arc<Workspace>, changes: &[Written]) {
        if changes.iter().any(|change| entry::may_withdraw(&change.entry)) {
            let (author, workspace) = (Arc::clone(self), Arc::clone(workspace));
            let sweeping = tokio::spawn(async move {
                let _sweeping = workspace.sweeping.lock().await;
                author.sweep(&workspace, Micros::MAX).await
            });
            drop(tokio::time::timeout(WITHDRAWAL_WAIT, sweeping).await);
        }
    }

    /// Looks at every open spend that expires by `due_by`.
    async fn sweep(&self, workspace: &Workspace, due_by: Micros) -> Result<()> {
        let mut page = ScanOpenRequest { due_by, after_due: 0, after_sequence: 0 };
        loop {
            let rows = self.parts.ledger.call(workspace.id, &page).await?.rows;
            if rows.is_empty() {
                return Ok(());
            }
            self.refresh(workspace).await?;
            let mut lapsed = Vec::new();
            for row in rows {
                let entry = entry::decode(&row.entry)?;
                page.after_sequence = entry.sequence;
                let stored = Stored::after(None, entry, Details::default())?;
                page.after_due = stored.due().unwrap_or(Micros::MAX);
                if spend::lapse(&workspace.config.read(), &stored, self.parts.clock.now())?
                    .is_some()
                {
                    lapsed.push(stored);
                }
            }
            join_all(lapsed.iter().map(|stored| self.current(workspace, stored.id()))).await;
        }
    }
}
