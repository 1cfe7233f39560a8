//! Asking a ledger questions: filters, the index that serves them, totals and reports.

mod filter;
pub mod payments;
pub mod receipt;
mod segment;
pub mod spreadsheet;
mod sums;
mod traits;

pub use filter::{Filter, resolve};
pub use segment::{SegmentBuilder, read_postings};
pub use sums::{Sums, name_groups, resolve_totals};
pub(crate) use traits::is_payment;
