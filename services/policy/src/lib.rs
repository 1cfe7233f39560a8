//! The policy service: the only author of entries. It gives the rules a configuration and a clock,
//! takes holds in the counters, and has the ledger confirm and commit.

mod admin;
mod edit;
mod entries;
mod erase;
mod export;
mod floods;
mod operator;
mod payable;
mod plans;
mod policies;
mod proofs;
mod propose;
mod reads;
mod rehearse;
mod request;
mod resolve;
mod sessions;
mod steps;
mod sweep;
mod unasked;
mod watch;
mod webhooks;
mod witness;
mod workspace;

use std::sync::Arc;

use moka::sync::Cache;
use outlay_api::WorkspaceId;
use outlay_counters::Counters;
use outlay_egress::Egress;
use outlay_keys::Keys;
pub use outlay_rules::spend::Links;
use outlay_runtime::{Clock, Link, Router, Service, serve::CancellationToken};
use tokio::sync::Semaphore;
use workspace::Workspace;

/// Configurations kept in memory. One that is dropped is read from the ledger again.
const WORKSPACES_MAX: u64 = 20_000;

pub struct Parts {
    pub ledger: Link,
    pub counters: Arc<Counters>,
    pub keys: Arc<Keys>,
    pub clock: Clock,
    pub links: Links,
    /// For calls to resolvers, and for checking webhooks' URLs.
    pub egress: Egress,
    /// How many requests a second one agent may make.
    pub agent_rate: u32,
}

struct Author {
    parts: Parts,
    workspaces: Cache<WorkspaceId, Arc<Workspace>>,
    watchers: watch::Watchers,
    requests: Semaphore,
    unsaved: witness::Unsaved,
    backtests: rehearse::Backtests,
}

/// Also starts to sweep expiries, until `stop`.
pub fn service(parts: Parts, stop: CancellationToken) -> Arc<dyn Service> {
    let author = Arc::new(Author {
        parts,
        workspaces: Cache::new(WORKSPACES_MAX),
        watchers: Default::default(),
        requests: Semaphore::new(floods::REQUESTS_MAX),
        unsaved: Default::default(),
        backtests: rehearse::backtests(),
    });
    tokio::spawn(stop.clone().run_until_cancelled_owned(witness::save(Arc::clone(&author))));
    tokio::spawn(stop.run_until_cancelled_owned(sweep::expiries(Arc::clone(&author))));
    let router = Router::new("policy", author)
        .on(request::request)
        .on(request::several)
        .on(request::charge)
        .on(erase::details)
        .on_stream(export::page)
        .on_stream(watch::page);
    let routes = [
        steps::routes,
        payable::routes,
        unasked::routes,
        admin::routes,
        policies::routes,
        plans::routes,
        reads::routes,
        entries::routes,
        proofs::routes,
        operator::routes,
        rehearse::routes,
        sessions::routes,
        webhooks::routes,
    ];
    Arc::new(routes.into_iter().fold(router, |router, add| add(router)))
}
