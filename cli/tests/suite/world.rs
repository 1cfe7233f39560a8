//! The servers that tests run against.

use std::{path::Path, sync::LazyLock, time::Duration};

use outlay::server::{GatewayOptions, PolicyOptions, Server, Settings};
use outlay_api::time::Micros;
use outlay_counters::Counters;
use outlay_keys::{Keys, RootKey};
use outlay_ledger::Store;
use outlay_runtime::Clock;
use outlay_testbed::{Cluster, Postgres, Redis, Wiring};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, SemaphorePermit},
};

use crate::tenant::{Caller, Tenant};

pub static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| Postgres::start().unwrap());
pub static REDIS: LazyLock<Redis> = LazyLock::new(|| Redis::start().unwrap());
/// Keeps parallel tests inside PostgreSQL's default of 100 connections.
static SEATS: Semaphore = Semaphore::const_new(4);

pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_outlay"))
}

#[derive(Clone)]
pub enum Stores {
    Sqlite,
    Postgres,
    At { database_url: String, redis_url: String },
}

/// All the services in this process, on a clock that the test moves.
pub struct World {
    pub clock: Clock,
    pub url: String,
    /// These four take effect at the next restart.
    pub policy: PolicyOptions,
    pub gateway: GatewayOptions,
    pub ticket_keys: String,
    pub checkpoint_keys: String,
    server: Option<Server>,
    /// Kept across restarts, or another test could take the port.
    listener: std::net::TcpListener,
    stores: Stores,
    pub root_key: RootKey,
    folder: TempDir,
    _seat: SemaphorePermit<'static>,
}

/// Real processes of each service.
pub struct Processes {
    pub cluster: Cluster,
    _seat: SemaphorePermit<'static>,
}

impl World {
    pub async fn start(stores: Stores) -> Self {
        let _seat = SEATS.acquire().await.unwrap();
        let stores = match stores {
            Stores::Postgres => Stores::At {
                database_url: POSTGRES.create_database().unwrap(),
                redis_url: REDIS.url(),
            },
            stores => stores,
        };
        let (clock, folder) =
            (Clock::manual(micros("2028-01-10T12:00:00Z")), TempDir::new().unwrap());
        let mut world = Self {
            clock,
            url: String::new(),
            listener: TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap(),
            policy: PolicyOptions::default(),
            gateway: GatewayOptions::default(),
            ticket_keys: "root".into(),
            checkpoint_keys: "root".into(),
            server: None,
            stores,
            root_key: RootKey::generate(),
            folder,
            _seat,
        };
        world.restart().await;
        world
    }

