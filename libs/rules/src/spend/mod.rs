//! A spend, from the request to its last step.
//!
//! ```text
//! request ─┬─ denied
//!          ├─ pending ──┬─ declined | expired | withdrawn | cancelled
//!          │            │ (last approval)
//!          └────────────┴─ authorized ─┬─ expired | withdrawn | cancelled
//!                                      └─ redeemed ─┬─ failed
//!                                                   └─ settled
//! ```

mod decide;
mod lapse;
mod payment;
mod request;
mod review;
mod stored;
mod vote;

pub(crate) use decide::deny;
pub use decide::{Denial, decide};
pub use lapse::lapse;
pub use payment::{cancel, fail, redeem, settle};
pub use request::Request;
pub use stored::{Next, Stored};
pub use vote::vote;
