//! Reading the ledger.

use std::time::Duration;

use anyhow::Result;
use outlay_api::{
    time::{self, Micros},
    v1::{ListEntriesRequest, Record, entry::Fact},
};

use super::arguments::past;
use crate::{
    output::instant,
    session::{Paged, Session},
};

const FOLLOW_POLL: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List entries, oldest first
    List {
        #[arg(long)]
        agent: Option<String>,
        #[arg(long)]
        payee: Option<String>,
        /// From this time: 2027-01-31T09:00:00Z, 2027-01-31 (UTC), or 2h for two hours ago
        #[arg(long, value_name = "T", value_parser = past)]
        since: Option<Micros>,
        /// Up to, and not including, this time
        #[arg(long, value_name = "T", value_parser = past)]
        until: Option<Micros>,
        /// Go on to print new entries as they are written
        #[arg(long, conflicts_with = "until")]
        follow: bool,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::List { agent, payee, since, until, follow } = self;
        let mut request = ListEntriesRequest {
            agent: agent.unwrap_or_default(),
            payee: payee.unwrap_or_default(),
            since_time: since.map(time::timestamp),
            until_time: until.map(time::timestamp),
            ..Default::default()
        };
        let show = |record| Ok(session.output.line(&line(&record))?);
        if !follow {
            if session.each(request, show).await? == 0 {
                session.output.note("No such entries.");
            }
            return Ok(());
        }
        let client = session.client()?;
        request.ask_for(String::new());
        loop {
            let response = client.call(request.clone()).await?;
            request.ask_for(response.resume_token.clone());
            if session.page::<ListEntriesRequest>(response, show)?.1.is_empty() {
                tokio::time::sleep(FOLLOW_POLL).await;
            }
        }
    }
}

fn line(record: &Record) -> String {
    let entry = record.entry.clone().unwrap_or_default();
    let spend = match entry.fact {
        Some(Fact::Step(step)) => format!("  {}", step.spend.unwrap_or_default().id),
        _ => String::new(),
    };
    format!(
        "{:>5}  {}  {}: {}{spend}",
        entry.sequence,
        instant(entry.time),
        record.actor,
        record.summary
    )
}
