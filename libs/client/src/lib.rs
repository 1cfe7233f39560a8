//! Outlay's Rust SDK.
//!
//! [`AgentClient`], [`ExecutorClient`] and [`AdminClient`] take only the calls that their credential
//! may make, and a [`Guard`] puts a paid function behind the gate. [`Client`] makes any call.

mod clients;
mod connection;
mod guard;
mod paging;
pub mod testing;
mod webhook;

pub use clients::{AdminClient, AgentClient, Decision, ExecutorClient, money};
pub use connection::{Client, DEFAULT_URL, Messages};
pub use guard::{Guard, Guarded, Outcome};
pub use outlay_api::{Reason, Refusal, Result, State, v1};
pub use paging::Paged;
pub use webhook::{Event, verify_webhook};
