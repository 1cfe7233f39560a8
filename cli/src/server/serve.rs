//! `outlay serve ROLE`: one service, linked to the others over gRPC.

use std::sync::Arc;

use anyhow::Result;
use outlay_counters::Counters;
use outlay_ledger::Store;
use outlay_runtime::{
    Clock, Link, Router, Service,
    monitor::Readiness,
    serve::{self, Port},
    telemetry::Telemetry,
};
use serde_json::json;

use super::{
    EgressOptions, GATEWAY_URL, GatewayOptions, Listen, PolicyOptions, ProviderOptions, PublicTls,
    data::shared_root_key, executor::ServeExecutor, listen::with_local_door, options,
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
        tls: PublicTls,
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
    /// Redis: redis://HOST, redis+cluster://HOST:PORT,… or redis+sentinel://HOST:PORT,…/NAME; rediss for TLS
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
        let (name, default_port, listen) = match &self {
            Self::Gateway { listen, .. } => ("gateway", 7420, listen),
            Self::Policy { listen, .. } => ("policy", 7421, listen),
            Self::Approval { listen, .. } => ("approval", 7422, listen),
            Self::Ledger { listen, .. } => ("ledger", 7423, listen),
            Self::Notifier { listen, .. } => ("notifier", 7425, listen),
        };
        let telemetry = Telemetry::start(&format!("outlay-{name}"))?;
        let stop = super::stop_signal()?;
        let root = shared_root_key()?;
        let (keys, clock) = (Arc::new(options::keys(&root)?), Clock::default());
        let link = |name, urls: &[String]| Link::remote(name, urls, &keys, listen.allow_plaintext);
        let policy_link = |urls: &PolicyUrls| link("its policy service", &urls.policy_url);
        let ledger_link = |urls: &LedgerUrls| link("its ledger service", &urls.ledger_url);
        let announce = async |port: &Port| {
            let url = port.url()?;
            let monitor_url = listen.monitor(&port.readiness, &stop).await?;
            let lines = [format!("The {name} service is listening on {url}")];
            anyhow::Ok(output.either(&json!({ "url": url, "monitorUrl": monitor_url }), &lines)?)
        };

        let (service, readiness): (Arc<dyn Service>, _) = match &self {
            Self::Gateway { tls, policy, approval_url, public_url, options, .. } => {
                let (ports, local_url) = with_local_door(listen.public(default_port, tls).await?)?;
                let pages = super::pages::new(
                    &local_url,
                    public_url.as_ref().unwrap_or(&ports[0].url()?),
                    options.executor_url.as_deref(),
                )?;
                let policy = policy_link(policy)?;
                let approval = link("its approval service", approval_url)?;
                let issuer = options.clone().into_issuer()?;
                announce(&ports[0]).await?;
                outlay_gateway::serve(
                    outlay_gateway::Parts { policy, approval, keys, issuer, clock, pages },
                    ports,
                    stop,
                )
                .await?;
                telemetry.stop().await;
                return Ok(());
            }
            Self::Policy { redis, ledger, options, .. } => {
                let (counters, readiness) = redis.connect().await?;
                let parts = outlay_policy::Parts {
                    ledger: ledger_link(ledger)?,
                    counters,
                    keys: Arc::clone(&keys),
                    clock,
                    links: options.links(GATEWAY_URL),
                    egress: options.egress.build(),
                    agent_rate: options.agent_rate(),
                };
                (outlay_policy::service(parts, stop.clone()), readiness)
            }
            Self::Approval { redis, policy, public_url, provider, .. } => {
                let provider = provider.clone().into_provider(public_url)?;
                let (counters, readiness) = redis.connect().await?;
                (
                    outlay_approval::service(outlay_approval::Parts {
                        policy: policy_link(policy)?,
                        counters,
                        keys: Arc::clone(&keys),
                        clock,
                        provider,
                    }),
                    readiness,
                )
            }
            Self::Ledger { database_url, .. } => {
                let store = Store::postgres(database_url).await?;
                store.claim(&root).await?;
                (
                    outlay_ledger::service(store.clone(), Arc::clone(&keys), clock),
                    super::readiness(Some(store), None),
                )
            }
            Self::Notifier { ledger, policy, egress, .. } => {
                let parts = outlay_notifier::Parts {
                    ledger: ledger_link(ledger)?,
                    policy: policy_link(policy)?,
                    keys: Arc::clone(&keys),
                    clock,
                    egress: egress.build(),
                };
                tokio::spawn(stop.clone().run_until_cancelled_owned(outlay_notifier::run(parts)));
                // No one calls it, so its port has only health.
                (Arc::new(Router::new("notifier", Arc::new(()))), Readiness::default())
            }
        };
        let port = Port { readiness, ..listen.internal(default_port, &keys).await? };
        announce(&port).await?;
        serve::internal(port, service, keys, stop).await?;
        telemetry.stop().await;
        Ok(())
    }
}

impl RedisUrl {
    async fn connect(&self) -> Result<(Arc<Counters>, Readiness)> {
        let counters = Arc::new(Counters::connect(&self.redis_url).await?);
        Ok((Arc::clone(&counters), super::readiness(None, Some(counters))))
    }
}
