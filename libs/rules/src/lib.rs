//! Outlay's rules. Nothing here does I/O or reads a clock, and nothing elsewhere branches on a role
//! or a state, or adds money.

pub mod admin;
mod allowlist;
mod audit;
mod caller;
pub mod canonical;
mod config;
pub mod destination;
pub mod entry;
pub mod event;
mod history;
pub mod money;
pub mod page;
mod passkey;
mod payee_name;
pub mod policy;
mod proposal;
pub mod query;
mod references;
pub mod rehearsal;
pub mod report;
mod sheet;
pub mod spend;
mod summary;
mod table;
pub mod text;
mod totals;
pub mod usage;
mod window;
pub mod yaml;

pub use audit::Audit;
pub use caller::Caller;
pub use config::Config;
pub use history::History;
pub use proposal::{Draft, Hold, Moment, Proposal, Room};
pub use references::{ReferenceKey, References};
pub use sheet::Tally;
pub use summary::record;
pub use totals::{Judgement, Totals};
