//! Outlay's rules. Nothing here does I/O or reads a clock, and nothing elsewhere branches on a role
//! or a state, or adds money.

pub mod admin;
mod caller;
mod canonical;
mod config;
pub mod entry;
mod history;
pub mod money;
pub mod page;
pub mod policy;
mod proposal;
pub mod report;
pub mod spend;
mod summary;
pub mod text;
mod totals;
pub mod usage;
mod window;

pub use caller::Caller;
pub use config::Config;
pub use history::History;
pub use proposal::{Draft, Hold, Moment, Proposal, Room};
pub use summary::record;
pub use totals::{Judgement, Tally, Totals};
