//! Trying a policy before it is live. These run the server's own rules here, so that a long replay
//! takes nothing from live decisions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use outlay_api::{
    State,
    internal::Row,
    time::Micros,
    v1::{
        EntryFilter, ExportLedgerRequest, ListEntriesRequest, ShadowPolicyRequest,
        entry_filter::Kind, export_ledger_request::Format, get_policy_request::Which,
    },
    word,
};
use outlay_rules::{
    entry,
    rehearsal::{Backtest, Difference, Period, Scenarios},
};
use serde_json::json;

use super::{arguments::past, files::read_text, policy};
use crate::{
    output::{Output, instant},
    session::Session,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run scenario files against their policies (offline)
    Test {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Replay the ledger under a draft, running caps included, and show what would change
    Backtest {
        file: PathBuf,
        /// From this time: 2027-01-31T09:00:00Z, 2027-01-31 (UTC), or 7d for a week ago [default: the start]
        #[arg(long, value_name = "T", value_parser = past)]
        since: Option<Micros>,
        /// From when this version of the policy was applied
        #[arg(long, value_name = "VERSION")]
        since_version: Option<i64>,
        /// Up to, and not including, this time
        #[arg(long, value_name = "T", value_parser = past)]
        until: Option<Micros>,
    },
    /// Put a draft in shadow mode; with no file, show what it would have changed since then
    Shadow {
        file: Option<PathBuf>,
        /// End shadow mode
        #[arg(long, conflicts_with = "file")]
        stop: bool,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Test { files } => test(session.output, &files),
            Self::Backtest { file, since, since_version, until } => {
                let period = Period {
                    time: since.unwrap_or(0)..until.unwrap_or(Micros::MAX),
                    after_sequence: since_version.unwrap_or(0),
                };
                backtest(session, &read_text(&file)?, period).await
            }
            Self::Shadow { file: Some(file), .. } => {
                let source = read_text(&file)?;
                ensure!(!source.is_empty(), "{} is empty", file.display());
                let started = "The draft is in shadow mode, and decides nothing. `outlay policy shadow` shows what it would change.";
                session.run(ShadowPolicyRequest { source }, |_| vec![started.into()]).await
            }
            Self::Shadow { stop: true, .. } => {
                session
                    .run(ShadowPolicyRequest::default(), |_| vec!["Shadow mode has ended.".into()])
                    .await
            }
            Self::Shadow { .. } => {
                let draft = policy::get(session, Some(Which::Shadow(true))).await?;
                backtest(
                    session,
                    &draft.source,
                    Period { time: 0..Micros::MAX, after_sequence: draft.version },
                )
                .await
            }
        }
    }
}

fn test(output: Output, files: &[PathBuf]) -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    for file in files {
        let run = || {
            let scenarios = Scenarios::read(&read_text(file)?)?;
            let beside =
                |name: &String| read_text(&file.parent().unwrap_or(Path::new("")).join(name));
            let policy = scenarios
                .policy_file
                .as_ref()
                .map(beside)
                .transpose()?
                .or(scenarios.policy.clone());
            anyhow::Ok(scenarios.run(&policy.unwrap_or_default())?)
        };
        for outcome in run().with_context(|| format!("in {}", file.display()))? {
            let mut lines = vec![format!(
                "{}  {}",
                if outcome.failure.is_some() { "FAILED" } else { "ok    " },
                outcome.name
            )];
            lines.extend(
                outcome
                    .failure
                    .iter()
                    .map(|failure| format!("        {}, {failure}", file.display())),
            );
            match outcome.failure {
                Some(_) => failed += 1,
                None => passed += 1,
            }
            output.either(
                &json!({ "file": file, "name": outcome.name, "failure": outcome.failure }),
                &lines,
            )?;
        }
    }
    ensure!(failed == 0, "{failed} of {} scenarios failed", passed + failed);
    Ok(())
}

async fn backtest(session: &Session, draft: &str, period: Period) -> Result<()> {
    let filter = Some(EntryFilter { only: Kind::Changes.into(), ..Default::default() });
    let changes = session
        .client()?
        .list(ListEntriesRequest { filter, ..Default::default() })
        .map_ok(|record| (record.entry.unwrap_or_default(), record.details.unwrap_or_default()))
        .try_collect::<Vec<_>>()
        .await?;
    let until_time =
        Some(period.time.end).filter(|&end| end != Micros::MAX).map(outlay_api::time::timestamp);
    let mut backtest = Backtest::new(draft, changes, period)?;
    let filter = Some(EntryFilter { until_time, ..Default::default() });
    let request =
        ExportLedgerRequest { format: Format::Bytes.into(), filter, ..Default::default() };
    let mut pieces = session.client()?.stream(request).await?;
    while let Some(piece) = pieces.next().await? {
        for line in piece.lines {
            let (entry, details) = entry::open(&Row {
                entry: line.entry_bytes,
                details: line.details_bytes,
                ..Row::default()
            })?;
            backtest
                .replay(entry, details)?
                .map_or(Ok(()), |difference| show(session.output, difference))?;
        }
    }

    let summary = backtest.summary();
    let (mut changed, mut lines, mut changes) = (0, Vec::new(), Vec::new());
    for (from, to, count, sums) in summary.changes() {
        changed += count;
        lines.push(format!(
            "  {count} from {} to {}, for {}",
            word(from.as_str_name()),
            word(name(to)),
            sums.join(" and ")
        ));
        changes.push(
            json!({ "from": from.as_str_name(), "to": name(to), "count": count, "sums": sums }),
        );
    }
    lines.insert(
        0,
        format!(
            "Requests replayed: {}. Decisions that would change: {changed}.",
            summary.decisions
        ),
    );
    Ok(session.output.either(
        &json!({ "requests": summary.decisions, "changed": changed, "changes": changes }),
        &lines,
    )?)
}

fn show(output: Output, Difference { spend, state, reason, message }: Difference) -> Result<()> {
    let (sum, asked) = (spend.amount.clone().unwrap_or_default(), instant(spend.create_time));
    let json = json!({
        "id": spend.id, "createTime": asked, "agent": spend.agent, "payee": spend.payee,
        "amount": { "value": sum.value, "currency": sum.currency },
        "was": { "state": spend.state().as_str_name(), "reason": spend.reason().as_str_name() },
        "wouldBe": { "state": name(state), "reason": reason.as_str_name(), "message": message },
    });
    let change = format!("{} → {}", word(spend.state().as_str_name()), word(name(state)));
    Ok(output.either(
        &json,
        &[
            format!("{asked}  {}  {}, {sum} to {}: {change}", spend.id, spend.agent, spend.payee),
            format!("    {message}"),
        ],
    )?)
}

fn name(state: Option<State>) -> &'static str {
    state.map_or("REFUSED", |state| state.as_str_name())
}
