//! A request to spend: the path that must be fast.
//!
//! It decides on the configuration at hand and reads nothing first. The ledger says if that was
//! stale, or if the idempotency key was used.

use std::sync::Arc;

use futures_util::{FutureExt, future::join_all};
use outlay_api::{
    Reason, Refusal, Result, SpendId,
    v1::{
        Answer, RequestChargeRequest, RequestSpendRequest, RequestSpendsRequest,
        RequestSpendsResponse, Spend, answer::Outcome,
    },
};
use outlay_rules::{
    Config, Moment, Proposal,
    spend::{self, Asker, Question, Request, Stored},
};
use outlay_runtime::Context;

use crate::{
    Author,
    propose::{Attempts, Proposed},
    workspace::admit,
};

/// Its answers then fit in what a gRPC client takes by default.
const REQUESTS_MAX: usize = 100;

/// What an admitted, well-formed request needs next.
enum Plan {
    Propose(Proposal),
    Resolve(Box<Question>),
    Refuse(Refusal),
}

pub fn request(
    author: Arc<Author>,
    call: Context,
    request: RequestSpendRequest,
) -> impl Future<Output = Result<Spend>> {
    ask(author, call, String::new(), request)
}

pub async fn several(
    author: Arc<Author>,
    call: Context,
    request: RequestSpendsRequest,
) -> Result<RequestSpendsResponse> {
    if request.requests.len() > REQUESTS_MAX {
        return Err(Refusal::invalid("requests", format!("send at most {REQUESTS_MAX} at a time")));
    }
    let answer = |request| {
        ask(Arc::clone(&author), call.clone(), String::new(), request).map(|answer| Answer {
            outcome: Some(answer.map_or_else(Outcome::Refusal, Outcome::Spend)),
        })
    };
    let answers = join_all(request.requests.into_iter().map(answer)).await;
    // What refuses the caller refuses the call, as it would a single request.
    if !answers.iter().any(|answer| matches!(answer.outcome, Some(Outcome::Spend(_)))) {
        author.admit(&call).await?;
    }
    Ok(RequestSpendsResponse { answers })
}

pub async fn charge(
    author: Arc<Author>,
    call: Context,
    request: RequestChargeRequest,
) -> Result<Spend> {
    ask(author, call, request.agent, request.charge.unwrap_or_default()).await
}

/// `agent` is whom an executor asks for.
async fn ask(
    author: Arc<Author>,
    call: Context,
    agent: String,
    request: RequestSpendRequest,
) -> Result<Spend> {
    let workspace = author.workspace(call.workspace);
    let _seat = workspace.floods.seat(&author.requests)?;
    let mut read = Request::read(&request);
    drop(request);
    let mut attempts = Attempts::new(&author.parts.clock);
    let (mut is_fresh, mut is_counted) = (false, false);
    loop {
        attempts.begin().await?;
        let count = |agent: &str| match std::mem::replace(&mut is_counted, true) {
            false => workspace.floods.count_request(agent, author.parts.agent_rate),
            true => Ok(()),
        };
        let planned =
            match plan(&workspace.config.read(), &call, &agent, &read, attempts.moment(), count) {
                Err(refusal) if refusal.reason() == Reason::Busy => return Err(refusal),
                planned => planned,
            };
        // Only a proposal is confirmed by the ledger. All else must first rest on a fresh version.
        if is_fresh || matches!(planned, Ok((_, Plan::Propose(_)))) {
            let (id, plan) = planned?;
            let request = read.as_mut().map_err(|refusal| refusal.clone())?;
            // A retry gets its old answer, whatever would happen to a new request now.
            if (request.dry_run || !matches!(plan, Plan::Propose(_)))
                && let Some(spend) = replay(&author, &call, id, request).await?
            {
                return Ok(spend);
            }
            let refusal = match plan {
                Plan::Refuse(refusal) => return Err(refusal),
                Plan::Resolve(question) => {
                    let unresolved = |cause| {
                        Refusal::new(
                            Reason::PreviewUnavailable,
                            format!("{cause} Retry with the same key."),
                        )
                    };
                    request.fill_preview(
                        Box::pin(author.resolve(workspace.id, *question))
                            .await
                            .map_err(unresolved)?,
                    )?;
                    continue;
                }
                Plan::Propose(proposal) => match author
                    .propose(&workspace, proposal, &mut attempts)
                    .await?
                {
                    Proposed::Confirmed(mut confirmed) => {
                        let step = confirmed.entries.swap_remove(0);
                        let spend = author
                            .answer(&workspace, Stored::after(None, step.entry, step.details)?);
                        if spend::is_denied(&spend) && !request.dry_run {
                            workspace.floods.count_denial(&spend.agent);
                        }
                        return Ok(if request.dry_run { spend::rehearsed(spend) } else { spend });
                    }
                    Proposed::Refused(refusal) => Some(refusal),
                    Proposed::Taken => Some(Refusal::busy()),
                    Proposed::Stale => None,
                },
            };
            if let Some(refusal) = refusal {
                return replay(&author, &call, id, request).await?.ok_or(refusal);
            }
        }
        author.refresh(&workspace).await?;
        is_fresh = true;
    }
}

fn plan(
    config: &Config,
    call: &Context,
    agent: &str,
    request: &Result<Request>,
    moment: Moment,
    count: impl FnOnce(&str) -> Result<()>,
) -> Result<(SpendId, Plan)> {
    let caller = admit(config, call, moment.now)?;
    let request = request.as_ref().map_err(Refusal::clone)?;
    let asker = Asker::new(config, caller, agent, request)?;
    count(asker.agent())?;
    let id = asker.spend_id(call.workspace, request);
    let plan = match asker.decide(config, id, request, moment) {
        Err(refusal) => Plan::Refuse(refusal),
        Ok(proposal) => match Question::for_request(config, request, &proposal) {
            Some(question) => Plan::Resolve(question.into()),
            None => Plan::Propose(proposal),
        },
    };
    Ok((id, plan))
}

/// The spend that an idempotency key already names, as it is now. Boxed, because it is rare and its
/// state would double the size of every request's.
async fn replay(
    author: &Arc<Author>,
    call: &Context,
    id: SpendId,
    request: &Request,
) -> Result<Option<Spend>> {
    let (id, repeats) = (id.to_string(), |_: &_, _: &_, stored: &_, _: Moment| {
        request.check_repeats(stored).map(|()| None)
    });
    match Box::pin(author.step(call, &id, repeats)).await {
        Ok(spend) => Ok(Some(Spend { dry_run: request.dry_run, ..spend::replayed(spend) })),
        Err(refusal) if refusal.reason() == Reason::NotFound => Ok(None),
        Err(refusal) => Err(refusal),
    }
}
