//! Single sign-on: OpenID Connect's code flow, with PKCE.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::Method;
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{BeginSessionRequest, OutsideToken, SealedCode},
    time::{MINUTE, Micros},
    v1::{
        FinishSingleSignOnRequest, Session, StartSingleSignOnRequest, StartSingleSignOnResponse,
        sign_in,
    },
};
use outlay_egress::{Egress, Url, body};
use outlay_issuer::{Issuer, Person};
use outlay_runtime::Context;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use crate::{Parts, code, session};

const FLOW: &str = "single sign-on";
const FLOW_LIFETIME: Micros = 10 * MINUTE;

pub struct Provider {
    issuer: String,
    client_id: String,
    client_secret: String,
    redirect_url: String,
    egress: Egress,
    /// Found at the first sign-in, so that Outlay starts while the provider is down.
    discovered: OnceCell<(Endpoints, Issuer)>,
}

#[derive(Deserialize)]
struct Endpoints {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    userinfo_endpoint: Option<String>,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

pub async fn start(
    parts: Arc<Parts>,
    call: Context,
    request: StartSingleSignOnRequest,
) -> Result<StartSingleSignOnResponse> {
    let provider = provider(&parts)?;
    let workspace = call.within(&request.workspace_id, &parts.keys)?.workspace.0;
    let verifier = URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
    let mut url =
        Url::parse(&provider.discover().await?.0.authorization_endpoint).map_err(unavailable)?;
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("scope", "openid email"),
        ("client_id", &provider.client_id),
        ("redirect_uri", &provider.redirect_url),
        ("state", &derive("state", &verifier)),
        ("nonce", &derive("nonce", &verifier)),
        ("code_challenge", &derive("", &verifier)),
        ("code_challenge_method", "S256"),
    ]);
    let flow = code::seal(
        &parts,
        FLOW,
        FLOW_LIFETIME,
        SealedCode { workspace, challenge: verifier, ..Default::default() },
    )?;
    Ok(StartSingleSignOnResponse { url: url.into(), flow })
}

pub async fn finish(
    parts: Arc<Parts>,
    call: Context,
    request: FinishSingleSignOnRequest,
) -> Result<Session> {
    let (SealedCode { workspace, challenge: verifier, .. }, once) =
        code::open(&parts, FLOW, &request.flow)?;
    if request.state != derive("state", &verifier) {
        return Err(refused("This browser did not begin that sign-in"));
    }
    let outside = Some(provider(&parts)?.identify(&parts, &request.code, &verifier).await?);
    let call = Context { workspace: WorkspaceId(workspace), ..call };
    session::begin(
        &parts,
        call,
        (sign_in::Method::SingleSignOn, true),
        &once,
        BeginSessionRequest { outside, ..Default::default() },
    )
    .await
}

impl Provider {
    pub fn new(
        issuer: String,
        client_id: String,
        client_secret: String,
        public_url: &str,
    ) -> anyhow::Result<Self> {
        let egress = Egress::to_operators(&issuer).context("the OpenID Connect issuer")?;
        let redirect_url = format!("{public_url}/sign-in/callback");
        Ok(Self {
            issuer,
            client_id,
            client_secret,
            redirect_url,
            egress,
            discovered: OnceCell::new(),
        })
    }

    async fn discover(&self) -> Result<&(Endpoints, Issuer)> {
        let fetch = async || {
            let asked = self.issuer.trim_end_matches('/');
            let endpoints: Endpoints = serde_json::from_str(
                &self.egress.get(&format!("{asked}/.well-known/openid-configuration")).await?,
            )?;
            ensure!(
                endpoints.issuer.trim_end_matches('/') == asked,
                "it calls itself {}",
                endpoints.issuer
            );
            self.egress.check(&endpoints.authorization_endpoint)?;
            let issuer = Issuer::new(
                endpoints.issuer.clone(),
                self.client_id.clone(),
                endpoints.jwks_uri.clone(),
            )?;
            Ok((endpoints, issuer))
        };
        self.discovered
            .get_or_try_init(fetch)
            .await
            .map_err(|error: anyhow::Error| unavailable(format!("{error:#}")))
    }

    async fn identify(&self, parts: &Parts, code: &str, verifier: &str) -> Result<OutsideToken> {
        let (endpoints, issuer) = self.discover().await?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_url),
            ("code_verifier", verifier),
        ];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let [id, secret] = [&self.client_id, &self.client_secret]
            .map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
        let request =
            self.egress.request(Method::POST, &endpoints.token_endpoint).map_err(unavailable)?;
        let request = request
            .basic_auth(id, Some(secret))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form);
        let tokens = body(request).await.map_err(|error| {
            refused(&format!("The provider gave no token: {}", error.root_cause()))
        })?;
        let tokens: Tokens =
            serde_json::from_str(&tokens).map_err(|_| refused("The provider gave no ID token"))?;

        let claims = issuer.claims(&tokens.id_token, parts.clock.now()).await?;
        if claims.nonce != Some(derive("nonce", verifier)) {
            return Err(refused("The provider's token is for another sign-in"));
        }
        let Some(url) =
            endpoints.userinfo_endpoint.as_ref().filter(|_| claims.person.email.is_none())
        else {
            return issuer.holder(claims.person);
        };
        let info = body(
            self.egress
                .request(Method::GET, url)
                .map_err(unavailable)?
                .bearer_auth(&tokens.access_token),
        )
        .await
        .map_err(unavailable)?;
        let person = serde_json::from_str(&info)
            .ok()
            .filter(|person: &Person| person.sub.is_some() && person.sub == claims.person.sub);
        issuer.holder(
            person
                .ok_or_else(|| refused("The provider's user info is not about the same person"))?,
        )
    }
}

fn provider(parts: &Parts) -> Result<&Provider> {
    parts.provider.as_ref().ok_or_else(|| {
        Refusal::new(
            Reason::NotFound,
            "Single sign-on is not set up here. Use a passkey or an invite.",
        )
    })
}

/// With no purpose, it is PKCE's challenge.
fn derive(purpose: &str, verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::new().chain_update(purpose).chain_update(verifier).finalize())
}

fn refused(cause: &str) -> Refusal {
    Refusal::new(Reason::BadCredential, format!("{cause}. Start again."))
}

fn unavailable(cause: impl std::fmt::Display) -> Refusal {
    Refusal::unavailable("the sign-in provider", cause)
}
