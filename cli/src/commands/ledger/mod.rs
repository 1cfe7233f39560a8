//! Reading, proving and erasing from the ledger.

mod erase;
mod export;
mod filter;
mod verify;

use std::time::Duration;

use anyhow::{Result, ensure};
use filter::Filter;
use outlay_api::v1::{entry::Fact, export_ledger_request::Format, list_totals_request::Group, *};

use outlay_api::word;

use super::arguments::one_of;
use crate::{output::instant, session::Session};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List entries, oldest first
    List {
        /// Go on to print new entries as they are written
        #[arg(long, conflicts_with_all = ["until", "newest_first"])]
        follow: bool,
        #[arg(long)]
        newest_first: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show one spend's whole story
    Story { id: String },
    /// Add up requests, denials, payments and refunds
    Totals {
        #[arg(long, value_name = "GROUP", ignore_case = true, value_parser = one_of(Group::as_str_name))]
        by: Option<i32>,
        /// The time zone of days and months [default: the policy's]
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// List payments, one row each, with who allowed it
    Report {
        /// Write CSV, not a table
        #[arg(long, value_parser = ["csv"])]
        format: Option<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Write entries to standard output, memos included
    Export(export::Export),
    /// Print a signed checkpoint of everything committed so far
    Checkpoint,
    /// Print the key that verifies checkpoints; after a rotation, one a line
    Key,
    /// Print a receipt that proves one spend, and who allowed it, by itself
    Receipt { id: String },
    /// Prove that an entry is in the tree, or that an earlier tree is the start of it
    #[command(group = clap::ArgGroup::new("what").required(true))]
    Prove {
        #[arg(long, value_name = "SEQUENCE", group = "what")]
        entry: Option<i64>,
        #[arg(long, value_name = "SIZE", group = "what")]
        from_size: Option<i64>,
        /// The tree's size [default: all that is committed]
        #[arg(long)]
        size: Option<i64>,
    },
    /// Check that nothing was changed, dropped or moved; offline when given a file
    Verify(verify::Verify),
    /// Remove a former member's details, or the texts of closed spends, for good
    Erase(erase::Erase),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List { follow: true, filter, .. } => {
                follow(session, WatchEntriesRequest { filter: filter.into(), ..Default::default() })
                    .await
            }
            Self::List { newest_first, filter, .. } => {
                if session
                    .each(
                        ListEntriesRequest {
                            filter: filter.into(),
                            newest_first,
                            ..Default::default()
                        },
                        |record| show(session, &record),
                    )
                    .await?
                    == 0
                {
                    session.output.note("No such entries.");
                }
                Ok(())
            }
            Self::Story { id } => story(session, id).await,
            Self::Totals { by, time_zone, filter } => {
                let request = ListTotalsRequest {
                    filter: filter.into(),
                    group_by: by.unwrap_or_default(),
                    time_zone: time_zone.unwrap_or_default(),
                    ..Default::default()
                };
                let has_period = request
                    .filter
                    .as_ref()
                    .is_some_and(|filter| filter.since_time.or(filter.until_time).is_some());
                if has_period
                    && request.time_zone.is_empty()
                    && matches!(request.group_by(), Group::Day | Group::Month)
                {
                    session.output.note("Rows are in the policy's time zone. A date given to --since or --until is in UTC.");
                }
                let skipped = usize::from(by.is_none());
                let header = [
                    request.group_by().as_str_name(),
                    "CURRENCY",
                    "STEPS",
                    "REQUESTS",
                    "REQUESTED",
                    "DENIALS",
                    "PAYMENTS",
                    "PAID",
                    "REFUNDED",
                ];
                let row = |total: Total| {
                    let [steps, requests, denials, payments] =
                        [total.steps, total.requests, total.denials, total.payments]
                            .map(|count| count.to_string());
                    let group = if total.group.is_empty() { "(none)".into() } else { total.group };
                    [
                        group,
                        total.currency,
                        steps,
                        requests,
                        total.requested,
                        denials,
                        payments,
                        total.paid,
                        total.refunded,
                    ][skipped..]
                        .to_vec()
                };
                session.table(request, &header[skipped..], "No such spends.", row).await
            }
            Self::Report { format: Some(_), filter } => {
                export::print(
                    session,
                    ExportLedgerRequest {
                        format: Format::PaymentsCsv.into(),
                        filter: filter.into(),
                        ..Default::default()
                    },
                )
                .await
            }
            Self::Report { filter, .. } => {
                let row = |payment: Payment| {
                    let spend = payment.spend.unwrap_or_default();
                    let since = match &spend.refunded_amount {
                        Some(refunded) => format!("{refunded} refunded"),
                        None => word(spend.state().as_str_name()),
                    };
                    vec![
                        instant(payment.pay_time),
                        spend.id,
                        spend.agent,
                        payment.paid_amount.unwrap_or_default().to_string(),
                        since,
                        spend.payee,
                        payment.allowed_by,
                    ]
                };
                let request = ListPaymentsRequest { filter: filter.into(), ..Default::default() };
                session
                    .table(
                        request,
                        &["TIME", "SPEND", "AGENT", "PAID", "NOW", "PAYEE", "ALLOWED BY"],
                        "No such payments.",
                        row,
                    )
                    .await
            }
            Self::Export(export) => export.run(session).await,
            Self::Checkpoint => {
                session
                    .run(GetCheckpointRequest {}, |checkpoint| {
                        checkpoint.note.lines().map(String::from).collect()
                    })
                    .await
            }
            Self::Key => {
                session.run(ListVerifierKeysRequest {}, |listed| listed.keys.clone()).await
            }
            Self::Receipt { id } => {
                session.as_json().run(GetReceiptRequest { id }, |_| Vec::new()).await
            }
            Self::Prove { entry: Some(sequence), size, .. } => {
                session
                    .as_json()
                    .run(ProveInclusionRequest { sequence, size: size.unwrap_or_default() }, |_| {
                        Vec::new()
                    })
                    .await
            }
            Self::Prove { from_size, size, .. } => {
                session
                    .as_json()
                    .run(
                        ProveConsistencyRequest {
                            old_size: from_size.unwrap_or_default(),
                            size: size.unwrap_or_default(),
                        },
                        |_| Vec::new(),
                    )
                    .await
            }
            Self::Verify(verify) => verify.run(session).await,
            Self::Erase(erase) => erase.run(session).await,
        }
    }
}

