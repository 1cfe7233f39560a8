//! `outlay up`: every service in one process.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use outlay_api::{Reason, Rpc, internal::credential::Kind, v1::CreateWorkspaceRequest};
use outlay_counters::Counters;
use outlay_keys::Keys;
use outlay_ledger::Store;
use outlay_runtime::{
    Clock, Context, Link,
    monitor::Readiness,
    serve::{CancellationToken, Port},
    telemetry::Telemetry,
};
use serde_json::json;
use tokio::task::JoinHandle;

use super::{
    DataFolder, GATEWAY_URL, GatewayOptions, Listen, PolicyOptions, ProviderOptions, PublicTls,
    executor, listen::with_local_door, options,
};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Up {
    #[command(flatten)]
    data: DataFolder,
    #[command(flatten)]
    listen: Listen,
    #[command(flatten)]
    tls: PublicTls,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    gateway: GatewayOptions,
    #[command(flatten)]
    provider: ProviderOptions,
    /// Keep the ledger in PostgreSQL, not SQLite
    #[arg(
        long,
        env = "OUTLAY_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL",
        requires = "redis_url"
    )]
    database_url: Option<String>,
    /// Keep the counters in Redis, not memory
    #[arg(
        long,
        env = "OUTLAY_REDIS_URL",
        hide_env_values = true,
        value_name = "URL",
        requires = "database_url"
    )]
    redis_url: Option<String>,
    /// The owner of the workspace that a first start makes
    #[arg(long, value_name = "EMAIL", default_value = "owner@localhost")]
    owner: String,
    /// Also run an executor, with this file's tools
    #[arg(long, env = "OUTLAY_EXECUTOR_CONFIG", value_name = "FILE")]
    executor: Option<PathBuf>,
    /// The address of that executor
    #[arg(
        long,
        env = "OUTLAY_EXECUTOR_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7424"
    )]
    executor_listen: String,
}

pub struct Settings {
    pub port: Port,
    pub policy: PolicyOptions,
    pub gateway: GatewayOptions,
    pub provider: ProviderOptions,
    pub store: Store,
    pub counters: Counters,
    pub keys: Keys,
    pub clock: Clock,
}

/// All the services, running in this process.
pub struct Server {
    pub url: String,
    /// Where this process calls itself.
    local_url: String,
    readiness: Readiness,
    pub keys: Arc<Keys>,
    policy: Link,
    store: Store,
    stop: CancellationToken,
    gateway: JoinHandle<Result<()>>,
}

impl Up {
    pub async fn run(mut self, output: Output) -> Result<()> {
        let (telemetry, stop) = (Telemetry::start("outlay")?, super::stop_signal()?);
        let port = self.listen.public(7420, &self.tls).await?;
        let root = self.data.root_key()?;
        let keys = options::keys(&root)?;
        let (store, counters) = match (&self.database_url, &self.redis_url) {
            (Some(database), Some(redis)) => {
                (Store::postgres(database).await?, Counters::connect(redis).await?)
            }
            _ => (Store::sqlite(&self.data.database()?).await?, Counters::in_memory()),
        };
        store.claim(&root).await?;
        let mut mounted = None;
        if let Some(config) = &self.executor {
            let door = self
                .listen
                .public_at("--executor-listen", &self.executor_listen, &self.tls)
                .await?;
            let (doors, local_url) = with_local_door(door)?;
            self.gateway.executor_url.get_or_insert(local_url);
            mounted = Some((config, doors));
        }
        let public_url = self.policy.public_url.clone();
        let settings = Settings {
            port,
            policy: self.policy,
            gateway: self.gateway,
            provider: self.provider,
            store,
            counters,
            keys,
            clock: Clock::default(),
        };
        let server = Server::start(settings)?;
        // Before the first invite is made, so that a bad file cannot lose it.
        let mounted = match mounted {
            Some((config, doors)) => {
                Some((executor::connect(config, &server.local_url).await?, doors))
            }
            None => None,
        };
        let executor_url = mounted.as_ref().map(|(_, doors)| doors[0].url()).transpose()?;
        let monitor_url = self.listen.monitor(&server.readiness, &stop).await?;
        let invite = server.create_first_workspace(&self.owner).await?;
        announce(
            &server,
            public_url.as_deref(),
            [executor_url, monitor_url],
            invite,
            &self.data,
            output,
        )?;
        match mounted {
            // It stops first, since it reports its last payments to the server.
            Some((executor, doors)) => executor.serve(doors, stop).await?,
            None => stop.cancelled().await,
        }
        server.stop().await?;
        telemetry.stop().await;
        Ok(())
    }
}

