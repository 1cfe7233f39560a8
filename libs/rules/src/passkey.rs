//! Checking a WebAuthn assertion. It needs nothing but the stored key, so an auditor can repeat it.
//!
//! Signature counters are not kept: synced passkeys have none, and each challenge works once.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256,
    VerificationAlgorithm,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use outlay_api::{
    Reason, Refusal, Result,
    v1::{Passkey, PasskeySignature},
};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::Config;

const USER_PRESENT_AND_VERIFIED: u8 = 0b101;
/// Several times a real one. It is stored with each later step of its spend.
const SIGNED_BYTES_MAX: usize = 2048;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    r#type: String,
    challenge: String,
    origin: String,
    #[serde(default)]
    cross_origin: bool,
}

/// Refuses unless one of a member's passkeys signed `challenge`.
pub fn check(
    config: &Config,
    member_id: &str,
    signature: Option<&PasskeySignature>,
    challenge: &str,
) -> Result<()> {
    let holds = |signature: &PasskeySignature| {
        let passkey = config
            .passkeys
            .get(&signature.passkey_id)
            .filter(|passkey| passkey.member_id == member_id)?;
        verify(passkey, signature, challenge)
    };
    let message = match signature {
        None => "This needs your passkey. Do it in the console.",
        Some(signature) if holds(signature).is_none() => {
            "That is not your passkey's signature of this. Try again."
        }
        Some(_) => return Ok(()),
    };
    Err(Refusal::new(Reason::PasskeyRequired, message))
}

pub fn approval(card_digest: &str) -> String {
    format!("approve {card_digest}")
}

pub fn public_key(passkey: &Passkey) -> Option<ParsedPublicKey> {
    let algorithm: &dyn VerificationAlgorithm = match passkey.algorithm {
        -7 => &ECDSA_P256_SHA256_ASN1,
        -8 => &ED25519,
        -257 => &RSA_PKCS1_2048_8192_SHA256,
        _ => return None,
    };
    ParsedPublicKey::new(algorithm, &passkey.public_key).ok()
}

/// The host of an origin at which a browser allows passkeys.
pub fn relying_party(origin: &str) -> Option<&str> {
    let (scheme, address) = origin.split_once("://")?;
    let host = address.split_once(':').map_or(address, |(host, _)| host);
    (scheme == "https" || (scheme == "http" && host.rsplit('.').next() == Some("localhost")))
        .then_some(host)
}

fn verify(passkey: &Passkey, signed: &PasskeySignature, challenge: &str) -> Option<()> {
    let client: ClientData = serde_json::from_slice(&signed.client_data).ok()?;
    let (party, rest) = signed.authenticator_data.split_first_chunk::<32>()?;
    let holds = signed.client_data.len() + signed.authenticator_data.len() <= SIGNED_BYTES_MAX
        && client.r#type == "webauthn.get"
        && client.challenge == URL_SAFE_NO_PAD.encode(challenge)
        && client.origin == passkey.origin
        && !client.cross_origin
        && party[..] == Sha256::digest(relying_party(&passkey.origin)?)[..]
        && rest.first()? & USER_PRESENT_AND_VERIFIED == USER_PRESENT_AND_VERIFIED;
    let message = [&signed.authenticator_data[..], &Sha256::digest(&signed.client_data)].concat();
    public_key(passkey).filter(|_| holds)?.verify_sig(&message, &signed.signature).ok()
}
