//! Which spends have used each invoice number at each payee.

use foldhash::HashMap;
use outlay_api::{State, WorkspaceId, v1::Spend};
use sha2::{Digest, Sha256};

use crate::payee_name;

pub type ReferenceKey = [u8; 16];

/// The ids of the spends that have each reference and have been paid, or may yet be.
#[derive(Default)]
pub struct References(HashMap<ReferenceKey, Vec<String>>);

impl References {
    pub fn key(workspace: WorkspaceId, spend: &Spend) -> Option<ReferenceKey> {
        if spend.reference.is_empty() {
            return None;
        }
        // Case, spacing and punctuation do not make another invoice.
        let reference: String = payee_name::key(&spend.reference)
            .chars()
            .filter(|letter| letter.is_alphanumeric())
            .collect();
        let payee = payee_name::key(&spend.payee);
        let digest = Sha256::digest(format!("{workspace}\n{payee}\n{reference}"));
        Some(std::array::from_fn(|index| digest[index]))
    }

    /// Takes in a spend's latest state. One that moved no money frees its reference for another try.
    pub fn set(&mut self, key: ReferenceKey, spend_id: &str, state: State) {
        let ids = self.0.entry(key).or_default();
        ids.retain(|id| id != spend_id);
        if matches!(state, State::Pending | State::Authorized | State::Redeemed | State::Settled) {
            ids.push(spend_id.into());
        }
    }

    pub fn has_another(&self, workspace: WorkspaceId, spend: &Spend) -> bool {
        let ids = Self::key(workspace, spend).and_then(|key| self.0.get(&key));
        ids.is_some_and(|ids| ids.iter().any(|id| *id != spend.id))
    }
}