/// The token outlasts a restart of the server, so no entry is missed or shown twice.
async fn follow(session: &Session, mut request: WatchEntriesRequest) -> Result<()> {
    let client = session.client()?;
    loop {
        let mut feed = client.stream(request.clone()).await;
        let refusal = loop {
            match async { feed.as_mut().map_err(|refusal| refusal.clone())?.next().await }.await {
                Ok(Some(WatchEntriesResponse { records, resume_token })) => {
                    session.page::<ListEntriesRequest>(
                        ListEntriesResponse { records, ..Default::default() },
                        |record| show(session, &record),
                    )?;
                    request.resume_token = resume_token;
                }
                Ok(None) => return Ok(()),
                Err(refusal) => break refusal,
            }
        };
        ensure!(refusal.is_retryable() && !request.resume_token.is_empty(), refusal);
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn story(session: &Session, id: String) -> Result<()> {
    session.client()?.call(GetSpendRequest { id: id.clone() }).await?;
    let request = ListEntriesRequest {
        filter: Some(EntryFilter { spend_id: id, ..Default::default() }),
        ..Default::default()
    };
    session.each(request, |record| tell(session, &record)).await.map(drop)
}

/// An entry with its texts.
fn tell(session: &Session, record: &Record) -> Result<()> {
    show(session, record)?;
    let Details { arguments, preview, memo, note, symptom, cause, fix, .. } =
        record.details.clone().unwrap_or_default();
    if record.entry.as_ref().is_some_and(|entry| !entry.details_digest.is_empty())
        && record.details.is_none()
    {
        session.output.line("         (its details were erased)")?;
    }
    for (label, text) in [
        ("arguments", arguments),
        ("preview", preview),
        ("memo", memo),
        ("note", note),
        ("symptom", symptom),
        ("cause", cause),
        ("fix", fix),
    ] {
        if !text.is_empty() {
            session.output.line(&format!("         {label}: {text}"))?;
        }
    }
    Ok(())
}

fn show(session: &Session, Record { entry, actor, summary, .. }: &Record) -> Result<()> {
    let Some(entry) = entry else { return Ok(()) };
    let spend = match &entry.fact {
        Some(Fact::Step(Step { spend: Some(spend), .. })) => format!("  {}", spend.id),
        _ => String::new(),
    };
    Ok(session.output.line(&format!(
        "{:>5}  {}  {actor}: {summary}{spend}",
        entry.sequence,
        instant(entry.time)
    ))?)
}
