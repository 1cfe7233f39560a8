//! Measures Outlay beside OPA and a hand-written SQL baseline.

mod baseline;
mod bench;
mod drive;
mod measures;
mod opa;
mod outlay;
mod processes;
mod report;
mod wire;
mod workload;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use bench::{Bench, IN_FLIGHT};
use clap::{Parser, ValueEnum};
use drive::Load;
use measures::Measure;
use outlay::{Deployment, Tenants};
use workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Outlay beside OPA and a hand-written SQL baseline, on private stores on loopback.
#[derive(Parser)]
#[command(name = "loadtest/run")]
struct Arguments {
    /// What to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    measure: Vec<Measure>,
    /// Only spread and hot, in turns of 5 s
    #[arg(long, conflicts_with_all = ["measure", "seconds"])]
    quick: bool,
    /// How long each turn lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// How many turns each contender gets; the median is reported
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Agents in each workload
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(100..=1_000_000))]
    agents: u32,
    /// Replicas of each service behind the gateway
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=8))]
    replicas: u8,
    /// The length of the long ledger; it takes about 1 GB of disk for each million
    #[arg(long, default_value_t = 10_000_000)]
    entries: u64,
    /// Where latency against load is drawn
    #[arg(long, value_name = "FILE", default_value = "target/latency.svg")]
    chart: PathBuf,
    /// Run only spread and hot, against your own deployment, with its operator key in OUTLAY_TOKEN.
    /// The workspaces and entries that this makes stay there
    #[arg(long, conflicts_with_all = ["measure", "quick", "json"])]
    url: Option<String>,
    /// End with the ratios as one line of JSON
    #[arg(long)]
    json: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (agents, length) = (
        usize::try_from(arguments.agents)?,
        Duration::from_secs(if arguments.quick { 5 } else { arguments.seconds }),
    );
    report::heading();
    if let Some(url) = &arguments.url {
        let operator_key =
            std::env::var("OUTLAY_TOKEN").context("set OUTLAY_TOKEN to the operator key")?;
        return aim_at(
            &Deployment { url: url.trim_end_matches('/').into(), operator_key },
            Load { agents, length, rate: None },
        )
        .await;
    }
    let measures = match arguments.measure.as_slice() {
        _ if arguments.quick => &[Measure::Spread, Measure::Hot],
        [] => Measure::value_variants(),
        asked => asked,
    };
    let (mut bench, mut report) = (
        Bench::start(agents, length, arguments.rounds, arguments.replicas.into()).await?,
        report::Report::default(),
    );
    for measure in measures {
        measure.take(&mut bench, &arguments, &mut report).await?;
    }
    if arguments.json {
        println!("{}", serde_json::Value::from(report.ratios));
    }
    Ok(())
}

async fn aim_at(deployment: &Deployment, load: Load) -> Result<()> {
    for workload in [Workload::Spread, Workload::Hot] {
        let tenants = Tenants::set_up(deployment, workload, load.agents).await?;
        for in_flight in [1, 64, IN_FLIGHT] {
            report::row(
                workload.name(),
                &format!("{in_flight} in flight"),
                &tenants.run(in_flight, 1, load).await?,
                "",
            );
        }
        tenants.check_ledgers().await?;
    }
    Ok(())
}
