//! The reads that let an executor keep no state of its own.

use std::sync::Arc;

use outlay_api::{
    Reason, Refusal, Result,
    internal::{FindAttemptRequest, ScanPayableRequest},
    v1::{GetSpendByAttemptRequest, ListPayableSpendsRequest, ListPayableSpendsResponse, Spend},
};
use outlay_rules::{Moment, page, spend};
use outlay_runtime::{Context, Router};

use crate::Author;

pub fn routes(router: Router<Author>) -> Router<Author> {
    router.on(list).on(by_attempt)
}

async fn list(
    author: Arc<Author>,
    call: Context,
    request: ListPayableSpendsRequest,
) -> Result<ListPayableSpendsResponse> {
    author.admit(&call).await?;
    let now = author.parts.clock.now();
    let scan = ScanPayableRequest {
        after: page::position(&request.page_token)?,
        since: now - spend::HOLD_LIFETIME,
        approved_only: request.approved_only,
    };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
    let page = author
        .read(&call, |config, caller| spend::payable(config, &caller, &scanned.rows, now))
        .await?;
    Ok(ListPayableSpendsResponse {
        resume_token: page::token(scanned.reached),
        more: scanned.more,
        ..page
    })
}

async fn by_attempt(
    author: Arc<Author>,
    call: Context,
    request: GetSpendByAttemptRequest,
) -> Result<Spend> {
    author.admit(&call).await?;
    let find =
        FindAttemptRequest { attempt_digest: spend::attempt_digest(&request.attempt_id).into() };
    let id = author.parts.ledger.call(call.workspace, &find).await?.id;
    if id.is_empty() {
        return Err(Refusal::new(Reason::NotFound, "That attempt has redeemed no spend."));
    }
    author.step(&call, &id, |_, _, _, _: Moment| Ok(None)).await
}
