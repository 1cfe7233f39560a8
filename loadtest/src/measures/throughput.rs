//! Decisions a second, with 256 calls in flight.

use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;

use super::in_turns;
use crate::{
    baseline::Baseline,
    bench::{Bench, IN_FLIGHT, costed},
    drive::Run,
    outlay::Tenants,
    report::Report,
    workload::Workload,
};

const BATCH: usize = 100;
const BATCHES_IN_FLIGHT: usize = 8;

pub async fn beside_peers(bench: &Bench, workload: Workload, report: &mut Report) -> Result<()> {
    let (load, name) = (bench.load, workload.name());
    let tenants = if workload == Workload::Spread {
        Arc::clone(&bench.spread)
    } else {
        warm(bench, workload).await?
    };
    let baseline = Baseline::set_up(
        bench.postgres.create_database()?,
        workload,
        load.agents,
        bench.warm_up().length / 2,
    )
    .await?;
    let [ours, opa, sql] = in_turns(
        name,
        bench.rounds,
        Run::per_second,
        [
            ("Outlay", &|| bench.run_outlay(&tenants, IN_FLIGHT, 1, load).boxed_local()),
            ("OPA", &|| bench.run_opa(IN_FLIGHT, load).boxed_local()),
            (&format!("SQL, {} clients", baseline.clients), &|| {
                costed(vec![("PostgreSQL", bench.postgres.daemon.id())], baseline.run(load.length))
                    .boxed_local()
            }),
        ],
    )
    .await?;
    tenants.check_ledgers().await?;
    report.ratio(&format!("{name}_vs_opa"), ours, opa)?;
    report.ratio(&format!("{name}_vs_sql"), ours, sql)
}

pub async fn wide(bench: &Bench, report: &mut Report) -> Result<()> {
    let tenants = warm(bench, Workload::Wide).await?;
    let [wide, spread] = in_turns(
        "wide",
        bench.rounds,
        Run::per_second,
        [
            ("Outlay, wide", &|| {
                bench.run_outlay(&tenants, IN_FLIGHT, 1, bench.load).boxed_local()
            }),
            ("Outlay, spread", &|| {
                bench.run_outlay(&bench.spread, IN_FLIGHT, 1, bench.load).boxed_local()
            }),
        ],
    )
    .await?;
    tenants.check_ledgers().await?;
    report.ratio("wide_vs_spread", wide, spread)
}

pub async fn batch(bench: &Bench, report: &mut Report) -> Result<()> {
    let [ours, opa] = in_turns(
        "batch",
        bench.rounds,
        Run::per_second,
        [
            ("Outlay, 100 a call", &|| {
                bench.run_outlay(&bench.spread, BATCHES_IN_FLIGHT, BATCH, bench.load).boxed_local()
            }),
            ("OPA", &|| bench.run_opa(IN_FLIGHT, bench.load).boxed_local()),
        ],
    )
    .await?;
    bench.spread.check_ledgers().await?;
    report.ratio("batch_vs_opa", ours, opa)
}

pub async fn sqlite(bench: &Bench, report: &mut Report) -> Result<()> {
    let lone = bench.lone().await?;
    let [ours, opa] = in_turns(
        "sqlite",
        bench.rounds,
        Run::per_second,
        [
            ("outlay up", &|| lone.run(IN_FLIGHT, bench.load).boxed_local()),
            ("OPA", &|| bench.run_opa(IN_FLIGHT, bench.load).boxed_local()),
        ],
    )
    .await?;
    lone.tenants.check_ledgers().await?;
    report.ratio("sqlite_vs_opa", ours, opa)
}

pub async fn warm(bench: &Bench, workload: Workload) -> Result<Arc<Tenants>> {
    let tenants = Tenants::set_up(&bench.deployment, workload, bench.load.agents).await?;
    tenants.run(IN_FLIGHT, 1, bench.warm_up()).await.map(|_| tenants)
}
