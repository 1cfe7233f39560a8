//! The request, and each later step of a spend.

use std::sync::Arc;

use futures_util::future::join;
use outlay_api::{
    Reason, Refusal, Result, SpendId,
    internal::{ReadSpendRequest, VoteRequest},
    time::Micros,
    v1::{
        CancelSpendRequest, FailSpendRequest, GetSpendRequest, RedeemSpendRequest,
        RequestSpendRequest, SettleSpendRequest, Spend,
    },
};
use outlay_rules::{
    Caller, Config, Draft,
    spend::{self, Denial, Next, Request, Stored},
};
use outlay_runtime::{Context, Router};

use crate::{
    Author,
    propose::{Attempts, Proposed},
    workspace::{Workspace, admit},
};

/// Serves a method with a rule that takes the spend `request.id` one step on.
macro_rules! step {
    ($request:ty, $rule:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &Caller, &Stored, &$request, Micros) -> Next = $rule;
            author
                .step(&call, &request.id, |config, caller, stored, now| {
                    rule(config, caller, stored, &request, now)
                })
                .await
        }
    };
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(request)
        .on(step!(GetSpendRequest, |_, _, _, _, _| Ok(None)))
        .on(step!(CancelSpendRequest, |config, caller, stored, _, now| spend::cancel(
            config, caller, stored, now
        )))
        .on(step!(VoteRequest, spend::vote))
        .on(step!(RedeemSpendRequest, spend::redeem))
        .on(step!(SettleSpendRequest, spend::settle))
        .on(step!(FailSpendRequest, spend::fail))
}

/// The path that must be fast. It decides on the configuration at hand and reads nothing first: the
/// ledger says if that was stale, or if the idempotency key was used.
async fn request(
    author: Arc<Author>,
    call: Context,
    request: RequestSpendRequest,
) -> Result<Spend> {
    let workspace = author.workspace(call.workspace);
    let request = Request::read(&request);
    let mut attempts = Attempts::new(&author.parts.clock);
    let mut is_fresh = false;
    loop {
        attempts.begin().await?;
        let admitted = {
            let (config, now) = (workspace.config.read(), attempts.now());
            admit(&config, &call, now).and_then(|caller| {
                let (request, agent) =
                    (request.as_ref().map_err(Refusal::clone)?, caller.actor().agent);
                let id = request.spend_id(workspace.id, &agent);
                Ok((request, id, spend::decide(&config, &agent, id, request, now)))
            })
        };
        match admitted {
            // A refusal writes nothing, so nothing else would show that it rests on an old version.
            Err(_) | Ok((.., Err(_))) if !is_fresh => {}
            Err(refusal) => return Err(refusal),
            // A retry gets its old answer, even if the request would now be refused.
            Ok((request, id, Err(refusal))) => {
                return author.replay(&call, id, request).await?.ok_or(refusal);
            }
            Ok((request, id, Ok(proposal))) => {
                if request.dry_run
                    && let Some(spend) = author.replay(&call, id, request).await?
                {
                    return Ok(Spend { dry_run: true, ..spend });
                }
                match author.propose(&workspace, proposal, &mut attempts).await? {
                    Proposed::Confirmed(confirmed) => {
                        let spend = author.answer(&workspace, after(None, confirmed.drafts)?);
                        return Ok(if request.dry_run { rehearsed(spend) } else { spend });
                    }
                    Proposed::Taken => {
                        let replayed = author.replay(&call, id, request).await?;
                        return replayed
                            .ok_or_else(|| Refusal::internal("a taken step is missing"));
                    }
                    Proposed::Stale => {}
                }
            }
        }
        author.refresh(&workspace).await?;
        is_fresh = true;
    }
}

impl Author {
    /// Runs a caller's command on a spend that they may see.
    async fn step(
        self: &Arc<Self>,
        call: &Context,
        id: &str,
        command: impl Fn(&Config, &Caller, &Stored, Micros) -> Next,
    ) -> Result<Spend> {
        let workspace = self.workspace(call.workspace);
        let find = |config: &Config, stored: Result<Option<Stored>>, now| {
            let caller = admit(config, call, now)?;
            let stored = stored?.filter(|stored| stored.is_visible_to(config, &caller));
            Ok((stored.ok_or_else(|| no_such_spend(id))?, caller))
        };
        let (stored, drafts) = self.advance(&workspace, id, find, command).await?;
        self.withdraw_after(&workspace, &drafts).await;
        Ok(self.answer(&workspace, stored))
    }

