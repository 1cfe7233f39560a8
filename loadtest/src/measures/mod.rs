//! Each measure. Contenders take turns, and the median of each one's turns is reported.

mod history;
mod latency;
mod mixed;
mod throughput;

use anyhow::{Context, Result};
use futures_util::future::LocalBoxFuture;

use crate::{
    bench::{Bench, Costed},
    drive::Run,
    report::{self, Report},
    workload::Workload,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Measure {
    /// 100 workspaces of 100 agents, beside OPA and SQL
    Spread,
    /// 10,000 agents in one workspace, beside OPA and SQL
    Hot,
    /// 10,000 workspaces, beside spread
    Wide,
    /// The batch method, with 100 spends a call
    Batch,
    /// `outlay up` on SQLite
    Sqlite,
    /// Whole lives of spends, with denials, cards, replays and policy edits
    Mixed,
    /// One call at a time
    Alone,
    /// The Rust SDK beside a bare gRPC call
    Sdk,
    /// A fixed rate, half of OPA's best, for 18 turns on end
    Steady,
    /// Latency against load
    Curve,
    /// A quiet workspace beside a flood
    Flood,
    /// A long ledger: decisions, queries, export, verify, backtest and a cold start
    History,
}

/// A name, and a way to take a turn.
type Contender<'a> = (&'a str, &'a dyn Fn() -> LocalBoxFuture<'a, Result<Costed>>);

impl Measure {
    pub async fn take(
        self,
        bench: &mut Bench,
        arguments: &crate::Arguments,
        report: &mut Report,
    ) -> Result<()> {
        match self {
            Self::Spread => throughput::beside_peers(bench, Workload::Spread, report).await,
            Self::Hot => throughput::beside_peers(bench, Workload::Hot, report).await,
            Self::Wide => throughput::wide(bench, report).await,
            Self::Batch => throughput::batch(bench, report).await,
            Self::Sqlite => throughput::sqlite(bench, report).await,
            Self::Mixed => mixed::run(bench).await,
            Self::Alone => latency::alone(bench, report).await,
            Self::Sdk => latency::sdk(bench, report).await,
            Self::Steady => latency::steady(bench, report).await,
            Self::Curve => latency::curve(bench, &arguments.chart).await,
            Self::Flood => latency::flood(bench, report).await,
            Self::History => history::run(bench, arguments.entries, report).await,
        }
    }
}

/// Prints and returns each contender's median run, by `rank`.
async fn in_turns<const N: usize>(
    measure: &str,
    rounds: u8,
    rank: fn(&Run) -> u64,
    contenders: [Contender<'_>; N],
) -> Result<[u64; N]> {
    let mut turns = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for ((_, take_turn), turns) in contenders.iter().zip(&mut turns) {
            turns.push(take_turn().await?);
        }
    }
    let mut medians = [0; N];
    for (((name, _), mut turns), median) in contenders.into_iter().zip(turns).zip(&mut medians) {
        turns.sort_by_key(|Costed(run, _)| rank(run));
        let Costed(run, costs) = turns.get(turns.len() / 2).context("there was no turn")?;
        report::row(measure, name, run, costs);
        *median = rank(run);
    }
    Ok(medians)
}
