//! Encrypting what must be kept outside Outlay's memory: a Slack URL in the ledger, a sign-in code.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use outlay_api::{Refusal, Result, WorkspaceId};

use crate::{Keys, RootKey};

pub fn key(root: &RootKey) -> Result<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM_SIV, &root.derive("sealing"))
        .map(LessSafeKey::new)
        .map_err(Refusal::internal)
}

impl Keys {
    /// It opens only for the same workspace and owner, so it cannot be moved to another row.
    pub fn encrypt(&self, workspace: WorkspaceId, owner: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let (nonce, mut sealed): ([u8; NONCE_LEN], _) = (rand::random(), plain.to_vec());
        self.sealing
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                place(workspace, owner),
                &mut sealed,
            )
            .map_err(Refusal::internal)?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub fn decrypt(&self, workspace: WorkspaceId, owner: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_LEN>()?;
        self.all().find_map(|keys| {
            Some(
                keys.sealing
                    .open_in_place(nonce.into(), place(workspace, owner), &mut sealed.to_vec())
                    .ok()?
                    .into(),
            )
        })
    }
}

fn place(workspace: WorkspaceId, owner: &str) -> Aad<String> {
    Aad::from(format!("{workspace} {owner}"))
}
