//! Changes to a workspace's configuration, and the lists of what it holds.

pub mod agents;
pub mod erasure;
pub mod executors;
pub mod grants;
pub mod identities;
pub mod import;
pub mod incidents;
pub mod members;
pub mod mirror;
mod misspellings;
pub mod passkeys;
pub mod payees;
pub mod plans;
pub mod policy;
pub mod resolvers;
pub mod sessions;
pub mod webhooks;
pub mod workspaces;

use outlay_api::{Reason, Refusal};

use crate::Draft;

/// The entries that a command writes, and its answer once they are committed.
pub struct Edit<T> {
    /// Empty if the command would change nothing.
    pub drafts: Vec<Draft>,
    pub answer: T,
}

impl<T> Edit<T> {
    fn new(draft: Draft, answer: T) -> Self {
        Self { drafts: vec![draft], answer }
    }

    fn unchanged(answer: T) -> Self {
        Self { drafts: Vec::new(), answer }
    }
}

fn already_exists(message: String) -> Refusal {
    Refusal::new(Reason::AlreadyExists, message)
}