    pub async fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop().await.unwrap();
        }
    }

    /// Starts again on the same address and stores, with nothing in memory.
    pub async fn restart(&mut self) {
        self.stop().await;
        let listener = TcpListener::from_std(self.listener.try_clone().unwrap()).unwrap();
        let server = self.serve(listener, self.clock.clone()).await;
        self.url.clone_from(&server.url);
        self.server = Some(server);
    }

    /// Another server on the same stores.
    pub async fn replica(&self, address: &str, clock: Clock) -> Server {
        self.serve(TcpListener::bind(address).await.unwrap(), clock).await
    }

    async fn serve(&self, listener: TcpListener, clock: Clock) -> Server {
        let (store, counters) = match &self.stores {
            Stores::At { database_url, redis_url } => (
                Store::postgres(database_url).await.unwrap(),
                Counters::connect(redis_url).await.unwrap(),
            ),
            _ => (
                Store::sqlite(&self.folder.path().join("outlay.db")).await.unwrap(),
                Counters::in_memory(),
            ),
        };
        let keys = Keys::new(&self.root_key)
            .unwrap()
            .with_ticket_keys(&self.ticket_keys)
            .unwrap()
            .with_checkpoint_keys(&self.checkpoint_keys)
            .unwrap();
        Server::start(Settings {
            port: listener.into(),
            policy: self.policy.clone(),
            gateway: self.gateway.clone(),
            provider: Default::default(),
            store,
            counters,
            keys,
            clock,
        })
        .unwrap()
    }

    pub async fn allow_loopback_egress(&mut self) {
        self.policy.egress.allow_egress = vec!["127.0.0.1/32".parse().unwrap()];
        self.restart().await;
    }

    pub fn keys(&self) -> Keys {
        Keys::new(&self.root_key).unwrap()
    }

    pub fn operator_key(&self) -> String {
        self.keys().operator_key()
    }

    pub fn operator(&self) -> Caller {
        Caller::new(&self.url, &self.operator_key())
    }

    pub async fn tenant(&self, policy: &str) -> Tenant {
        Tenant::create(&self.url, &self.operator_key(), policy).await
    }

    pub fn set_time(&self, time: &str) {
        self.clock.set(micros(time));
    }

    pub fn pass(&self, time: Micros) {
        self.clock.set(self.clock.now() + time);
    }

    /// Runs SQL behind Outlay's back, and returns how many rows it changed.
    pub async fn sql(&self, sql: &str) -> sqlx::Result<u64> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        Ok(match &self.stores {
            Stores::At { database_url, .. } => {
                sql.execute(&mut PgConnection::connect(database_url).await?).await?.rows_affected()
            }
            _ => {
                let url = format!("sqlite://{}/outlay.db", self.folder.path().display());
                sql.execute(&mut SqliteConnection::connect(&url).await?).await?.rows_affected()
            }
        })
    }

    /// Bytes as an SQL literal.
    pub fn blob(&self, bytes: &[u8]) -> String {
        match self.stores {
            Stores::At { .. } => format!("'\\x{}'", hex::encode(bytes)),
            _ => format!("x'{}'", hex::encode(bytes)),
        }
    }

    /// Does what the owner of the database could: lifts its guard, and then runs SQL.
    pub async fn tamper(&self, sql: &str) -> u64 {
        let lift = match self.stores {
            Stores::At { .. } => {
                "DROP TRIGGER IF EXISTS entries_are_never_updated ON entries; DROP TRIGGER IF EXISTS entries_are_never_deleted ON entries"
            }
            _ => {
                "DROP TRIGGER IF EXISTS entries_are_never_updated; DROP TRIGGER IF EXISTS entries_are_never_deleted"
            }
        };
        self.sql(lift).await.unwrap();
        self.sql(sql).await.unwrap()
    }
}

impl Processes {
    pub async fn start(replicas: usize, wiring: Wiring, more: &[(&'static str, &str)]) -> Self {
        let _seat = SEATS.acquire().await.unwrap();
        let mut environment = vec![
            ("OUTLAY_ROOT_KEY", RootKey::generate().expose_hex()),
            ("OUTLAY_DATABASE_URL", POSTGRES.create_database().unwrap()),
            ("OUTLAY_REDIS_URL", REDIS.url()),
        ];
        environment.extend(more.iter().map(|&(name, value)| (name, value.into())));
        let borrowed: Vec<_> =
            environment.iter().map(|(name, value)| (*name, value.as_str())).collect();
        Self { cluster: Cluster::start(binary(), &borrowed, replicas, wiring).unwrap(), _seat }
    }

    /// The same workspace, as seen through each gateway.
    pub async fn tenants(&self, policy: &str) -> Vec<Tenant> {
        let tenant =
            Tenant::create(&self.cluster.gateways[0].url, &self.cluster.operator_key, policy).await;
        self.cluster.gateways.iter().map(|gateway| tenant.through(&gateway.url)).collect()
    }
}

pub fn micros(time: &str) -> Micros {
    time.parse::<jiff::Timestamp>().unwrap().as_microsecond()
}

/// Waits for something that happens in the background.
pub async fn eventually<T>(mut check: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..600 {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it did not happen within 30 s");
}
