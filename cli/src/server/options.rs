//! The settings that `up` and `serve` share.

use std::{env, net::IpAddr, num::NonZero};

use anyhow::{Context, Result, ensure};
use outlay_approval::Provider;
use outlay_egress::{Egress, IpNet};
use outlay_gateway::Issuer;
use outlay_keys::{Keys, RootKey};
use outlay_policy::Links;

const TICKET_KEYS_VARIABLE: &str = "OUTLAY_TICKET_KEYS";
/// Several times what a busy, honest agent asks.
const AGENT_RATE_DEFAULT: u32 = 1000;
const CLIENT_SECRET_VARIABLE: &str = "OUTLAY_OIDC_CLIENT_SECRET";
const CHECKPOINT_KEYS_VARIABLE: &str = "OUTLAY_CHECKPOINT_KEYS";

#[derive(clap::Args, Clone, Default)]
pub struct PolicyOptions {
    /// Where people reach the gateway, for the links to cards [default: its address]
    #[arg(long, env = "OUTLAY_PUBLIC_URL", value_name = "URL", value_parser = link)]
    pub public_url: Option<String>,
    /// Your own page for a card, with {id} and {workspace} to fill in [default: PUBLIC_URL/confirm/{id}]
    #[arg(long, env = "OUTLAY_CARD_URL", value_name = "URL", value_parser = card_link)]
    pub card_url: Option<String>,
    /// Your own page for the queue, with {workspace} to fill in [default: PUBLIC_URL/confirm]
    #[arg(long, env = "OUTLAY_QUEUE_URL", value_name = "URL", value_parser = link)]
    pub queue_url: Option<String>,
    /// How many requests a second each agent may make of each replica [default: 1000]
    #[arg(long, env = "OUTLAY_AGENT_RATE", value_name = "N")]
    pub agent_rate: Option<NonZero<u32>>,
    #[command(flatten)]
    pub egress: EgressOptions,
}

#[derive(clap::Args, Clone, Default)]
pub struct EgressOptions {
    /// Internal networks that any workspace's resolvers and webhooks may be in, such as 127.0.0.1/32
    #[arg(long, env = "OUTLAY_ALLOW_EGRESS", value_name = "CIDR", value_parser = network, value_delimiter = ',')]
    pub allow_egress: Vec<IpNet>,
}

#[derive(clap::Args, Clone, Default)]
pub struct GatewayOptions {
    /// Accept members' JWTs that have this `iss`
    #[arg(long, env = "OUTLAY_JWT_ISSUER", value_name = "ISSUER", requires_all = ["jwt_audience", "jwks_url"])]
    pub jwt_issuer: Option<String>,
    /// The `aud` that they must have
    #[arg(long, env = "OUTLAY_JWT_AUDIENCE", value_name = "AUDIENCE", requires = "jwt_issuer")]
    pub jwt_audience: Option<String>,
    /// Where the issuer publishes its keys
    #[arg(long, env = "OUTLAY_JWKS_URL", value_name = "URL", requires = "jwt_issuer")]
    pub jwks_url: Option<String>,
    /// The executor through which MCP clients call paid tools
    #[arg(long, env = "OUTLAY_EXECUTOR_URL", value_name = "URL")]
    pub executor_url: Option<String>,
}

#[derive(clap::Args, Clone, Default)]
pub struct ProviderOptions {
    /// Let members sign in through this OpenID Connect provider; the secret is in OUTLAY_OIDC_CLIENT_SECRET
    #[arg(long, env = "OUTLAY_OIDC_ISSUER", value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,
    /// Outlay's client id there; its redirect URI is PUBLIC_URL/sign-in/callback
    #[arg(long, env = "OUTLAY_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
}

impl PolicyOptions {
    pub fn links(&self, gateway_url: &str) -> Links {
        let public_url = self.public_url.as_deref().unwrap_or(gateway_url).trim_end_matches('/');
        let queue = format!("{public_url}/confirm");
        Links {
            card: self.card_url.clone().unwrap_or_else(|| format!("{queue}/{{id}}")),
            queue: self.queue_url.clone().unwrap_or(queue),
        }
    }

    pub fn agent_rate(&self) -> u32 {
        self.agent_rate.map_or(AGENT_RATE_DEFAULT, NonZero::get)
    }
}

impl ProviderOptions {
    pub fn into_provider(self, public_url: &str) -> Result<Option<Provider>> {
        let Some((issuer, client_id)) = self.oidc_issuer.zip(self.oidc_client_id) else {
            return Ok(None);
        };
        let secret = env::var(CLIENT_SECRET_VARIABLE)
            .ok()
            .context(format!("single sign-on needs {CLIENT_SECRET_VARIABLE}"))?;
        // The console moves there for passkeys' sake, and a sign-in must come back to where it began.
        let public_url = public_url.trim_end_matches('/').replace("//127.0.0.1", "//localhost");
        Provider::new(issuer, client_id, secret, &public_url).map(Some)
    }
}

impl EgressOptions {
    pub fn build(&self) -> Egress {
        Egress::new(self.allow_egress.clone())
    }
}

impl GatewayOptions {
    pub fn into_issuer(self) -> Result<Option<Issuer>> {
        let issuer = self.jwt_issuer.zip(self.jwt_audience).zip(self.jwks_url);
        issuer.map(|((name, audience), keys_url)| Issuer::new(name, audience, keys_url)).transpose()
    }
}

/// The keys that derive from the root, with the ticket and checkpoint keys of the environment.
pub fn keys(root: &RootKey) -> Result<Keys> {
    let list = |variable| env::var(variable).unwrap_or_else(|_| "root".into());
    let keys = Keys::new(root)?
        .with_ticket_keys(&list(TICKET_KEYS_VARIABLE))
        .context(TICKET_KEYS_VARIABLE)?;
    keys.with_checkpoint_keys(&list(CHECKPOINT_KEYS_VARIABLE)).context(CHECKPOINT_KEYS_VARIABLE)
}

pub fn link(text: &str) -> Result<String> {
    ensure!(
        text.starts_with("http://") || text.starts_with("https://"),
        "write it like https://app.example.com"
    );
    let rest = text.replace("{id}", "").replace("{workspace}", "");
    ensure!(!rest.contains(['{', '}']), "only {{id}} and {{workspace}} are filled in");
    Ok(text.into())
}

fn card_link(text: &str) -> Result<String> {
    ensure!(
        text.contains("{id}"),
        "it must have {{id}} in it, as in https://app.example.com/cards/{{id}}"
    );
    link(text)
}

fn network(text: &str) -> Result<IpNet> {
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .ok()
        .context("write it like 10.1.0.0/16, or 127.0.0.1")
}
