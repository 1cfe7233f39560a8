//! Committing a change of configuration: run its rule, and run it again if another change came first.

use std::sync::Arc;

use outlay_api::{Result, WorkspaceId, time::Micros};
use outlay_keys::Holder;
use outlay_rules::{
    Caller, Config, Proposal,
    admin::{Edit, members},
};
use outlay_runtime::Context;

use crate::{
    Author,
    propose::{Attempts, Commit, Proposed},
    workspace::admit,
};

/// Serves a method with one rule, which is handed the configuration, the caller and the request.
macro_rules! edit {
    ($request:ty, $rule:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &Caller, &$request) -> Result<outlay_rules::admin::Edit<_>> =
                $rule;
            author.edit(&call, |config, caller, _| rule(config, caller, &request)).await
        }
    };
}

pub(crate) use edit;

impl Author {
    /// Commits what `rule` makes of the configuration in force, if that admits the caller.
    pub async fn edit<T>(
        self: &Arc<Self>,
        call: &Context,
        rule: impl Fn(&Config, &Caller, Micros) -> Result<Edit<T>>,
    ) -> Result<T> {
        let admitted = |config: &Config, now| rule(config, &admit(config, call, now)?, now);
        Ok(self.commit(call.workspace, admitted).await?.0)
    }

    /// The same with no caller to admit. Returns the answer, and the commit if it wrote anything.
    pub async fn commit<T>(
        self: &Arc<Self>,
        workspace: WorkspaceId,
        rule: impl Fn(&Config, Micros) -> Result<Edit<T>>,
    ) -> Result<(T, Option<Commit>)> {
        let workspace = self.workspace(workspace);
        let mut attempts = Attempts::new(&self.parts.clock);
        let mut turn = None;
        loop {
            attempts.begin().await?;
            self.refresh(&workspace).await?;
            let (proposal, answer) = {
                let (config, now) = (workspace.config.read(), attempts.now());
                let Edit { drafts, answer } = rule(&config, now)?;
                (Proposal::new(drafts, config.version, now), answer)
            };
            if proposal.drafts.is_empty() {
                return Ok((answer, None));
            }
            match self.propose(&workspace, proposal, &mut attempts).await? {
                Proposed::Confirmed(confirmed) => {
                    drop(turn);
                    self.withdraw_after(&workspace, &confirmed.entries).await;
                    return Ok((answer, Some(confirmed.commit)));
                }
                Proposed::Refused(refusal) => return Err(refusal),
                Proposed::Stale | Proposed::Taken => {}
            }
            if turn.is_none() {
                turn = Some(workspace.editing.lock().await);
            }
        }
    }

    pub fn issue(&self, holder: Holder, workspace: WorkspaceId) -> (members::Invitation, String) {
        let key = self.parts.keys.issue(holder, workspace);
        (members::Invitation { member_id: random_id("mem"), digest: key.digest }, key.text)
    }
}

pub fn random_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", rand::random::<u64>())
}
