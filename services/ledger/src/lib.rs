//! The ledger service: the only writer, and the only SQL.
//!
//! It is also the second of the two locks. It keeps its own totals, and commits a step only if they
//! give the counters' verdict.

mod book;
mod load;
mod reads;
mod round;
mod sequencer;
mod store;

use std::sync::Arc;

use outlay_api::internal::{
    AppendRequest, ReadTotalsRequest, ReadVersionRequest, ReadVersionResponse,
};
use outlay_runtime::{Clock, Context, Router, Service};
use reads::SpendReader;
use sequencer::Sequencer;
pub use store::Store;

struct Ledger {
    store: Store,
    clock: Clock,
    sequencer: Sequencer,
    spends: SpendReader,
}

pub fn service(store: Store, clock: Clock) -> Arc<dyn Service> {
    let sequencer = Sequencer::spawn(store.clone(), clock.clone());
    let spends = SpendReader::spawn(store.clone());
    let router = Router::new("ledger", Arc::new(Ledger { store, clock, sequencer, spends }))
        .on(|ledger, call: Context, request: AppendRequest| async move {
            ledger.sequencer.append(call.workspace, request).await
        })
        .on(|ledger, call: Context, request: ReadTotalsRequest| async move {
            ledger.sequencer.read(call.workspace, request.counters).await
        })
        .on(|ledger, call: Context, _: ReadVersionRequest| async move {
            let totals = ledger.sequencer.read(call.workspace, Vec::new()).await?;
            Ok(ReadVersionResponse { version: totals.version })
        })
        .on(reads::changes)
        .on(reads::spend)
        .on(reads::entries)
        .on(reads::spends)
        .on(reads::open_spends)
        .on(reads::payable)
        .on(reads::attempt)
        .on(reads::votes)
        .on(reads::due_workspaces);
    Arc::new(router)
}
