//! Counters that replicas share. A batch of operations is one script call, or in a cluster one for
//! each of its shards.

mod program;
mod topology;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::Context;
use futures_util::future::join_all;
use outlay_api::{Refusal, Result, WorkspaceId, internal::Verdict, time::Micros};
use outlay_runtime::{
    batch::{self, Answer, Batcher},
    telemetry,
};
use parking_lot::Mutex;
use program::shard;
use redis::{Cmd, ErrorKind, FromRedisValue, RedisResult, Script, ServerErrorKind};
use topology::{Connection, Topology};
use tracing::Instrument;

use crate::{Lease, Operation};

const SCRIPTS: [&str; 2] = [include_str!("holds.lua"), include_str!("lease.lua")];
static HOLDS: LazyLock<Script> = LazyLock::new(|| Script::new(SCRIPTS[0]));
static LEASE: LazyLock<Script> = LazyLock::new(|| Script::new(SCRIPTS[1]));
/// Longer than anyone keeps a backup that they would restore unawares.
const WITNESS_SECONDS: u32 = 90 * 24 * 3600;

pub struct Redis {
    server: Arc<Server>,
    batcher: Batcher<Operation, Result<Verdict>>,
}

struct Server {
    topology: Topology,
    connection: Mutex<Option<Connection>>,
    /// Held while connecting, so that the calls that fail together make one new connection.
    connecting: tokio::sync::Mutex<()>,
}

impl Redis {
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        let (topology, address) = Topology::read(url)?;
        let server = Arc::new(Server {
            topology,
            connection: Mutex::default(),
            connecting: Default::default(),
        });
        server.connection().await.with_context(|| format!("cannot reach Redis at {address}"))?;
        let batcher = Batcher::spawn({
            let server = Arc::clone(&server);
            move |batch| Arc::clone(&server).apply(batch)
        });
        Ok(Self { server, batcher })
    }

    pub async fn apply(&self, operation: Operation) -> Result<Verdict> {
        self.batcher.ask(operation).instrument(telemetry::store_span("redis holds")).await?
    }

    pub async fn lease(&self, lease: &Lease, lifetime: Duration) -> Result<bool> {
        self.server
            .run(
                redis::cmd("EVALSHA")
                    .arg(LEASE.get_hash())
                    .arg(1)
                    .arg(&lease.key)
                    .arg(lease.holder)
                    .arg(lifetime.as_millis()),
            )
            .await
    }

    pub async fn release(&self, lease: &Lease) -> Result<bool> {
        self.lease(lease, Duration::ZERO).await
    }

    pub async fn witnessed(&self, workspace: WorkspaceId) -> Result<Micros> {
        let time: Option<String> =
            self.server.run(redis::cmd("GET").arg(witness_key(workspace))).await?;
        Ok(time.and_then(|time| time.parse().ok()).unwrap_or_default())
    }

    pub async fn witness(&self, workspace: WorkspaceId, time: Micros) -> Result<()> {
        self.server
            .run(
                redis::cmd("SET")
                    .arg(witness_key(workspace))
                    .arg(time)
                    .arg("EX")
                    .arg(WITNESS_SECONDS),
            )
            .await
    }
}

impl Server {
    async fn apply(self: Arc<Self>, mut batch: Vec<(Operation, Answer<Result<Verdict>>)>) {
        batch.sort_by_key(|(operation, _)| shard(operation));
        let (operations, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let is_cluster = matches!(self.topology, Topology::Cluster(_));
        let calls = || operations.chunk_by(|one, next| !is_cluster || shard(one) == shard(next));
        let replies = join_all(calls().map(async |operations| {
            self.run::<Vec<u8>>(&program::command(&HOLDS, operations)?).await
        }))
        .await;
        let verdicts = calls().zip(&replies).flat_map(|(operations, reply)| {
            (0..operations.len()).map(move |index| {
                match reply.as_ref().map(|letters| letters.get(index)) {
                    Ok(Some(b'F')) => Ok(Verdict::Fits),
                    Ok(Some(b'O')) => Ok(Verdict::Over),
                    Ok(Some(b'M')) => Ok(Verdict::Missing),
                    Ok(_) => Err(Refusal::internal("Redis gave no verdict")),
                    Err(refusal) => Err(refusal.clone()),
                }
            })
        });
        answers
            .into_iter()
            .zip(verdicts)
            .for_each(|(answer, verdict)| batch::answer(answer, verdict));
    }

    /// Any error gets a new connection and one more try: the old one may lead to a server that has
    /// restarted or become a replica. That is safe because every command may be sent twice.
    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        if let Ok(reply) = self.send(command).await {
            return Ok(reply);
        }
        *self.connection.lock() = None;
        self.send(command).await.map_err(|error| Refusal::unavailable("Redis", error))
    }

    async fn send<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let mut connection = self.connection().await?;
        match connection.query(command).await {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                // In a cluster this goes to every node, and one that is down must not fail the rest.
                for script in SCRIPTS {
                    drop(
                        connection
                            .query::<redis::Value>(redis::cmd("SCRIPT").arg("LOAD").arg(script))
                            .await,
                    );
                }
                connection.query(command).await
            }
            reply => reply,
        }
    }

    async fn connection(&self) -> RedisResult<Connection> {
        if let Some(connection) = self.connection.lock().clone() {
            return Ok(connection);
        }
        let connecting = async {
            let _alone = self.connecting.lock().await;
            let made = self.connection.lock().clone();
            let connection = if let Some(made) = made {
                made
            } else {
                Box::pin(self.topology.connect()).await?
            };
            Ok(self.connection.lock().insert(connection).clone())
        };
        tokio::time::timeout(Duration::from_secs(2), connecting)
            .await
            .map_err(std::io::Error::from)?
    }
}

fn witness_key(workspace: WorkspaceId) -> String {
    format!("outlay:{{{workspace}}}:witness")
}
