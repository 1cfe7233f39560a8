//! Counters that replicas share. A batch of operations, across workspaces, is one script call.

mod program;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use outlay_api::{Refusal, Result, internal::Verdict};
use outlay_runtime::batch::{self, Answer, Batcher};
use parking_lot::Mutex;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, IntoConnectionInfo, RedisResult,
    Script, ServerErrorKind, aio::MultiplexedConnection, io::tcp::TcpSettings,
};

use crate::{Lease, Operation};

/// Redis answers in well under a millisecond, or something is wrong.
const DEADLINE: Duration = Duration::from_secs(1);

pub struct Redis {
    server: Arc<Server>,
    batcher: Batcher<Operation, Result<Verdict>>,
}

struct Server {
    client: Client,
    connection: Mutex<Option<MultiplexedConnection>>,
    holds: Script,
    lease: Script,
}

impl Redis {
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        let address =
            url.into_connection_info().context("the Redis URL must be like redis://HOST:6379")?;
        let server = Arc::new(Server {
            client: Client::open(
                address.set_tcp_settings(TcpSettings::default().set_nodelay(true)),
            )?,
            connection: Mutex::default(),
            holds: Script::new(include_str!("holds.lua")),
            lease: Script::new(include_str!("lease.lua")),
        });
        let address = server.client.get_connection_info().addr();
        server.connection().await.with_context(|| format!("cannot reach Redis at {address}"))?;
        let batcher = Batcher::spawn({
            let server = Arc::clone(&server);
            move |batch| Arc::clone(&server).apply(batch)
        });
        Ok(Self { server, batcher })
    }

    pub async fn apply(&self, operation: Operation) -> Result<Verdict> {
        self.batcher.ask(operation).await?
    }

    pub async fn lease(&self, lease: &Lease, lifetime: Duration) -> Result<bool> {
        let script = &self.server.lease;
        let mut command = redis::cmd("EVALSHA");
        command
            .arg(script.get_hash())
            .arg(1)
            .arg(&lease.key)
            .arg(lease.holder)
            .arg(lifetime.as_millis());
        self.server.run(script, &command).await
    }

    pub async fn release(&self, lease: &Lease) -> Result<bool> {
        self.lease(lease, Duration::ZERO).await
    }
}

impl Server {
    async fn apply(self: Arc<Self>, mut batch: Vec<(Operation, Answer<Result<Verdict>>)>) {
        batch.sort_by_key(|(operation, _)| operation.workspace);
        let (operations, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let reply: Result<Vec<u8>> =
            async { self.run(&self.holds, &program::command(&self.holds, &operations)?).await }
                .await;
        for (index, answer) in answers.into_iter().enumerate() {
            let verdict = match reply.as_ref().map(|letters| letters.get(index)) {
                Ok(Some(b'F')) => Ok(Verdict::Fits),
                Ok(Some(b'O')) => Ok(Verdict::Over),
                Ok(Some(b'M')) => Ok(Verdict::Missing),
                Ok(_) => Err(Refusal::internal("Redis gave no verdict")),
                Err(refusal) => Err(refusal.clone()),
            };
            batch::answer(answer, verdict);
        }
    }

    /// Any error gets a new connection and one more try: the old one may lead to a server that has
    /// restarted or become a replica. That is safe because every script may be sent twice.
    async fn run<T: FromRedisValue>(&self, script: &Script, command: &Cmd) -> Result<T> {
        if let Ok(reply) = self.send(script, command).await {
            return Ok(reply);
        }
        *self.connection.lock() = None;
        self.send(script, command).await.map_err(|error| Refusal::unavailable("Redis", error))
    }

    async fn send<T: FromRedisValue>(&self, script: &Script, command: &Cmd) -> RedisResult<T> {
        let mut connection = self.connection().await?;
        match command.query_async(&mut connection).await {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                script.load_async(&mut connection).await?;
                command.query_async(&mut connection).await
            }
            reply => reply,
        }
    }

    async fn connection(&self) -> RedisResult<MultiplexedConnection> {
        if let Some(connection) = self.connection.lock().clone() {
            return Ok(connection);
        }
        let deadlines = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(DEADLINE))
            .set_response_timeout(Some(DEADLINE));
        let connection =
            self.client.get_multiplexed_async_connection_with_config(&deadlines).await?;
        Ok(self.connection.lock().insert(connection).clone())
    }
}
