//! What every service stands on: links, batching, serving, the clock and telemetry.

pub mod batch;
mod clock;
mod link;
pub mod metrics;
pub mod monitor;
mod router;
pub mod serve;
pub mod telemetry;
pub mod web;

pub use clock::Clock;
pub use link::{Link, is_loopback};
pub use router::{Context, Page, Router, Service};
