//! The root key, and every credential that derives from it.
//!
//! Each credential carries a MAC, so junk is refused without a look-up. Whether a genuine one still
//! counts is for the workspace's configuration to say, which stores only its digest.

mod certificate;
mod checkpoint;
mod encryption;
mod root;
mod signing;
mod ticket;
mod token;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
pub use certificate::Certificate;
use hmac::{Hmac, KeyInit, Mac};
use outlay_api::{Reason, Refusal, Result, WorkspaceId, internal::credential::Kind, time::Micros};
pub use root::RootKey;
use sha2::{Digest, Sha256};
pub use signing::SigningSecret;

type HmacSha256 = Hmac<Sha256>;

const WORKSPACE_BYTES: usize = 8;
/// 144 random bits: even the root key's holder cannot make a key that matches a stored digest.
const RANDOM_BYTES: usize = 18;
const TAG_BYTES: usize = 16;
const BODY_BYTES: usize = WORKSPACE_BYTES + RANDOM_BYTES;

const OPERATOR_PREFIX: &str = "outlay_operator_";
const SERVICE_PREFIX: &str = "outlay_service_";

/// Who a new key is for.
#[derive(Clone, Copy, Debug)]
pub enum Holder {
    Agent,
    Executor,
    Invitee,
}

/// A key to show once, and the digest to store.
pub struct NewKey {
    pub text: String,
    pub digest: [u8; 32],
}

/// Everything that is derived from the root key.
pub struct Keys {
    credentials: HmacSha256,
    tokens: token::TokenKeys,
    /// The first mints, and all verify.
    tickets: Vec<HmacSha256>,
    fingerprints: HmacSha256,
    signing_secrets: HmacSha256,
    checkpoints: Vec<checkpoint::CheckpointKey>,
    sealing: aws_lc_rs::aead::LessSafeKey,
    certificate_seed: [u8; 32],
    first_workspace: WorkspaceId,
    /// Those of the other root keys, whose work is still accepted.
    others: Vec<Keys>,
}

impl Holder {
    const fn prefix(self) -> &'static str {
        match self {
            Self::Agent => "outlay_agent_",
            Self::Executor => "outlay_executor_",
            Self::Invitee => "outlay_invite_",
        }
    }
}

impl Keys {
    pub fn new(root: &RootKey) -> Result<Self> {
        let roots = || [root].into_iter().chain(&root.others);
        Ok(Self {
            credentials: keyed(&root.derive("credentials")),
            tokens: token::TokenKeys::new(&root.derive("tokens"))?,
            tickets: roots().map(ticket::key).collect(),
            fingerprints: keyed(&root.derive("fingerprints")),
            signing_secrets: keyed(&root.derive("signing secrets")),
            checkpoints: roots().map(checkpoint::CheckpointKey::of).collect::<Result<_>>()?,
            sealing: encryption::key(root)?,
            certificate_seed: root.derive("services' certificate"),
            first_workspace: root.first_workspace(),
            others: root.others.iter().map(Self::new).collect::<Result<_>>()?,
        })
    }

    /// The id of the workspace that a first start makes, so that racing replicas make only one.
    pub fn first_workspace(&self) -> WorkspaceId {
        self.first_workspace
    }

    pub fn issue(&self, holder: Holder, workspace: WorkspaceId) -> NewKey {
        let mut body = [0; BODY_BYTES];
        rand::fill(&mut body[WORKSPACE_BYTES..]);
        body[..WORKSPACE_BYTES].copy_from_slice(&workspace.0.to_be_bytes());
        let text = self.seal(holder.prefix(), &body);
        NewKey { digest: Sha256::digest(&text).into(), text }
    }

    pub fn operator_key(&self) -> String {
        self.seal(OPERATOR_PREFIX, &[0; BODY_BYTES])
    }

    /// What Outlay's services show each other. It opens no public method.
    pub fn service_key(&self) -> String {
        self.seal(SERVICE_PREFIX, &[0; BODY_BYTES])
    }

    pub fn is_service_key(&self, text: &str) -> bool {
        self.open(SERVICE_PREFIX, text).is_some()
    }

    pub fn sign_token(
        &self,
        workspace: WorkspaceId,
        holder: Kind,
        validity: std::ops::Range<Micros>,
    ) -> Result<String> {
        self.tokens.sign(workspace, holder, validity)
    }

