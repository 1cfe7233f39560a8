//! The policy service: the only author of entries. It gives the rules a configuration and a clock,
//! takes holds in the counters, and has the ledger confirm and commit.

mod admin;
mod propose;
mod reads;
mod spends;
mod sweep;
mod workspace;

use std::sync::Arc;

use moka::sync::Cache;
use outlay_api::WorkspaceId;
use outlay_counters::Counters;
use outlay_keys::Keys;
use outlay_runtime::{Clock, Link, Router, Service, serve::CancellationToken};
use workspace::Workspace;

/// Configurations kept in memory. One that is dropped is read from the ledger again.
const WORKSPACES_MAX: u64 = 20_000;

pub struct Parts {
    pub ledger: Link,
    pub counters: Arc<Counters>,
    pub keys: Arc<Keys>,
    pub clock: Clock,
    /// Where people reach the gateway, for the links to cards.
    pub public_url: String,
}

struct Author {
    parts: Parts,
    workspaces: Cache<WorkspaceId, Arc<Workspace>>,
}

/// Also starts to sweep expiries, until `stop`.
pub fn service(parts: Parts, stop: CancellationToken) -> Arc<dyn Service> {
    let author = Arc::new(Author { parts, workspaces: Cache::new(WORKSPACES_MAX) });
    tokio::spawn(stop.run_until_cancelled_owned(sweep::expiries(Arc::clone(&author))));
    let router = Router::new("policy", author);
    Arc::new(reads::routes(spends::routes(admin::routes(router))))
}
