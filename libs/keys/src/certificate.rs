//! What Outlay's services show each other in mutual TLS. It derives from the root key, so there is no
//! certificate to issue or renew.

use outlay_api::{Refusal, Result};
use rcgen::{CertificateParams, KeyPair};

use crate::Keys;

/// RFC 8410's encoding of an Ed25519 key, up to its seed.
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// All in PEM.
pub struct Certificate {
    pub own: String,
    pub key: String,
    /// Its own, and that of each other root key.
    pub trusted: String,
}

impl Certificate {
    pub const NAME: &str = "service.outlay.invalid";
}

impl Keys {
    pub fn certificate(&self) -> Result<Certificate> {
        let make = |keys: &Self| {
            let key = KeyPair::try_from([PKCS8_PREFIX, &keys.certificate_seed].concat())?;
            Ok((
                CertificateParams::new([Certificate::NAME.into()])?.self_signed(&key)?.pem(),
                key.serialize_pem(),
            ))
        };
        let mut made = self
            .all()
            .map(make)
            .collect::<Result<Vec<_>, rcgen::Error>>()
            .map_err(Refusal::internal)?;
        let trusted = made.iter().map(|(certificate, _)| certificate.as_str()).collect();
        let (own, key) = made.swap_remove(0);
        Ok(Certificate { own, key, trusted })
    }
}
