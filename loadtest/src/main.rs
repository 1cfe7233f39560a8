//! Runs each workload through four real Outlay processes and through the SQL baseline, in turns.

mod baseline;
mod drive;
mod outlay;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use baseline::Baseline;
use clap::Parser;
use drive::{Run, drive};
use outlay::Agents;
use outlay_testbed::{Cluster, Postgres, Redis, Wiring};
use serde_json::json;
use sqlx::{Connection, PgConnection};
use workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Outlay beside a hand-written SQL baseline, on private stores on loopback.
#[derive(Parser)]
#[command(name = "loadtest/run")]
struct Arguments {
    #[arg(long, value_delimiter = ',', default_value = "spread,hot")]
    workload: Vec<Workload>,
    /// How long each turn lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// How many turns each contender gets; the median is reported
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Requests in flight to Outlay
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=4096))]
    in_flight: u16,
    /// Agents in each workload
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    agents: u32,
    /// End with the ratios as one line of JSON
    #[arg(long)]
    json: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (agents, length) =
        (usize::try_from(arguments.agents)?, Duration::from_secs(arguments.seconds));
    let (postgres, redis) = (Postgres::start()?, Redis::start()?);
    let (database_url, redis_url) = (postgres.create_database()?, redis.url());
    let root_key = format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
    let environment = [
        ("OUTLAY_ROOT_KEY", &*root_key),
        ("OUTLAY_DATABASE_URL", &database_url),
        ("OUTLAY_REDIS_URL", &redis_url),
    ];
    let binary = std::env::current_exe()?.with_file_name("outlay");
    let cluster = Cluster::start(&binary, &environment, 1, Wiring::Shared)?;

    let (mut answered, mut ratios) = (0, json!({}));
    println!(
        "{:<8} {:<16} {:>12} {:>9} {:>9} {:>7}",
        "workload", "contender", "decisions/s", "p50 µs", "p99 µs", "vs SQL"
    );
    for workload in arguments.workload {
        eprintln!("setting up {}", workload.name());
        let callers =
            Agents::set_up(&cluster.gateways[0].url, &cluster.operator_key, workload, agents)
                .await?;
        let outlay = async |length| {
            drive(vec![callers.clone(); arguments.in_flight.into()], agents, length).await
        };
        answered += outlay(length / 5).await?.decisions;
        let baseline =
            Baseline::set_up(postgres.create_database()?, workload, agents, length / 5).await?;

        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for round in 1..=arguments.rounds {
            let (our, their) = (
                ours.push_mut(outlay(length).await?),
                theirs.push_mut(baseline.run(length).await?),
            );
            eprintln!("round {round}: Outlay {}, SQL {}", our.per_second, their.per_second);
            answered += our.decisions;
        }
        let (ours, theirs) = (median(ours)?, median(theirs)?);
        let hundredths = ours.per_second * 100 / theirs.per_second.max(1);
        let ratio = format!("{}.{:02}", hundredths / 100, hundredths % 100);
        print_row(workload, "Outlay", &ours, &ratio);
        print_row(workload, &format!("SQL, {} clients", baseline.clients), &theirs, "");
        ratios[format!("{}_vs_sql", workload.name())] = serde_json::from_str(&ratio)?;
    }

    let mut database = PgConnection::connect(&database_url).await?;
    let stored: i64 = sqlx::query_scalar("SELECT count(*) FROM entries WHERE step = 1")
        .fetch_one(&mut database)
        .await?;
    ensure!(
        u64::try_from(stored)? == answered,
        "Outlay gave {answered} answers, and its ledger holds {stored}"
    );
    println!("The ledger holds all {answered} answers.");
    if arguments.json {
        println!("{ratios}");
    }
    Ok(())
}

fn median(mut runs: Vec<Run>) -> Result<Run> {
    runs.sort_by_key(|run| run.per_second);
    let middle = runs.len() / 2;
    runs.into_iter().nth(middle).context("there was no run")
}

fn print_row(workload: Workload, contender: &str, run: &Run, ratio: &str) {
    let (p50, p99) = (run.latency.value_at_percentile(50.0), run.latency.value_at_percentile(99.0));
    println!(
        "{:<8} {contender:<16} {:>12} {p50:>9} {p99:>9} {ratio:>7}",
        workload.name(),
        run.per_second
    );
}
