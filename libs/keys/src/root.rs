//! The secret that all of a deployment's services share.

use std::str::FromStr;

use hmac::Mac;
use outlay_api::{Refusal, Result, WorkspaceId};

use crate::keyed;

/// A key's first bytes name the deployment, and a rotation keeps them.
const DEPLOYMENT_BYTES: usize = 8;

/// The key that signs, and during a rotation others that are still accepted.
#[derive(Clone)]
pub struct RootKey {
    secret: [u8; 32],
    pub(crate) others: Vec<RootKey>,
}

impl RootKey {
    pub fn generate() -> Self {
        Self { secret: rand::random(), others: Vec::new() }
    }

    pub fn generate_for(deployment: i64) -> Self {
        let mut key = Self::generate();
        key.secret[..DEPLOYMENT_BYTES].copy_from_slice(&deployment.to_be_bytes());
        key
    }

    /// A new key for the same deployment.
    pub fn successor(&self) -> Self {
        Self::generate_for(self.deployment())
    }

    pub fn deployment(&self) -> i64 {
        i64::from_be_bytes(std::array::from_fn(|index| self.secret[index]))
    }

    pub fn expose_hex(&self) -> String {
        hex::encode(self.secret)
    }

    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        keyed(&self.secret).chain_update(purpose).finalize().into_bytes().into()
    }

    pub(crate) fn first_workspace(&self) -> WorkspaceId {
        let digest =
            keyed(&[0; 32]).chain_update(&self.secret[..DEPLOYMENT_BYTES]).finalize().into_bytes();
        WorkspaceId(i64::from_be_bytes(std::array::from_fn(|index| digest[index])) & i64::MAX)
    }
}

impl FromStr for RootKey {
    type Err = Refusal;

    fn from_str(list: &str) -> Result<Self> {
        let refused = |problem| Refusal::invalid("root key", problem);
        let read = |text: &str| {
            let mut secret = [0; 32];
            hex::decode_to_slice(text.trim(), &mut secret)
                .map_err(|_| refused("it must be 64 hex digits, as from `openssl rand -hex 32`"))?;
            Ok(Self { secret, others: Vec::new() })
        };
        let mut others = list.split(',').map(read).collect::<Result<Vec<_>>>()?;
        let first = others.remove(0);
        if others.iter().any(|other| other.deployment() != first.deployment()) {
            return Err(refused(
                "these are keys of different deployments; make a new one with `outlay next-root-key`",
            ));
        }
        Ok(Self { others, ..first })
    }
}
