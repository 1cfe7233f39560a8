//! A spend, from the request to its last step.
//!
//! ```text
//! request ─┬─ denied
//!          ├─ pending ──┬─ declined | expired | withdrawn | cancelled
//!          │            │ (last approval)
//!          └────────────┴─ authorized ─┬─ expired | withdrawn | cancelled
//!                                      └─ redeemed ─┬─ failed
//!                                                   └─ settled ── refunds
//! ```

mod aftermath;
mod card;
mod checks;
mod decide;
mod grant;
mod lapse;
mod payment;
mod preview;
mod proxy;
mod quorum;
mod request;
mod review;
mod stored;
mod unasked;
mod vote;

pub use aftermath::{reconcile, refund};
pub use card::Links;
pub(crate) use card::digest as card_digest;
pub(crate) use decide::{Denial, decide_again, deny};
pub use decide::{HOLD_LIFETIME, decide};
pub use lapse::lapse;
pub use payment::{attempt_digest, cancel, fail, redeem, settle};
pub use preview::{Question, Resolved};
pub use proxy::{Asker, payable};
pub(crate) use quorum::{is_met, is_within_limit};
pub use request::Request;
pub(crate) use review::rule_name;
pub use stored::{Next, Stored, is_denied, is_undecided, rehearsed, replayed};
pub use unasked::Unasked;
pub use vote::vote;
