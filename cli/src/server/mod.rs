//! Running the services: all in one process, or one each. They differ only in their links.

mod data;
mod doctor;
mod executor;
mod listen;
mod next_key;
mod options;
mod pages;
mod serve;
mod up;

use std::sync::Arc;

use anyhow::Result;
pub use data::DataFolder;
pub use doctor::Doctor;
use futures_util::future::OptionFuture;
use listen::{Listen, PublicTls};
pub use next_key::NextRootKey;
pub use options::{EgressOptions, GatewayOptions, PolicyOptions, ProviderOptions};
use outlay_counters::Counters;
use outlay_ledger::Store;
use outlay_runtime::{monitor::Readiness, serve::CancellationToken};
pub use serve::Role;
use tokio::signal::unix::{SignalKind, signal};
pub use up::{Server, Settings, Up};

pub const GATEWAY_URL: &str = outlay_client::DEFAULT_URL;

/// A service is ready while it can reach its own stores.
fn readiness(store: Option<Store>, counters: Option<Arc<Counters>>) -> Readiness {
    Readiness::of(move || {
        let (store, counters) = (store.clone(), counters.clone());
        async move {
            let has_store = OptionFuture::from(store.as_ref().map(Store::is_ready)).await;
            has_store != Some(false)
                && OptionFuture::from(counters.as_deref().map(Counters::is_ready)).await
                    != Some(false)
        }
    })
}

/// Cancelled by SIGINT or SIGTERM.
pub(crate) fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
