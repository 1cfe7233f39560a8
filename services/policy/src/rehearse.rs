//! Trying a draft policy, for clients that do not have the rules themselves.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{FindPeriodRequest, ReadChangesRequest, Row, ScanEntriesRequest},
    time::{self, Micros},
    v1::*,
};
use outlay_rules::{
    admin::policy,
    entry,
    rehearsal::{Backtest, Difference, Period},
};
use outlay_runtime::{Context, Page, Router};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::{Author, edit::random_id};

/// Each holds a copy of its workspace's configuration and totals.
const BACKTESTS_MAX: u64 = 16;
const BACKTEST_IDLE_MAX: Duration = Duration::from_secs(30);
const DIFFERENCES_MAX: usize = 200;
const READS_PER_PAGE: usize = 20;

/// Backtests between two pages of their streams. One that is lost is only started again.
pub type Backtests = Cache<(WorkspaceId, String), Arc<Mutex<Option<Run>>>>;

pub struct Run {
    backtest: Backtest,
    reached: i64,
    last: i64,
    unsent: Vec<Difference>,
    found: usize,
}

pub fn backtests() -> Backtests {
    Cache::builder().max_capacity(BACKTESTS_MAX).time_to_idle(BACKTEST_IDLE_MAX).build()
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router.on(check).on_stream(backtest)
}

async fn check(
    author: Arc<Author>,
    call: Context,
    request: CheckPolicyRequest,
) -> Result<CheckPolicyResponse> {
    author.read(&call, |config, _| policy::check(config, &request, author.parts.clock.now())).await
}

async fn backtest(
    author: Arc<Author>,
    call: Context,
    request: BacktestPolicyRequest,
) -> Result<Page<BacktestPolicyRequest>> {
    author.admit(&call).await?;
    let mut run = match request.run.as_str() {
        "" => begin(&author, call.workspace, request).await?,
        id => {
            let kept = author
                .backtests
                .remove(&(call.workspace, id.into()))
                .and_then(|kept| kept.lock().take());
            kept.ok_or_else(|| {
                Refusal::new(Reason::Unavailable, "The backtest was interrupted. Start it again.")
            })?
        }
    };
    let (mut rows, mut reached) = (Vec::new(), run.reached);
    for _ in 0..READS_PER_PAGE {
        let scan = ScanEntriesRequest {
            after: reached,
            before: Some(run.last + 1),
            limit: 1000,
            ..Default::default()
        };
        // Off the thread that decides spends, and while the next entries are read.
        let replaying = spawn_blocking(move || run.replay(&rows).map(|()| run));
        let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
        (run, rows, reached) =
            (replaying.await.map_err(Refusal::internal)??, scanned.rows, scanned.reached);
        if rows.is_empty() {
            break;
        }
    }
    let (messages, mut next) = (vec![run.progress()], None);
    if run.reached < run.last {
        let id = random_id("run");
        author.backtests.insert((call.workspace, id.clone()), Arc::new(Mutex::new(Some(run))));
        next = Some(BacktestPolicyRequest { run: id, ..Default::default() });
    }
    Ok(Page { messages, next })
}

async fn begin(
    author: &Author,
    workspace: WorkspaceId,
    request: BacktestPolicyRequest,
) -> Result<Run> {
    let last = author.parts.ledger.call(workspace, &FindPeriodRequest::default()).await?.head;
    let mut changes = Vec::<(Entry, Details)>::new();
    loop {
        let after = changes.last().map_or(0, |(entry, _)| entry.sequence);
        let rows = author.parts.ledger.call(workspace, &ReadChangesRequest { after }).await?.rows;
        if rows.is_empty() {
            break;
        }
        changes.extend(rows.iter().map(entry::open).collect::<Result<Vec<_>>>()?);
    }
    let period =
        Period { time: request.since_time.map_or(0, time::micros)..Micros::MAX, after_sequence: 0 };
    let backtest = spawn_blocking(move || Backtest::new(&request.source, changes, period))
        .await
        .map_err(Refusal::internal)??;
    Ok(Run { backtest, reached: 0, last, unsent: Vec::new(), found: 0 })
}

impl Run {
    fn replay(&mut self, rows: &[Row]) -> Result<()> {
        for row in rows {
            let (entry, details) = entry::open(row)?;
            self.reached = entry.sequence;
            if let Some(difference) =
                self.backtest.replay(entry, details)?.filter(|_| self.found < DIFFERENCES_MAX)
            {
                self.found += 1;
                self.unsent.push(difference);
            }
        }
        Ok(())
    }

    fn progress(&mut self) -> BacktestPolicyResponse {
        let summary = self.backtest.summary();
        let number = |state: Option<spend::State>| state.unwrap_or_default().into();
        let changes = summary.changes().map(|(was, would_be, count, sums)| BacktestChange {
            was: was.into(),
            would_be: number(would_be),
            count: count.cast_signed(),
            sums,
        });
        let differences =
            self.unsent.drain(..).map(|Difference { spend, state, reason, message }| {
                BacktestDifference {
                    spend: Some(spend),
                    would_be: number(state),
                    reason: reason.into(),
                    message,
                }
            });
        BacktestPolicyResponse {
            done: self.reached,
            total: self.last,
            requests: summary.decisions.cast_signed(),
            changes: changes.collect(),
            differences: differences.collect(),
        }
    }
}
