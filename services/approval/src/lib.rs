//! The approval service: it signs people in, and carries their clicks to the policy service.

mod click;
mod code;
mod provider;
mod session;

use std::sync::Arc;

use outlay_counters::Counters;
use outlay_keys::Keys;
use outlay_runtime::{Clock, Link, Router, Service};
pub use provider::Provider;

pub struct Parts {
    pub policy: Link,
    pub counters: Arc<Counters>,
    pub keys: Arc<Keys>,
    pub clock: Clock,
    pub provider: Option<Provider>,
}

pub fn service(parts: Parts) -> Arc<dyn Service> {
    let router = Router::new("approval", Arc::new(parts))
        .on(session::login)
        .on(session::mint_token)
        .on(session::options)
        .on(session::with_passkey)
        .on(code::create)
        .on(code::sign_in)
        .on(provider::start)
        .on(provider::finish)
        .on(click::approve)
        .on(click::decline);
    Arc::new(router)
}
