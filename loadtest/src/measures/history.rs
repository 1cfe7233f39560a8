//! One workspace with a long ledger, beside itself when that was short.

use std::{
    fs::File,
    io::Write,
    net::TcpStream,
    process::Stdio,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use outlay_api::{
    State,
    v1::{list_totals_request::Group, *},
};
use outlay_testbed::Outlay;
use tempfile::TempDir;

use super::throughput::warm;
use crate::{
    bench::{Bench, IN_FLIGHT},
    drive::{Load, per_second},
    outlay::{POLICY, Tenants, request},
    report::{self, Report},
    workload::{Ask, Workload},
};

const SHORT: u64 = 100_000;
/// Files are made of the ledger at this length, which keeps an export to 2 GB.
const EXPORTED: u64 = 1_000_000;

pub async fn run(bench: &mut Bench, entries: u64, report: &mut Report) -> Result<()> {
    let tenants = warm(bench, Workload::Hot).await?;
    fill(bench, &tenants, SHORT).await?;
    let short_page = queries(&tenants).await?;
    let short = decide(bench, &tenants).await?;
    fill(bench, &tenants, EXPORTED.min(entries)).await?;
    files(bench, &tenants, short, report).await?;
    fill(bench, &tenants, entries).await?;
    report.ratio("long_page_vs_short", queries(&tenants).await?, short_page)?;
    report.ratio("long_vs_short", decide(bench, &tenants).await?, short)?;

    TcpStream::connect(("127.0.0.1", bench.redis.port))?.write_all(b"FLUSHALL\r\n")?;
    first_decision(&tenants, "after Redis is flushed").await?;
    bench
        .cluster
        .policies
        .iter_mut()
        .chain(&mut bench.cluster.ledgers)
        .try_for_each(Outlay::restart)?;
    first_decision(&tenants, "after policy and ledger restart").await?;
    tenants.check_ledgers().await
}

async fn fill(bench: &Bench, tenants: &Arc<Tenants>, entries: u64) -> Result<()> {
    while tenants.answered.load(Relaxed) < entries {
        tenants.run(8, 100, Load { length: Duration::from_secs(1), ..bench.load }).await?;
    }
    Ok(())
}

async fn decide(bench: &Bench, tenants: &Arc<Tenants>) -> Result<u64> {
    let name = format!("Outlay, {} stored", tenants.answered.load(Relaxed));
    let costed = bench.run_outlay(tenants, IN_FLIGHT, 1, bench.load).await?;
    report::row("history", &name, &costed.0, &costed.1);
    Ok(costed.0.per_second())
}

/// Returns the sum of the pages' median times. Each filter fills its page, or finds nothing, at any length.
async fn queries(tenants: &Tenants) -> Result<u64> {
    let (owner, all) = (&tenants.owners[0], EntryFilter::default);
    let pages = [
        ("one agent's last 5", EntryFilter { agent: "agent-7".into(), ..all() }, 5),
        (
            "100 of an amount",
            EntryFilter { min_amount: "4.90".into(), state: State::Authorized.into(), ..all() },
            100,
        ),
        (
            "denials, of which there are none",
            EntryFilter { state: State::Denied.into(), ..all() },
            100,
        ),
    ];
    let mut sum = 0;
    for (name, filter, page_size) in pages {
        let request = ListEntriesRequest {
            filter: Some(filter),
            page_size,
            newest_first: true,
            ..Default::default()
        };
        sum += time(tenants, name, 21, async || Ok(owner.call(request.clone()).await.map(drop)?))
            .await?;
    }
    let by_agent = ListTotalsRequest { group_by: Group::Agent.into(), ..Default::default() };
    time(tenants, "totals by agent", 3, async || {
        Ok(owner.call(by_agent.clone()).await.map(drop)?)
    })
    .await?;
    time(tenants, "an inclusion proof", 21, async || {
        Ok(owner.call(ProveInclusionRequest { sequence: 61, size: 0 }).await.map(drop)?)
    })
    .await?;
    Ok(sum)
}

async fn first_decision(tenants: &Tenants, when: &str) -> Result<()> {
    time(tenants, &format!("a decision {when}"), 1, async || {
        Ok(tenants.agents[0].0.call_with_retries(request(Ask::random(1))).await.map(drop)?)
    })
    .await?;
    tenants.answered.fetch_add(1, Relaxed);
    Ok(())
}

async fn time(
    tenants: &Tenants,
    name: &str,
    times: usize,
    call: impl AsyncFn() -> Result<()>,
) -> Result<u64> {
    let mut taken = Vec::new();
    for _ in 0..times {
        let start = Instant::now();
        call().await?;
        taken.push(u64::try_from(start.elapsed().as_micros())?);
    }
    taken.sort_unstable();
    println!(
        "{:<12} {} stored, {name}: {} µs",
        "history",
        tenants.answered.load(Relaxed),
        taken[times / 2]
    );
    Ok(taken[times / 2])
}

/// Through the command line, as people do them.
async fn files(
    bench: &Bench,
    tenants: &Tenants,
    decisions: u64,
    report: &mut Report,
) -> Result<()> {
    let (folder, entries) = (
        TempDir::new()?,
        tenants.owners[0].call(GetCheckpointRequest {}).await?.size.cast_unsigned(),
    );
    std::fs::write(folder.path().join("draft"), POLICY.replace("1000000000", "999999999"))?;
    std::fs::write(
        folder.path().join("key"),
        tenants.owners[0].call(ListVerifierKeysRequest {}).await?.keys.join(" "),
    )?;
    for (name, line) in [
        ("export", "ledger export"),
        ("csv", "ledger export --format csv"),
        ("verify", "ledger verify --file export --key key"),
        ("backtest", "policy backtest draft"),
    ] {
        let mut command = Outlay::command(&bench.binary);
        command
            .args(line.split(' '))
            .current_dir(&folder)
            .env("OUTLAY_URL", &tenants.url)
            .env("OUTLAY_TOKEN", &tenants.owner_tokens[0]);
        let start = Instant::now();
        let status = tokio::process::Command::from(command)
            .stdout(Stdio::from(File::create(folder.path().join(name))?))
            .status()
            .await?;
        ensure!(status.success(), "`outlay {line}` failed");
        let rate = per_second(entries, start.elapsed());
        println!("{:<12} {name:<24} {rate:>10}", "history");
        report.ratio(&format!("{name}_vs_decisions"), rate, decisions)?;
    }
    Ok(())
}
