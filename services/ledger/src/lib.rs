//! The ledger service: the only writer, and the only SQL.
//!
//! It is also the second of the two locks. It keeps its own totals, and commits a step only if they
//! give the counters' verdict.

mod book;
mod index;
mod load;
mod outbox;
mod proofs;
mod reads;
mod round;
mod scan;
mod sequencer;
mod store;
mod sums;

use std::sync::Arc;

use index::Indexer;
use outlay_api::internal::{
    AppendRequest, ReadTotalsRequest, ReadVersionRequest, ReadVersionResponse,
};
use outlay_keys::Keys;
use outlay_runtime::{Clock, Context, Router, Service};
use reads::SpendReader;
use sequencer::Sequencer;
pub use store::Store;

struct Ledger {
    store: Store,
    clock: Clock,
    keys: Arc<Keys>,
    indexer: Arc<Indexer>,
    sequencer: Sequencer,
    spends: SpendReader,
}

pub fn service(store: Store, keys: Arc<Keys>, clock: Clock) -> Arc<dyn Service> {
    let indexer = Indexer::new(store.clone());
    let sequencer = Sequencer::spawn(round::Parts {
        store: store.clone(),
        clock: clock.clone(),
        indexer: Arc::clone(&indexer),
    });
    let spends = SpendReader::spawn(store.clone());
    let router =
        Router::new("ledger", Arc::new(Ledger { store, clock, keys, indexer, sequencer, spends }))
            .on(|ledger, call: Context, request: AppendRequest| async move {
                ledger.sequencer.append(call.workspace, request).await
            })
            .on(|ledger, call: Context, request: ReadTotalsRequest| async move {
                ledger.sequencer.read(call.workspace, request).await
            })
            .on(|ledger, call: Context, _: ReadVersionRequest| async move {
                let totals =
                    ledger.sequencer.read(call.workspace, ReadTotalsRequest::default()).await?;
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
            .on(reads::due_workspaces)
            .on(reads::period)
            .on(reads::by_sequence)
            .on(sums::sum)
            .on(proofs::prove);
    Arc::new(outbox::routes(router))
}
