//! The secrets that sign Outlay's calls to a workspace's webhooks and resolvers.

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::Mac;
use outlay_api::{
    WorkspaceId,
    time::{Micros, SECOND},
};

use crate::{Keys, keyed};

/// A Standard Webhooks secret.
pub struct SigningSecret([u8; 32]);

impl Keys {
    /// The secret that signs Outlay's calls to one of a workspace's endpoints. It is never stored.
    pub fn signing_secret(&self, workspace: WorkspaceId, secret_id: &str) -> SigningSecret {
        let mac = self.signing_secrets.clone().chain_update(workspace.0.to_be_bytes());
        SigningSecret(mac.chain_update(secret_id).finalize().into_bytes().into())
    }

    /// The same under each root key, so that a receiver's secret works until its root is dropped.
    pub fn signing_secrets(&self, workspace: WorkspaceId, secret_id: &str) -> Vec<SigningSecret> {
        self.all().map(|keys| keys.signing_secret(workspace, secret_id)).collect()
    }
}

impl SigningSecret {
    pub fn expose(&self) -> String {
        format!("whsec_{}", STANDARD.encode(self.0))
    }

    /// The headers of a Standard Webhooks message, signed with each of some secrets.
    pub fn headers(
        secrets: &[Self],
        id: &str,
        now: Micros,
        body: &str,
    ) -> [(&'static str, String); 3] {
        let seconds = now / SECOND;
        let signatures: Vec<_> =
            secrets.iter().map(|secret| secret.sign(id, seconds, body)).collect();
        [
            ("webhook-id", id.into()),
            ("webhook-timestamp", seconds.to_string()),
            ("webhook-signature", signatures.join(" ")),
        ]
    }

    fn sign(&self, id: &str, seconds: i64, body: &str) -> String {
        let mac = keyed(&self.0).chain_update(format!("{id}.{seconds}.")).chain_update(body);
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    }
}