    /// Checks that Outlay issued a public credential, and says what it claims to be.
    pub fn verify(&self, text: &str, now: Micros) -> Result<(WorkspaceId, Kind)> {
        for holder in [Holder::Agent, Holder::Executor, Holder::Invitee] {
            if let Some(workspace) = self.open(holder.prefix(), text) {
                let digest = Sha256::digest(text).to_vec().into();
                let kind = match holder {
                    Holder::Agent => Kind::AgentKey(digest),
                    Holder::Executor => Kind::ExecutorKey(digest),
                    Holder::Invitee => Kind::Invite(digest),
                };
                return Ok((workspace, kind));
            }
        }
        if self.open(OPERATOR_PREFIX, text).is_some() {
            return Ok((WorkspaceId::NONE, Kind::Operator(true)));
        }
        let verified = self.tokens.verify(text, now);
        verified.or_else(|refusal| {
            self.others.iter().find_map(|other| other.tokens.verify(text, now).ok()).ok_or(refusal)
        })
    }

    /// A hash that only Outlay can compute, so that storing it gives no way to test a guess.
    pub fn fingerprint(&self, digest: &[u8]) -> Vec<u8> {
        self.fingerprints.clone().chain_update(digest).finalize().into_bytes()[..TAG_BYTES].into()
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    fn seal(&self, prefix: &str, body: &[u8; BODY_BYTES]) -> String {
        let tag = self.mac(prefix, body).finalize().into_bytes();
        format!("{prefix}{}", URL_SAFE_NO_PAD.encode([body, &tag[..TAG_BYTES]].concat()))
    }

    fn open(&self, prefix: &str, text: &str) -> Option<WorkspaceId> {
        let sealed = URL_SAFE_NO_PAD.decode(text.strip_prefix(prefix)?).ok()?;
        let (body, tag) = sealed.split_first_chunk::<BODY_BYTES>()?;
        // The library accepts a tag of any length, down to one byte.
        if tag.len() != TAG_BYTES {
            return None;
        }
        self.all().find_map(|keys| keys.mac(prefix, body).verify_truncated_left(tag).ok())?;
        Some(WorkspaceId(i64::from_be_bytes(*body.first_chunk()?)))
    }

    fn mac(&self, prefix: &str, body: &[u8; BODY_BYTES]) -> HmacSha256 {
        self.credentials.clone().chain_update(prefix).chain_update(body)
    }
}

fn keyed(key: &[u8; 32]) -> HmacSha256 {
    // HMAC pads a short key with zeros to its block size.
    let mut block = [0; 64];
    block[..32].copy_from_slice(key);
    HmacSha256::new(&block.into())
}

fn not_ours() -> Refusal {
    Refusal::new(
        Reason::BadCredential,
        "This server did not issue that credential. Check that it was copied whole.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys() -> Keys {
        Keys::new(&RootKey::generate()).unwrap()
    }

    #[test]
    fn a_key_names_its_workspace_and_digest() {
        let keys = keys();
        let key = keys.issue(Holder::Agent, WorkspaceId(7));
        let expected = (WorkspaceId(7), Kind::AgentKey(key.digest.to_vec().into()));
        assert_eq!(keys.verify(&key.text, 0).unwrap(), expected);
    }

    #[test]
    fn an_altered_shortened_or_foreign_key_is_refused() {
        let keys = keys();
        let key = keys.issue(Holder::Agent, WorkspaceId(7)).text;
        for at in 0..key.len() {
            let other = if &key[at..=at] == "A" { "B" } else { "A" };
            let altered = format!("{}{other}{}", &key[..at], &key[at + 1..]);
            assert!(keys.verify(&altered, 0).is_err(), "altered at {at}");
            assert!(keys.verify(&key[..at], 0).is_err(), "cut at {at}");
        }
        assert!(keys.verify(&key.replace("_agent_", "_executor_"), 0).is_err());
        assert!(self::keys().verify(&key, 0).is_err());
    }

    #[test]
    fn the_service_key_and_the_operator_key_do_not_stand_for_each_other() {
        let keys = keys();
        assert!(keys.is_service_key(&keys.service_key()));
        assert!(keys.verify(&keys.service_key(), 0).is_err());
        assert!(!keys.is_service_key(&keys.operator_key()));
        assert!(!keys.is_service_key(&keys.operator_key().replace("operator", "service")));
    }
}
