//! Tickets: the HMAC-SHA256 capability behind a card or a hold.
//!
//! Whoever can write to the database does not have the key, so cannot alter an open spend, or add an
//! approval to it, and still have it approved or redeemed.

use hmac::Mac;
use outlay_api::{Refusal, Result, WorkspaceId};

use crate::{HmacSha256, Keys, RootKey, keyed};

const REDEMPTION_ID_BYTES: usize = 16;

pub fn key(secret: &RootKey) -> HmacSha256 {
    keyed(&secret.derive("tickets"))
}

impl Keys {
    /// Replaces the ticket key with a list, in which `root` stands for the default. The first mints
    /// and all verify, so a key can be rotated while cards are open.
    pub fn with_ticket_keys(mut self, list: &str) -> Result<Self> {
        let problem = "give keys of 64 hex digits, or the word `root`, with commas between";
        let mut root = std::mem::take(&mut self.tickets);
        for text in list.split(',').map(str::trim) {
            match text {
                "root" => self.tickets.append(&mut root),
                text => self.tickets.push(key(&text
                    .parse()
                    .map_err(|_| Refusal::invalid("ticket keys", problem))?)),
            }
        }
        Ok(self)
    }

    /// A ticket for `terms`: a random redemption id, then the MAC.
    pub fn mint_ticket(&self, workspace: WorkspaceId, terms: &[u8; 32]) -> Vec<u8> {
        let redemption_id = rand::random();
        let mac = mac(&self.tickets[0], workspace, terms, &redemption_id);
        [&redemption_id[..], &mac.finalize().into_bytes()].concat()
    }

    pub fn honours_ticket(&self, workspace: WorkspaceId, terms: &[u8; 32], ticket: &[u8]) -> bool {
        ticket.split_first_chunk().is_some_and(|(redemption_id, tag)| {
            let mut keys = self.tickets.iter();
            keys.any(|key| mac(key, workspace, terms, redemption_id).verify_slice(tag).is_ok())
        })
    }
}

fn mac(
    key: &HmacSha256,
    workspace: WorkspaceId,
    terms: &[u8; 32],
    redemption_id: &[u8; REDEMPTION_ID_BYTES],
) -> HmacSha256 {
    key.clone()
        .chain_update(workspace.0.to_be_bytes())
        .chain_update(terms)
        .chain_update(redemption_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_bound_to_its_workspace_terms_and_redemption_id() {
        let keys = Keys::new(&RootKey::generate()).unwrap();
        let ticket = keys.mint_ticket(WorkspaceId(1), &[1; 32]);
        assert!(keys.honours_ticket(WorkspaceId(1), &[1; 32], &ticket));
        assert!(!keys.honours_ticket(WorkspaceId(2), &[1; 32], &ticket));
        assert!(!keys.honours_ticket(WorkspaceId(1), &[2; 32], &ticket));
        for at in 0..ticket.len() {
            let mut altered = ticket.clone();
            altered[at] ^= 1;
            assert!(!keys.honours_ticket(WorkspaceId(1), &[1; 32], &altered));
            assert!(!keys.honours_ticket(WorkspaceId(1), &[1; 32], &ticket[..at]));
        }
    }
}
