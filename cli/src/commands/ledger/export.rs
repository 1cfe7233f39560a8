//! Exports, streamed.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use outlay_api::v1::{ExportLedgerRequest, export_ledger_request::Format};

use super::Filter;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Export {
    /// JSON Lines can be verified, and takes no filter but a period
    #[arg(long, default_value = "jsonl", ignore_case = true, value_parser = ["jsonl", "csv"])]
    format: String,
    /// A checkpoint that the export of a period must be verifiable against; repeat for more
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<()> {
        let format = Format::from_str_name(&self.format.to_uppercase()).unwrap_or_default().into();
        let checkpoints = self
            .checkpoints
            .iter()
            .map(|file| super::verify::read_checkpoint(file))
            .collect::<Result<_>>()?;
        print(
            session,
            ExportLedgerRequest {
                format,
                filter: self.filter.into(),
                checkpoints,
                resume_token: String::new(),
            },
        )
        .await
    }
}

pub async fn print(session: &Session, request: ExportLedgerRequest) -> Result<()> {
    // A bar would be drawn through the lines themselves.
    let bar =
        if io::stdout().is_terminal() { ProgressBar::hidden() } else { progress("Exporting")? };
    write(session, request, &mut io::stdout(), &bar).await
}

pub async fn write(
    session: &Session,
    request: ExportLedgerRequest,
    out: &mut impl Write,
    bar: &ProgressBar,
) -> Result<()> {
    let mut pieces = session.client()?.stream(request).await?;
    while let Some(piece) = pieces.next().await.context("the export is not whole")? {
        out.write_all(piece.text.as_bytes())?;
        bar.set_length(piece.total.cast_unsigned());
        bar.set_position(piece.done.cast_unsigned());
    }
    Ok(out.flush()?)
}

/// It is drawn on standard error, and only if that is a terminal.
pub fn progress(verb: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")?;
    Ok(ProgressBar::no_length()
        .with_style(style)
        .with_message(verb)
        .with_finish(ProgressFinish::AndClear))
}