    /// A spend as it is now, for Outlay's own use.
    pub async fn current(&self, workspace: &Workspace, id: &str) -> Result<Stored> {
        let find = |_: &Config, stored: Result<Option<Stored>>, _| {
            Ok((stored?.ok_or_else(|| no_such_spend(id))?, ()))
        };
        Ok(self.advance(workspace, id, find, |_, (), _, _| Ok(None)).await?.0)
    }

    pub fn answer(&self, workspace: &Workspace, stored: Stored) -> Spend {
        stored.into_answer(&workspace.config.read(), &self.parts.public_url)
    }

    /// Reads a spend, records its lapse if it has lapsed, and then runs `command` on it. Of racing
    /// steps one wins; the others start again and meet the winner's state. Returns the spend, and
    /// the changes that were committed with its step.
    async fn advance<C>(
        &self,
        workspace: &Workspace,
        id: &str,
        find: impl Fn(&Config, Result<Option<Stored>>, Micros) -> Result<(Stored, C)>,
        command: impl Fn(&Config, &C, &Stored, Micros) -> Next,
    ) -> Result<(Stored, Vec<Draft>)> {
        let mut attempts = Attempts::new(&self.parts.clock);
        let read = ReadSpendRequest { id: id.trim().into() };
        loop {
            attempts.begin().await?;
            let (refreshed, rows) =
                join(self.refresh(workspace), self.parts.ledger.call(workspace.id, &read)).await;
            refreshed?;
            let (stored, lapse, proposal) = {
                let (config, now) = (workspace.config.read(), attempts.now());
                let (stored, caller) =
                    find(&config, rows.and_then(|rows| Stored::read(&rows.rows)), now)?;
                match spend::lapse(&config, &stored, now)? {
                    Some(proposal) => (stored, true, proposal),
                    None => match command(&config, &caller, &stored, now)? {
                        Some(proposal) => (stored, false, proposal),
                        None => return Ok((stored, Vec::new())),
                    },
                }
            };
            match self.propose(workspace, proposal, &mut attempts).await? {
                Proposed::Confirmed(mut confirmed) if !lapse => {
                    if let Some(cap) = confirmed.cap {
                        return Err(Denial::over_cap(cap).into());
                    }
                    let changes = confirmed.drafts.split_off(1);
                    return Ok((after(Some(stored), confirmed.drafts)?, changes));
                }
                _ => {}
            }
        }
    }

    /// The spend that an idempotency key already names, as it is now.
    async fn replay(
        self: &Arc<Self>,
        call: &Context,
        id: SpendId,
        request: &Request,
    ) -> Result<Option<Spend>> {
        match self
            .step(call, &id.to_string(), |_, _, stored, _| {
                request.check_repeats(stored).map(|()| None)
            })
            .await
        {
            Ok(spend) => Ok(Some(Spend { replayed: true, ..spend })),
            Err(refusal) if refusal.reason() == Reason::NotFound => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }
}

fn after(before: Option<Stored>, drafts: Vec<Draft>) -> Result<Stored> {
    let step =
        drafts.into_iter().next().ok_or_else(|| Refusal::internal("a proposal has no step"))?;
    Stored::after(before, step.entry, step.details)
}

/// A dry run names nothing that could be mistaken for a real spend.
fn rehearsed(spend: Spend) -> Spend {
    let message = format!(
        "Dry run: nothing was recorded, so pay nothing. A real request would be told: {}",
        spend.message
    );
    Spend { id: String::new(), card_url: String::new(), dry_run: true, message, ..spend }
}

fn no_such_spend(id: &str) -> Refusal {
    Refusal::new(
        Reason::NotFound,
        format!("There is no spend {} that you may see. Check the id.", id.trim()),
    )
}
