//! Reading, proving and erasing from the ledger.

mod entries;
mod erase;
mod export;
mod filter;
mod reports;
mod verify;

use anyhow::Result;
use filter::Filter;
use outlay_api::v1::{export_ledger_request::Format, list_totals_request::Group, *};

use super::arguments::one_of;
use crate::session::Session;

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
            Self::List { follow: true, filter, .. } => entries::follow(session, filter).await,
            Self::List { newest_first, filter, .. } => {
                entries::list(session, filter, newest_first).await
            }
            Self::Story { id } => entries::story(session, id).await,
            Self::Totals { by, time_zone, filter } => {
                reports::totals(session, filter, by, time_zone).await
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
            Self::Report { filter, .. } => reports::payments(session, filter).await,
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