impl Server {
    pub fn start(
        Settings { port, policy, gateway, provider, store, counters, keys, clock }: Settings,
    ) -> Result<Self> {
        let (url, stop) = (port.url()?, CancellationToken::new());
        let (keys, counters) = (Arc::new(keys), Arc::new(counters));
        let readiness = super::readiness(Some(store.clone()), Some(Arc::clone(&counters)));
        let (ports, local_url) = with_local_door(Port { readiness: readiness.clone(), ..port })?;
        let provider = provider.into_provider(policy.public_url.as_deref().unwrap_or(&url))?;
        let pages = super::pages::new(
            &local_url,
            policy.public_url.as_ref().unwrap_or(&url),
            gateway.executor_url.as_deref(),
        )?;
        let notifier_egress = policy.egress.build();
        let issuer = gateway.into_issuer()?;
        let ledger =
            Link::local(outlay_ledger::service(store.clone(), Arc::clone(&keys), clock.clone()));
        let policy = outlay_policy::Parts {
            ledger: ledger.clone(),
            counters: Arc::clone(&counters),
            keys: Arc::clone(&keys),
            clock: clock.clone(),
            links: policy.links(&url),
            egress: policy.egress.build(),
            agent_rate: policy.agent_rate(),
        };
        let policy = Link::local(outlay_policy::service(policy, stop.clone()));
        let notifier = outlay_notifier::Parts {
            ledger,
            policy: policy.clone(),
            keys: Arc::clone(&keys),
            clock: clock.clone(),
            egress: notifier_egress,
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(outlay_notifier::run(notifier)));
        let approval = outlay_approval::Parts {
            policy: policy.clone(),
            counters,
            keys: Arc::clone(&keys),
            clock: clock.clone(),
            provider,
        };
        let approval = Link::local(outlay_approval::service(approval));
        let gateway = outlay_gateway::Parts {
            policy: policy.clone(),
            approval,
            keys: Arc::clone(&keys),
            issuer,
            pages,
            clock,
        };
        let gateway = tokio::spawn(outlay_gateway::serve(gateway, ports, stop.clone()));
        Ok(Self { url, local_url, readiness, keys, policy, store, stop, gateway })
    }

    /// Returns the owner's invite, or `None` if an earlier start made the workspace.
    pub async fn create_first_workspace(&self, owner: &str) -> Result<Option<String>> {
        let (workspace, method) = (self.keys.first_workspace(), CreateWorkspaceRequest::METHOD);
        let operator = Context { workspace, credential: Some(Kind::Operator(true)), method };
        let request = CreateWorkspaceRequest { name: "default".into(), owner: owner.into() };
        match self.policy.relay(operator, &request).await {
            Err(refusal) if refusal.reason() == Reason::AlreadyExists => Ok(None),
            created => Ok(Some(created?.invite)),
        }
    }

    /// Finishes the calls under way, and closes the store.
    pub async fn stop(self) -> Result<()> {
        self.stop.cancel();
        let served = self.gateway.await;
        self.store.close().await;
        served?
    }
}

fn announce(
    server: &Server,
    public_url: Option<&str>,
    [executor_url, monitor_url]: [Option<String>; 2],
    invite: Option<String>,
    data: &DataFolder,
    output: Output,
) -> Result<()> {
    let mut json = json!({ "url": server.url });
    let mut lines = vec![format!("Outlay is listening on {}", server.url)];
    if let Some(url) = executor_url {
        lines.push(executor::announcement(&url));
        json["executorUrl"] = url.into();
    }
    if let Some(url) = monitor_url {
        json["monitorUrl"] = url.into();
    }
    if let Some(invite) = invite {
        let operator_key = server.keys.operator_key();
        let url = public_url.unwrap_or(&server.url).trim_end_matches('/');
        lines.extend(
            ["", "A first workspace is ready. In another terminal, sign in as its owner:", ""]
                .map(String::from),
        );
        if url != GATEWAY_URL {
            lines.push(format!("  export OUTLAY_URL={url}"));
        }
        lines.push(format!("  outlay login {invite}"));
        lines.extend(
            ["", "Or do it in a browser, where you can add a passkey:", ""].map(String::from),
        );
        lines.extend([format!("  {url}/invite#{invite}"), String::new()]);
        lines.push(format!("The operator key, which creates more workspaces: {operator_key}"));
        (json["operatorKey"], json["invite"]) = (operator_key.into(), invite.into());
    } else {
        let data = data
            .data
            .as_ref()
            .map(|folder| format!(" --data {:?}", folder.display().to_string()))
            .unwrap_or_default();
        lines.push(format!("If you are locked out: OUTLAY_TOKEN=$(outlay operator-key{data}) outlay console --as EMAIL"));
    }
    Ok(output.either(&json, &lines)?)
}
