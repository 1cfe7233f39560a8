//! Reading the ledger.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use outlay_api::{
    time::{self, Micros},
    v1::{ListEntriesRequest, Record, entry::Fact},
};
use outlay_runtime::Clock;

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
        #[arg(long, value_name = "T", value_parser = moment)]
        since: Option<Micros>,
        /// Up to, and not including, this time
        #[arg(long, value_name = "T", value_parser = moment)]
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

fn moment(text: &str) -> Result<Micros> {
    // A date parses from a longer text too, which would drop a time of day without its zone.
    let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text);
    let midnight = date.and_then(|date| TimeZone::UTC.to_timestamp(date.at(0, 0, 0, 0)).ok());
    if let Some(instant) = text.parse::<Timestamp>().ok().or(midnight) {
        return Ok(instant.as_microsecond());
    }
    let cure = "write a time with its zone (2027-01-31T09:00:00Z), a date (2027-01-31), or how long ago (2h)";
    let ago = super::duration(text).ok().context(cure)?;
    Ok(Clock::default().now().saturating_sub(ago.abs().as_micros().try_into()?))
}
