//! Where Redis is: one server, a primary that sentinels name, or a cluster.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use outlay_runtime::is_loopback;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, RedisResult, TlsMode,
    aio::MultiplexedConnection,
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    io::tcp::TcpSettings,
    sentinel::{Sentinel, SentinelNodeConnectionInfo},
};

/// Redis answers in well under a millisecond, or something is wrong.
const DEADLINE: Duration = Duration::from_secs(1);
const PLAINTEXT: &str = "?plaintext";
const FORMS: &str = "the Redis URL must be like redis://HOST:6379, redis+cluster://HOST:PORT,HOST:PORT or redis+sentinel://HOST:PORT,HOST:PORT/NAME, with rediss for TLS";

pub enum Topology {
    Single(Client),
    Sentinels { sentinels: Vec<ConnectionInfo>, name: String, primary: SentinelNodeConnectionInfo },
    Cluster(Box<ClusterClient>),
}

#[derive(Clone)]
pub enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Topology {
    /// Also returns its addresses, for errors, without any password.
    pub fn read(url: &str) -> Result<(Self, String)> {
        let (url, may_be_plain) =
            url.strip_suffix(PLAINTEXT).map_or((url, false), |url| (url, true));
        let (scheme, rest) = url.split_once("://").context(FORMS)?;
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let node = |url: String| {
            let node = url.into_connection_info().ok().context(FORMS)?;
            ensure!(
                may_be_plain
                    || !matches!(node.addr(), ConnectionAddr::Tcp(host, _) if !is_loopback(host)),
                "Redis at {hosts} would be called unencrypted. Write rediss for redis, or end the URL with {PLAINTEXT}"
            );
            Ok(node.set_tcp_settings(no_delay()))
        };
        let nodes = || {
            hosts
                .split(',')
                .map(|host| node(format!("{scheme}://{login}{host}")))
                .collect::<Result<Vec<_>>>()
        };
        let topology = match kind {
            "" => Self::Single(Client::open(node(url.into())?)?),
            "cluster" => {
                let client = ClusterClient::builder(nodes()?)
                    .tcp_settings(no_delay())
                    .connection_timeout(DEADLINE)
                    .response_timeout(DEADLINE);
                Self::Cluster(
                    client.retries(3).min_retry_wait(10).max_retry_wait(200).build()?.into(),
                )
            }
            "sentinel" if !path.is_empty() => {
                let sentinels = nodes()?;
                let mut primary = SentinelNodeConnectionInfo::default()
                    .set_tcp_settings(no_delay())
                    .set_redis_connection_info(sentinels[0].redis_settings().clone());
                if matches!(sentinels[0].addr(), ConnectionAddr::TcpTls { .. }) {
                    primary = primary.set_tls_mode(TlsMode::Secure);
                }
                Self::Sentinels { sentinels, name: path.into(), primary }
            }
            _ => anyhow::bail!(FORMS),
        };
        Ok((topology, hosts.into()))
    }

    pub async fn connect(&self) -> RedisResult<Connection> {
        let client = match self {
            Self::Single(client) => client.clone(),
            Self::Sentinels { sentinels, name, primary } => {
                Sentinel::build(sentinels.clone())?.async_master_for(name, Some(primary)).await?
            }
            Self::Cluster(client) => {
                return client.get_async_connection().await.map(Connection::Cluster);
            }
        };
        let deadlines = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(DEADLINE))
            .set_response_timeout(Some(DEADLINE));
        client
            .get_multiplexed_async_connection_with_config(&deadlines)
            .await
            .map(Connection::Single)
    }
}

impl Connection {
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Single(connection) => command.query_async(connection).await,
            Self::Cluster(connection) => command.query_async(connection).await,
        }
    }
}

fn no_delay() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}
