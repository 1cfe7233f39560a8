//! The approval service: it signs people in, and carries their clicks to the policy service.

mod click;
mod session;

use std::sync::Arc;

use outlay_counters::Counters;
use outlay_keys::Keys;
use outlay_runtime::{Clock, Link, Router, Service};

pub struct Parts {
    pub policy: Link,
    pub counters: Arc<Counters>,
    pub keys: Arc<Keys>,
    pub clock: Clock,
}

pub fn service(parts: Parts) -> Arc<dyn Service> {
    let router = Router::new("approval", Arc::new(parts))
        .on(session::login)
        .on(session::mint_token)
        .on(click::approve)
        .on(click::decline);
    Arc::new(router)
}
