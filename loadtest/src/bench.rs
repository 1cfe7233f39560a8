//! Everything that is measured, started once.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use outlay_testbed::{Cluster, Outlay, Postgres, Redis, Wiring};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::{
    drive::{Load, Run, drive},
    opa::Opa,
    outlay::{Deployment, Tenants},
    processes::{Process, cpu_micros, resident_megabytes},
    workload::Workload,
};

pub const IN_FLIGHT: usize = 256;

pub struct Bench {
    pub load: Load,
    pub rounds: u8,
    pub binary: PathBuf,
    pub postgres: Postgres,
    pub redis: Redis,
    pub opa: Opa,
    pub deployment: Deployment,
    pub cluster: Cluster,
    pub spread: Arc<Tenants>,
}

/// `outlay up` on SQLite.
pub struct Lone {
    pub server: Outlay,
    pub tenants: Arc<Tenants>,
    _data: TempDir,
}

/// A run, and in words what it cost each process.
pub struct Costed(pub Run, pub String);

impl Bench {
    pub async fn start(
        agents: usize,
        length: Duration,
        rounds: u8,
        replicas: usize,
    ) -> Result<Self> {
        let (opa, postgres, redis, binary) = (
            Opa::start()?,
            Postgres::start()?,
            Redis::start()?,
            std::env::current_exe()?.with_file_name("outlay"),
        );
        recycle_log(&postgres).await?;
        let root_key = format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
        let (database_url, redis_url, traces) =
            (postgres.create_database()?, redis.url(), telemetry());
        let mut environment = vec![
            ("OUTLAY_ROOT_KEY", &*root_key),
            ("OUTLAY_DATABASE_URL", &database_url),
            ("OUTLAY_REDIS_URL", &redis_url),
        ];
        environment.extend(traces.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let cluster = Cluster::start(&binary, &environment, replicas, Wiring::Shared)?;
        let deployment = Deployment {
            url: cluster.gateways[0].url.clone(),
            operator_key: cluster.operator_key.clone(),
        };
        let spread = Tenants::set_up(&deployment, Workload::Spread, agents).await?;
        let bench = Self {
            load: Load { agents, length, rate: None },
            rounds,
            binary,
            postgres,
            redis,
            opa,
            deployment,
            cluster,
            spread,
        };
        bench.spread.run(IN_FLIGHT, 1, bench.warm_up()).await?;
        bench.run_opa(IN_FLIGHT, bench.warm_up()).await?;
        Ok(bench)
    }

    pub fn warm_up(&self) -> Load {
        Load { length: self.load.length.min(Duration::from_secs(2)), ..self.load }
    }

    pub async fn lone(&self) -> Result<Lone> {
        let data = TempDir::new()?;
        let server = Outlay::start(
            Outlay::command(&self.binary)
                .envs(telemetry())
                .arg("up")
                .arg("--data")
                .arg(data.path()),
        )?;
        let operator_key =
            server.announcement["operatorKey"].as_str().context("no operator key")?.into();
        let tenants = Tenants::set_up(
            &Deployment { url: server.url.clone(), operator_key },
            Workload::Spread,
            self.load.agents,
        )
        .await?;
        tenants.run(IN_FLIGHT, 1, self.warm_up()).await?;
        Ok(Lone { server, tenants, _data: data })
    }

    pub async fn run_outlay(
        &self,
        tenants: &Arc<Tenants>,
        in_flight: usize,
        batch: usize,
        load: Load,
    ) -> Result<Costed> {
        let Cluster { gateways, policies, ledgers, .. } = &self.cluster;
        let services =
            [("gateway", &gateways[..1]), ("policy", policies), ("ledger", ledgers)].into_iter();
        let services = services.flat_map(|(name, replicas)| {
            replicas.iter().map(move |replica| (name, replica.daemon.id()))
        });
        costed(
            services
                .chain([
                    ("Redis", self.redis.daemon.id()),
                    ("PostgreSQL", self.postgres.daemon.id()),
                ])
                .collect(),
            tenants.run(in_flight, batch, load),
        )
        .await
    }

    pub async fn run_opa(&self, in_flight: usize, load: Load) -> Result<Costed> {
        costed(vec![("OPA", self.opa.daemon.id())], drive(self.opa.callers(in_flight).await?, load))
            .await
    }
}

impl Lone {
    pub async fn run(&self, in_flight: usize, load: Load) -> Result<Costed> {
        costed(vec![("outlay up", self.server.daemon.id())], self.tenants.run(in_flight, 1, load))
            .await
    }
}

pub async fn costed(
    mut processes: Vec<Process>,
    running: impl Future<Output = Result<Run>>,
) -> Result<Costed> {
    processes.push(("generator", std::process::id()));
    let before: Vec<_> = processes.iter().map(cpu_micros).collect();
    let run = running.await?;
    let cost = |(process, before): (&Process, u64)| {
        let tenths = 10 * cpu_micros(process).saturating_sub(before) / run.decisions.max(1);
        format!(
            "{} {}.{} µs {} MB",
            process.0,
            tenths / 10,
            tenths % 10,
            resident_megabytes(process)
        )
    };
    let costs = processes.iter().zip(before).map(cost).collect::<Vec<_>>().join(", ");
    Ok(Costed(run, costs))
}

/// Gives PostgreSQL the spare log files of a server that has run for a while. A new one stops every
/// commit, the baseline's too, to make each file.
async fn recycle_log(postgres: &Postgres) -> Result<()> {
    let mut connection = PgConnection::connect(&postgres.create_database()?).await?;
    let fill = "SELECT count(pg_logical_emit_message(true, '', repeat('x', 1 << 20))) FROM generate_series(1, 500)";
    for sql in [fill, "CHECKPOINT", fill, "CHECKPOINT"] {
        sqlx::query(sql).execute(&mut connection).await?;
    }
    Ok(())
}

/// The servers get these settings too, so that a run can show what tracing costs.
fn telemetry() -> Vec<(String, String)> {
    std::env::vars().filter(|(name, _)| name.starts_with("OTEL_")).collect()
}
