//! A person's decision on a card. One click on a card is under way at a time, across replicas.

use std::{sync::Arc, time::Duration};

use outlay_api::{
    Refusal, Result,
    internal::VoteRequest,
    v1::{ApproveSpendRequest, DeclineSpendRequest, GetSpendRequest, Spend},
};
use outlay_counters::Lease;
use outlay_runtime::Context;
use tokio::time::Instant;

use crate::Parts;

/// Longer than a resolver may take, and short, so that a crash in mid-click cannot burn an approval. The
/// ledger confirms single use.
const LEASE_LIFETIME: Duration = Duration::from_secs(4);
const LEASE_WAIT: Duration = Duration::from_secs(5);
const LEASE_POLL_MAX: Duration = Duration::from_millis(30);

pub async fn approve(
    parts: Arc<Parts>,
    call: Context,
    request: ApproveSpendRequest,
) -> Result<Spend> {
    let ApproveSpendRequest { id, preview, note, card_digest, signature } = request;
    click(&parts, call, VoteRequest { id, approve: true, preview, note, card_digest, signature })
        .await
}

pub async fn decline(
    parts: Arc<Parts>,
    call: Context,
    request: DeclineSpendRequest,
) -> Result<Spend> {
    let DeclineSpendRequest { id, note } = request;
    click(&parts, call, VoteRequest { id, approve: false, note, ..VoteRequest::default() }).await
}

async fn click(parts: &Parts, call: Context, vote: VoteRequest) -> Result<Spend> {
    // Read it first, so that someone who may not click cannot hold the lease against those who may.
    let spend = parts.policy.relay(call.clone(), &GetSpendRequest { id: vote.id.clone() }).await?;
    let lease = wait_for_lease(parts, &call, &spend.id).await?;
    let voted = parts.policy.relay(call, &vote).await;
    parts.counters.release(lease).await;
    voted
}

async fn wait_for_lease(parts: &Parts, call: &Context, spend_id: &str) -> Result<Lease> {
    let deadline = Instant::now() + LEASE_WAIT;
    while Instant::now() < deadline {
        if let Some(lease) = parts.counters.lease(call.workspace, spend_id, LEASE_LIFETIME).await? {
            return Ok(lease);
        }
        tokio::time::sleep(rand::random_range(Duration::ZERO..LEASE_POLL_MAX)).await;
    }
    Err(Refusal::busy())
}
