//! Outlay through its front door: real servers, real stores, and a fresh workspace for each test.

#![cfg(test)]

/// Runs each test on SQLite with counters in memory, and on PostgreSQL with Redis.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        on_both_stores!(@on sqlite, Sqlite, $($test),*);
        on_both_stores!(@on postgres, Postgres, $($test),*);
    };
    (@on $module:ident, $stores:ident, $($test:ident),*) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&mut crate::world::World::start(crate::world::Stores::$stores).await).await;
            })*
        }
    };
}

mod administration;
mod aftermath;
mod approvals;
mod caps;
mod cards;
mod command_line;
mod crate_graph;
mod decisions;
mod erasure;
mod executor;
mod executor_crashes;
mod exports;
mod faults;
mod floods;
mod golden;
mod grants;
mod identity;
mod imports;
mod ledger;
mod model;
mod operator;
mod paid_apis;
mod parsers;
mod payments;
mod plans;
mod policy_changes;
mod previews;
mod proofs;
mod protocols;
mod queries;
mod reconnecting;
mod reference;
mod replicas;
mod sdk;
mod sealed;
mod sessions;
mod shell;
mod stand_in;
mod stripe;
mod stripe_checkout;
mod stripe_issuing;
mod tenant;
mod tickets;
mod tls;
mod topologies;
mod webhooks;
mod world;
