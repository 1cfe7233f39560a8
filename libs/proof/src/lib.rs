//! What lets someone check a ledger without trusting its server. Nothing here calls one.

mod chain;
mod checkpoint;
mod export;
pub mod line;
mod receipt;
pub mod tree;

pub use chain::{Chain, Damage};
pub use checkpoint::{Checkpoint, VerifierKeys, origin};
pub use export::{Verified, verify_export};
pub use receipt::verify_receipt;
