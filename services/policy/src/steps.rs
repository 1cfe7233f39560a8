//! Each step of a spend after its request.

use std::sync::Arc;

use futures_util::future::join;
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{ReadSpendRequest, Row, Rows, VoteRequest},
    time::Micros,
    v1::{
        CancelSpendRequest, FailSpendRequest, GetSpendRequest, ReconcileSpendRequest,
        RedeemSpendRequest, RefundSpendRequest, SettleSpendRequest, Spend,
    },
};
use outlay_rules::{
    Caller, Config, Moment, Proposal,
    spend::{self, Next, Question, Stored},
};
use outlay_runtime::{Context, Router};

use crate::{
    Author,
    propose::{Attempts, Proposed, Written},
    workspace::{Workspace, admit},
};

enum Move {
    Lapse(Proposal),
    Command(Proposal),
    Resolve(Box<Question>),
}

/// Serves a method with a rule that takes the spend `request.id` one step on.
macro_rules! step {
    ($request:ty, $rule:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &Caller, &Stored, &$request, Moment) -> Next = $rule;
            author
                .step(&call, &request.id, |config, caller, stored, moment| {
                    rule(config, caller, stored, &request, moment)
                })
                .await
        }
    };
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(step!(GetSpendRequest, |_, _, _, _, _| Ok(None)))
        .on(step!(CancelSpendRequest, spend::cancel))
        .on(step!(VoteRequest, spend::vote))
        .on(step!(RedeemSpendRequest, spend::redeem))
        .on(step!(SettleSpendRequest, spend::settle))
        .on(step!(FailSpendRequest, spend::fail))
        .on(step!(RefundSpendRequest, spend::refund))
        .on(step!(ReconcileSpendRequest, spend::reconcile))
}

impl Author {
    /// Runs a caller's command on a spend that they may see.
    pub async fn step(
        self: &Arc<Self>,
        call: &Context,
        id: &str,
        command: impl Fn(&Config, &Caller, &Stored, Moment) -> Next,
    ) -> Result<Spend> {
        let workspace = self.workspace(call.workspace);
        let find = |config: &Config, stored: Result<Option<Stored>>, now| {
            let caller = admit(config, call, now)?;
            let stored = stored?.filter(|stored| stored.is_visible_to(config, &caller));
            Ok((stored.ok_or_else(|| no_such_spend(id))?, caller))
        };
        let (stored, changes) = self.advance(&workspace, id, find, command).await?;
        self.withdraw_after(&workspace, &changes).await;
        Ok(self.answer(&workspace, stored))
    }

    /// A spend as it is now, for Outlay's own use.
    pub async fn current(&self, workspace: &Workspace, id: &str) -> Result<Stored> {
        let find = |_: &Config, stored: Result<Option<Stored>>, _| {
            Ok((stored?.ok_or_else(|| no_such_spend(id))?, ()))
        };
        Ok(self.advance(workspace, id, find, |_, (), _, _| Ok(None)).await?.0)
    }

    /// Every step of a spend that exists, as it is stored.
    pub async fn steps(&self, workspace: WorkspaceId, id: &str) -> Result<Rows> {
        let steps =
            self.parts.ledger.call(workspace, &ReadSpendRequest { id: id.trim().into() }).await?;
        if steps.rows.is_empty() { Err(no_such_spend(id)) } else { Ok(steps) }
    }

    pub fn read_spend(&self, workspace: &Workspace, rows: &[Row]) -> Result<Option<Stored>> {
        Stored::read(rows, |terms, ticket| {
            self.parts.keys.honours_ticket(workspace.id, terms, ticket)
        })
    }

    pub fn answer(&self, workspace: &Workspace, stored: Stored) -> Spend {
        stored.into_answer(&workspace.config.read(), &self.parts.links, workspace.id)
    }

    /// Reads a spend, records its lapse if it has lapsed, and then runs `command` on it. Of racing
    /// steps one wins; the others start again and meet the winner's state. Returns the spend, and
    /// the changes that were committed with its step.
    async fn advance<C>(
        &self,
        workspace: &Workspace,
        id: &str,
        find: impl Fn(&Config, Result<Option<Stored>>, Micros) -> Result<(Stored, C)>,
        command: impl Fn(&Config, &C, &Stored, Moment) -> Next,
    ) -> Result<(Stored, Vec<Written>)> {
        let mut attempts = Attempts::new(&self.parts.clock);
        let read = ReadSpendRequest { id: id.trim().into() };
        loop {
            attempts.begin().await?;
            let (refreshed, rows) =
                join(self.refresh(workspace), self.parts.ledger.call(workspace.id, &read)).await;
            refreshed?;
            let (stored, next) = {
                let (config, moment) = (workspace.config.read(), attempts.moment());
                let stored = rows.and_then(|rows| self.read_spend(workspace, &rows.rows));
                let (stored, caller) = find(&config, stored, moment.now)?;
                let next = match spend::lapse(&config, &stored, moment.now)? {
                    Some(proposal) => Move::Lapse(proposal),
                    None => match command(&config, &caller, &stored, moment) {
                        Ok(Some(proposal)) => Move::Command(proposal),
                        Ok(None) => return Ok((stored, Vec::new())),
                        // A command asks for this last, so only a caller who may act reaches a resolver.
                        Err(refusal) if refusal.reason() == Reason::PreviewUnavailable => {
                            Move::Resolve(
                                Question::for_step(&config, &stored).ok_or(refusal)?.into(),
                            )
                        }
                        Err(refusal) => return Err(refusal),
                    },
                };
                (stored, next)
            };
            let (proposal, is_the_command) = match next {
                Move::Lapse(proposal) => (proposal, false),
                Move::Command(proposal) => (proposal, true),
                Move::Resolve(question) => {
                    attempts.resolved =
                        Some(self.resolve(workspace.id, *question).await.map_err(unconfirmed)?);
                    continue;
                }
            };
            match self.propose(workspace, proposal, &mut attempts).await? {
                Proposed::Refused(refusal) => return Err(refusal),
                Proposed::Confirmed(mut confirmed) if is_the_command => {
                    let step = confirmed.entries.remove(0);
                    return Ok((
                        Stored::after(Some(stored), step.entry, step.details)?,
                        confirmed.entries,
                    ));
                }
                _ => {}
            }
        }
    }
}

fn unconfirmed(cause: String) -> Refusal {
    let message = format!(
        "{cause} So the preview counts as changed since it was asked. Try again when it answers."
    );
    Refusal::new(Reason::PreviewChanged, message)
}

fn no_such_spend(id: &str) -> Refusal {
    Refusal::new(
        Reason::NotFound,
        format!("There is no spend {} that you may see. Check the id.", id.trim()),
    )
}
