//! Trying a policy where it decides nothing: in scenarios, on the past, and on known mistakes.
//!
//! Each runs the same rules as a live decision, on a desk that stands in for the ledger.

mod backtest;
mod desk;
mod retrial;
mod scenario;
mod scenario_file;

pub use backtest::{Backtest, Difference, Period, Summary};
pub use retrial::Retrial;
pub use scenario::Outcome;
pub use scenario_file::Scenarios;
