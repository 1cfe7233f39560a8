//! Tokens from an outside issuer, checked against the keys that it publishes (JWKS).
//!
//! Such a token proves an address and nothing more. The workspace says whose it is, and their role.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{OutsideToken, credential::Kind},
    time::{MINUTE, Micros, SECOND},
};
use outlay_egress::Egress;
use serde::Deserialize;
use tokio::sync::Mutex;

/// A key that the issuer withdraws stops working within this time.
const KEYS_LIFETIME: Micros = 5 * MINUTE;
/// An unknown key id asks for the keys again, but no flood of them more often than this.
const FETCH_INTERVAL: Micros = 5 * SECOND;

pub struct Issuer {
    name: String,
    audience: String,
    keys_url: String,
    egress: Egress,
    published: parking_lot::Mutex<Arc<Published>>,
    /// When the keys were last asked for. Held while they are.
    last_fetch: Mutex<Micros>,
}

#[derive(Default)]
struct Published {
    keys: Vec<Jwk>,
    expiry: Micros,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Claims {
    /// A NumericDate may have a fraction.
    exp: f64,
    nbf: Option<f64>,
    #[serde(flatten)]
    pub person: Person,
    pub nonce: Option<String>,
    outlay_workspace: Option<String>,
}

/// What a token, or a provider's user info, says of its holder.
#[derive(Deserialize)]
pub struct Person {
    pub sub: Option<String>,
    pub email: Option<String>,
    email_verified: Option<bool>,
}

impl Issuer {
    pub fn new(name: String, audience: String, keys_url: String) -> anyhow::Result<Self> {
        let egress = Egress::to_operators(&keys_url).context("the JWKS URL")?;
        Ok(Self {
            name,
            audience,
            keys_url,
            egress,
            published: Default::default(),
            last_fetch: Mutex::new(0),
        })
    }

    /// Whether a credential is a JWT that is signed with a public key, as Outlay's own never are.
    pub fn may_have_issued(token: &str) -> bool {
        token.starts_with("ey")
            && jsonwebtoken::decode_header(token)
                .is_ok_and(|header| header.alg.family() != AlgorithmFamily::Hmac)
    }

    /// The token's holder, and the workspace that it is confined to, if any.
    pub async fn verify(&self, token: &str, now: Micros) -> Result<(Option<WorkspaceId>, Kind)> {
        let claims = self.claims(token, now).await?;
        let workspace =
            claims.outlay_workspace.map(|id| id.parse()).transpose().map_err(refused)?;
        Ok((workspace, Kind::Outside(self.holder(claims.person)?)))
    }

    pub fn holder(&self, person: Person) -> Result<OutsideToken> {
        let email = person.email.filter(|_| person.email_verified == Some(true));
        let email = email
            .ok_or_else(|| refused("it does not have an `email`, and `email_verified: true`"))?;
        Ok(OutsideToken { issuer: self.name.clone(), email })
    }

    /// What a token says, if it is this issuer's, for this audience, and valid now.
    pub async fn claims(&self, token: &str, now: Micros) -> Result<Claims> {
        let header = jsonwebtoken::decode_header(token).map_err(refused)?;
        let key = self.key(header.kid.as_deref(), now).await?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.name]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        // Times are checked below, against Outlay's clock and with no leeway.
        validation.validate_exp = false;
        let claims: Claims =
            jsonwebtoken::decode(token, &key, &validation).map_err(refused)?.claims;
        let seconds = Duration::from_micros(now.unsigned_abs()).as_secs_f64();
        if !(claims.nbf.unwrap_or_default()..claims.exp).contains(&seconds) {
            return Err(refused("it has expired, or is not valid yet"));
        }
        Ok(claims)
    }

    async fn key(&self, id: Option<&str>, now: Micros) -> Result<DecodingKey> {
        let find = || {
            let published = self.published();
            let is_only = id.is_none() && published.keys.len() == 1;
            let key =
                published.keys.iter().find(|key| is_only || key.common.key_id.as_deref() == id);
            key.filter(|_| now < published.expiry).map(DecodingKey::from_jwk)
        };
        if find().is_none() {
            self.fetch(now).await?;
        }
        find()
            .ok_or_else(|| refused("its `kid` names no key that its issuer publishes"))?
            .map_err(refused)
    }

    async fn fetch(&self, now: Micros) -> Result<()> {
        let unavailable = |cause: String| Refusal::unavailable("the token's issuer", cause);
        let mut last_fetch = self.last_fetch.lock().await;
        if now >= *last_fetch + FETCH_INTERVAL {
            *last_fetch = now;
            let json = self
                .egress
                .get(&self.keys_url)
                .await
                .map_err(|error| unavailable(format!("{error:#}")))?;
            let set: KeySet =
                serde_json::from_str(&json).map_err(|error| unavailable(error.to_string()))?;
            // A key of a kind that is not known here must not spoil the others.
            let keys =
                set.keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect();
            *self.published.lock() = Arc::new(Published { keys, expiry: now + KEYS_LIFETIME });
        }
        if now >= self.published().expiry {
            return Err(unavailable("its keys could not be fetched a moment ago".into()));
        }
        Ok(())
    }

    fn published(&self) -> Arc<Published> {
        Arc::clone(&self.published.lock())
    }
}

fn refused(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(Reason::BadCredential, format!("The token is refused: {cause}. Get another."))
}
