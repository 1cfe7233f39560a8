//! What is kept for the notifier.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result,
    internal::*,
    time::{DAY, Micros, SECOND},
};
use outlay_rules::event;
use outlay_runtime::{Context, Router};

use crate::Ledger;

/// How many are sent to one endpoint at once.
const CLAIM_MAX: i64 = 32;
/// Longer than an attempt may take. If a notifier dies, another sends its deliveries after this.
const LEASE: Micros = 30 * SECOND;
const LOG_LIFETIME: Micros = 30 * DAY;

pub fn routes(router: Router<Ledger>) -> Router<Ledger> {
    router.on(list).on(save).on(claim).on(read)
}

async fn list(
    ledger: Arc<Ledger>,
    _: Context,
    _: ListOutboxesRequest,
) -> Result<ListOutboxesResponse> {
    Ok(ListOutboxesResponse { outboxes: ledger.store.busy_outboxes(ledger.clock.now()).await? })
}

/// The deliveries go in before the outbox moves, so a crash between the two loses none.
async fn save(
    ledger: Arc<Ledger>,
    call: Context,
    request: SaveDeliveriesRequest,
) -> Result<SaveDeliveriesResponse> {
    ledger.store.save_deliveries(call.workspace, &request.deliveries, request.replace).await?;
    if request.reached != 0 {
        ledger.store.advance_outbox(call.workspace, request.reached).await?;
    }
    Ok(SaveDeliveriesResponse {})
}

async fn claim(
    ledger: Arc<Ledger>,
    call: Context,
    request: ClaimDeliveriesRequest,
) -> Result<Deliveries> {
    let (store, now) = (&ledger.store, ledger.clock.now());
    let deliveries = store
        .claim_deliveries(call.workspace, &request.webhook_id, (now, now + LEASE), CLAIM_MAX)
        .await?;
    if !deliveries.is_empty() {
        store
            .prune_deliveries(
                call.workspace,
                &request.webhook_id,
                &event::id_prefix(now - LOG_LIFETIME),
            )
            .await?;
    }
    Ok(Deliveries { deliveries })
}

async fn read(
    ledger: Arc<Ledger>,
    call: Context,
    request: ReadDeliveriesRequest,
) -> Result<Deliveries> {
    let from_id = if request.from_id.is_empty() { "~" } else { &request.from_id };
    let limit = u16::try_from(request.limit).map_err(Refusal::internal)?.into();
    Ok(Deliveries {
        deliveries: ledger
            .store
            .deliveries(call.workspace, &request.webhook_id, from_id, limit)
            .await?,
    })
}
