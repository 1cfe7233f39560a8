//! `outlay serve ROLE`: one service, linked to the others over gRPC.

use std::sync::Arc;

use anyhow::Result;
use outlay_counters::Counters;
use outlay_keys::Keys;
use outlay_ledger::Store;
use outlay_runtime::{Clock, Link, Router, serve, telemetry::Telemetry};
use serde_json::json;

use super::{
    EgressOptions, GATEWAY_URL, GatewayOptions, Listen, PolicyOptions, ProviderOptions,
    data::shared_root_key, executor::ServeExecutor, options,
};
use crate::output::Output;

#[derive(clap::Subcommand)]
#[command(
    after_help = "Every service but the executor needs the same OUTLAY_ROOT_KEY: 64 hex digits."
)]
pub enum Role {
    #[command(flatten)]
    Core(Box<Core>),
    /// Holds payment credentials and pays; its own key is in OUTLAY_TOKEN
    Executor(ServeExecutor),
}

/// The services that share the root key.
#[derive(clap::Subcommand)]
pub enum Core {
    /// The public door: gRPC and JSON
    Gateway {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        policy: PolicyUrls,
        /// The approval service's replicas, with commas between
        #[arg(
            long,
            env = "OUTLAY_APPROVAL_URL",
            value_name = "URL",
            value_delimiter = ',',
            default_value = "http://127.0.0.1:7422"
        )]
        approval_url: Vec<String>,
        /// Where MCP clients reach the gateway [default: its address]
        #[arg(long, env = "OUTLAY_PUBLIC_URL", value_name = "URL", value_parser = options::link)]
        public_url: Option<String>,
        #[command(flatten)]
        options: GatewayOptions,
    },
    /// Decides spends and authors entries
    Policy {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        redis: RedisUrl,
        #[command(flatten)]
        ledger: LedgerUrls,
        #[command(flatten)]
        options: PolicyOptions,
    },
    /// Signs people in and takes their clicks
    Approval {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        redis: RedisUrl,
        #[command(flatten)]
        policy: PolicyUrls,
        /// Where people reach the gateway, for single sign-on to come back to
        #[arg(long, env = "OUTLAY_PUBLIC_URL", value_name = "URL", value_parser = options::link, default_value = GATEWAY_URL)]
        public_url: String,
        #[command(flatten)]
        provider: ProviderOptions,
    },
    /// Orders and stores entries
    Ledger {
        #[command(flatten)]
        listen: Listen,
        /// The PostgreSQL database
        #[arg(long, env = "OUTLAY_DATABASE_URL", hide_env_values = true, value_name = "URL")]
        database_url: String,
    },
    /// Delivers webhooks and pings
    Notifier {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        ledger: LedgerUrls,
        #[command(flatten)]
        policy: PolicyUrls,
        #[command(flatten)]
        egress: EgressOptions,
    },
}

#[derive(clap::Args)]
pub struct PolicyUrls {
    /// The policy service's replicas, with commas between
    #[arg(
        long,
        env = "OUTLAY_POLICY_URL",
        value_name = "URL",
        value_delimiter = ',',
        default_value = "http://127.0.0.1:7421"
    )]
    policy_url: Vec<String>,
}

#[derive(clap::Args)]
pub struct LedgerUrls {
    /// The ledger service's replicas, with commas between
    #[arg(
        long,
        env = "OUTLAY_LEDGER_URL",
        value_name = "URL",
        value_delimiter = ',',
        default_value = "http://127.0.0.1:7423"
    )]
    ledger_url: Vec<String>,
}

#[derive(clap::Args)]
pub struct RedisUrl {
    /// The Redis server
    #[arg(long, env = "OUTLAY_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: String,
}

impl Role {
    pub async fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Core(core) => core.run(output).await,
            Self::Executor(executor) => executor.run(output).await,
        }
    }
}

impl Core {
    async fn run(self, output: Output) -> Result<()> {
        let (name, port, listen) = match &self {
            Self::Gateway { listen, .. } => ("gateway", 7420, listen),
            Self::Policy { listen, .. } => ("policy", 7421, listen),
            Self::Approval { listen, .. } => ("approval", 7422, listen),
            Self::Ledger { listen, .. } => ("ledger", 7423, listen),
            Self::Notifier { listen, .. } => ("notifier", 7425, listen),
        };
        let (telemetry, stop) =
            (Telemetry::start(&format!("outlay-{name}"))?, super::stop_signal()?);
        let (keys, clock) = (Arc::new(options::keys(&shared_root_key()?)?), Clock::default());
        let listener = listen.bind(port).await?;
        let url = super::url_of(&listener)?;
        let announce = || {
            output.either(
                &json!({ "url": url }),
                &[format!("The {name} service is listening on {url}")],
            )
        };

        let service = match self {
            Self::Gateway { policy, approval_url, public_url, options, .. } => {
                let approval = Link::remote("its approval service", &approval_url, &keys)?;
                let parts = outlay_gateway::Parts {
                    policy: policy.link(&keys)?,
                    approval,
                    keys,
                    pages: super::pages::new(
                        &url,
                        public_url.as_deref(),
                        options.executor_url.as_deref(),
                    )?,
                    issuer: options.into_issuer()?,
                    clock,
                };
                announce()?;
                outlay_gateway::serve(parts, listener, stop).await?;
                telemetry.stop().await;
                return Ok(());
            }
            Self::Policy { redis, ledger, options, .. } => {
                let (links, egress) = options.into_parts(GATEWAY_URL);
                let ledger = ledger.link(&keys)?;
                let (counters, keys) = (redis.connect().await?, Arc::clone(&keys));
                outlay_policy::service(
                    outlay_policy::Parts { ledger, counters, keys, clock, links, egress },
                    stop.clone(),
                )
            }
            Self::Approval { redis, policy, public_url, provider, .. } => {
                let (policy, counters, keys) =
                    (policy.link(&keys)?, redis.connect().await?, Arc::clone(&keys));
                outlay_approval::service(outlay_approval::Parts {
                    policy,
                    counters,
                    keys,
                    clock,
                    provider: provider.into_provider(&public_url)?,
                })
            }
            Self::Ledger { database_url, .. } => outlay_ledger::service(
                Store::postgres(&database_url).await?,
                Arc::clone(&keys),
                clock,
            ),
            Self::Notifier { ledger, policy, egress, .. } => {
                let (ledger, policy, keys) =
                    (ledger.link(&keys)?, policy.link(&keys)?, Arc::clone(&keys));
                let parts =
                    outlay_notifier::Parts { ledger, policy, keys, clock, egress: egress.build() };
                tokio::spawn(stop.clone().run_until_cancelled_owned(outlay_notifier::run(parts)));
                // No one calls it, so its port has only health.
                Arc::new(Router::new("notifier", Arc::new(())))
            }
        };
        announce()?;
        serve::internal(listener, service, keys, stop).await?;
        telemetry.stop().await;
        Ok(())
    }
}

impl PolicyUrls {
    fn link(&self, keys: &Keys) -> Result<Link> {
        Link::remote("its policy service", &self.policy_url, keys)
    }
}

impl RedisUrl {
    async fn connect(&self) -> Result<Arc<Counters>> {
        Counters::connect(&self.redis_url).await.map(Arc::new)
    }
}

impl LedgerUrls {
    fn link(&self, keys: &Keys) -> Result<Link> {
        Link::remote("its ledger service", &self.ledger_url, keys)
    }
}
