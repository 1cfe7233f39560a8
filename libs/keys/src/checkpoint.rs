//! The Ed25519 keys that sign checkpoints, as C2SP signed notes.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine, engine::general_purpose::STANDARD};
use outlay_api::{Refusal, Result};
use signed_note::{Note, Signature, StandardVerifier, key_id};

use crate::{Keys, RootKey};

const ED25519: u8 = 1;

pub struct CheckpointKey {
    /// With the byte that names its algorithm.
    public: Vec<u8>,
    /// A retired key has none, and is only listed.
    pair: Option<Ed25519KeyPair>,
}

impl CheckpointKey {
    pub fn of(secret: &RootKey) -> Result<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(&secret.derive("checkpoints"))
            .map_err(Refusal::internal)?;
        Ok(Self { public: [&[ED25519], pair.public_key().as_ref()].concat(), pair: Some(pair) })
    }

    fn retired(verifier_key: &str) -> Option<Self> {
        StandardVerifier::new(verifier_key).ok()?;
        Some(Self {
            public: STANDARD.decode(verifier_key.splitn(3, '+').last()?).ok()?,
            pair: None,
        })
    }
}

impl Keys {
    /// Replaces the checkpoint key with a list, in which `root` stands for the default. Every secret
    /// signs, so during a rotation a new checkpoint verifies with the old key too.
    pub fn with_checkpoint_keys(mut self, list: &str) -> Result<Self> {
        let problem = "give the word `root` or 64 hex digits, then any more of those or retired verifier keys, with commas between";
        let mut root = std::mem::take(&mut self.checkpoints);
        for text in list.split(',').map(str::trim) {
            match (text, text.parse()) {
                ("root", _) => self.checkpoints.append(&mut root),
                (_, Ok(secret)) => self.checkpoints.push(CheckpointKey::of(&secret)?),
                _ => {
                    let retired =
                        CheckpointKey::retired(text).filter(|_| !self.checkpoints.is_empty());
                    self.checkpoints
                        .push(retired.ok_or_else(|| Refusal::invalid("checkpoint keys", problem))?);
                }
            }
        }
        Ok(self)
    }

    /// The signed note of `text`, under a ledger's name.
    pub fn sign_note(&self, name: &str, text: &[u8]) -> Result<String> {
        let sign = |key: &CheckpointKey| {
            let signature = key.pair.as_ref()?.sign(text).as_ref().to_vec();
            Some(Signature::new(name.into(), key_id(name, &key.public), signature))
        };
        let signatures = self.checkpoints.iter().filter_map(sign).collect::<Result<Vec<_>, _>>();
        let note = signatures
            .and_then(|signatures| Note::new(text, &signatures))
            .map_err(Refusal::internal)?;
        String::from_utf8(note.to_bytes()).map_err(Refusal::internal)
    }

    pub fn verifier_keys(&self, name: &str) -> Vec<String> {
        let text = |key: &CheckpointKey| {
            format!("{name}+{:08x}+{}", key_id(name, &key.public), STANDARD.encode(&key.public))
        };
        self.checkpoints.iter().map(text).collect()
    }
}
