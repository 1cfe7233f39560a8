//! Outlay's own tokens: JWTs that say who someone is, and never their role.

use std::ops::Range;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{Token, credential::Kind},
    time::{Micros, SECOND},
};
use serde::{Deserialize, Serialize};

const ISSUER: &str = "outlay";
const AUDIENCE: &str = "outlay";
/// A token is dated back this far, so that a replica with a slower clock takes it at once.
const CLOCK_SKEW: Micros = 30 * SECOND;

pub struct TokenKeys {
    signing: EncodingKey,
    checking: DecodingKey,
    validation: Validation,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    sub: String,
    nbf: i64,
    exp: i64,
    workspace: String,
    admission: i64,
    minted: bool,
    holder: Holder,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    sid: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Holder {
    Member,
    Agent,
    Executor,
}

impl TokenKeys {
    pub fn new(secret: &[u8]) -> Result<Self> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_issuer(&[ISSUER]);
        validation.set_audience(&[AUDIENCE]);
        validation.set_required_spec_claims(&["iss", "aud", "sub", "nbf", "exp"]);
        // Times are checked in `verify`, against Outlay's clock and with no leeway.
        validation.validate_exp = false;
        Ok(Self {
            signing: EncodingKey::from_secret(secret).map_err(Refusal::internal)?,
            checking: DecodingKey::from_secret(secret).map_err(Refusal::internal)?,
            validation,
        })
    }

    pub fn sign(
        &self,
        workspace: WorkspaceId,
        holder: Kind,
        validity: Range<Micros>,
    ) -> Result<String> {
        let (holder, token) = match holder {
            Kind::Member(token) => (Holder::Member, token),
            Kind::Agent(token) => (Holder::Agent, token),
            Kind::Executor(token) => (Holder::Executor, token),
            _ => return Err(Refusal::internal("a token is for a member, an agent or an executor")),
        };
        let claims = Claims {
            iss: ISSUER.into(),
            aud: AUDIENCE.into(),
            sub: token.subject,
            nbf: (validity.start - CLOCK_SKEW) / SECOND,
            exp: validity.end / SECOND,
            workspace: workspace.to_string(),
            admission: token.admission,
            minted: token.minted,
            holder,
            sid: token.session,
        };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.signing)
            .map_err(Refusal::internal)
    }

    pub fn verify(&self, text: &str, now: Micros) -> Result<(WorkspaceId, Kind)> {
        let Claims { sub, nbf, exp, workspace, admission, minted, holder, sid, .. } =
            jsonwebtoken::decode(text, &self.checking, &self.validation)
                .map_err(|_| crate::not_ours())?
                .claims;
        if !(nbf..exp).contains(&(now / SECOND)) {
            let message = "The token has expired, or is not valid yet. Get another.";
            return Err(Refusal::new(Reason::BadCredential, message));
        }
        let token = Token { subject: sub, admission, minted, session: sid };
        let kind = match holder {
            Holder::Member => Kind::Member(token),
            Holder::Agent => Kind::Agent(token),
            Holder::Executor => Kind::Executor(token),
        };
        Ok((workspace.parse()?, kind))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_well_signed_token_needs_every_claim_to_hold() {
        let keys = TokenKeys::new(&[7; 32]).unwrap();
        let accepts = |edit: fn(&mut Value)| {
            let mut claims = json!({
                "iss": ISSUER, "aud": AUDIENCE, "sub": "mem_1", "nbf": 900, "exp": 1001,
                "workspace": WorkspaceId(7).to_string(), "admission": 2, "minted": false,
                "holder": "member",
            });
            edit(&mut claims);
            claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            let token = jsonwebtoken::encode(&Header::default(), &claims, &keys.signing).unwrap();
            keys.verify(&token, 1000 * SECOND).is_ok()
        };
        assert!(accepts(|_| ()));
        assert!(!accepts(|claims| claims["nbf"] = json!(1001)));
        assert!(!accepts(|claims| claims["exp"] = json!(1000)));
        assert!(!accepts(|claims| claims["aud"] = Value::Null));
        assert!(!accepts(|claims| claims["aud"] = json!("another")));
        assert!(!accepts(|claims| claims["iss"] = Value::Null));
        assert!(!accepts(|claims| claims["iss"] = json!("another")));
    }
}
