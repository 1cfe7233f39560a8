//! The queue of cards, and how they have been decided.

use anyhow::Result;
use outlay_api::{
    State,
    time::{self, Micros},
    v1::*,
};

use super::{arguments::past, spends::lines};
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the cards that are waiting
    List,
    /// Approve a card
    Approve {
        id: String,
        /// The digest of the card that you read [default: that of the card as it is now]
        #[arg(long)]
        digest: Option<String>,
        /// The preview, freshly resolved, if the spend has one and its tool has no resolver
        #[arg(long, value_name = "JSON")]
        preview: Option<String>,
        /// A note for the agent
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Decline a card
    Decline {
        id: String,
        /// A note for the agent
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Show approval rates and times to decide, by rule and by person
    Report {
        /// From this time: 2027-01-31T09:00:00Z, 2027-01-31 (UTC), or 7d for a week ago [default: 30d]
        #[arg(long, value_name = "T", value_parser = past)]
        since: Option<Micros>,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List => {
                let pending =
                    ListSpendsRequest { state: State::Pending.into(), ..Default::default() };
                if session.each(pending, |spend| show_card(session, spend)).await? == 0 {
                    session.output.note("No cards are waiting.");
                }
                Ok(())
            }
            Self::Approve { id, digest, preview, note } => {
                let card_digest = match digest {
                    Some(digest) => digest,
                    None => {
                        session
                            .client()?
                            .call(GetSpendRequest { id: id.clone() })
                            .await?
                            .card
                            .unwrap_or_default()
                            .digest
                    }
                };
                let (preview, note) = (preview.unwrap_or_default(), note.unwrap_or_default());
                session
                    .run(
                        ApproveSpendRequest { id, preview, note, card_digest, signature: None },
                        lines,
                    )
                    .await
            }
            Self::Decline { id, note } => {
                session.run(DeclineSpendRequest { id, note: note.unwrap_or_default() }, lines).await
            }
            Self::Report { since } => {
                report(session, ReportApprovalsRequest { since_time: since.map(time::timestamp) })
                    .await
            }
        }
    }
}

fn show_card(session: &Session, spend: Spend) -> Result<()> {
    let card = spend.card.unwrap_or_default();
    let approve =
        if spend.reviews.iter().any(|review| review.quorum.is_some_and(|quorum| quorum.passkey)) {
            format!("To approve, with your passkey: {}", card.url)
        } else {
            format!("To approve: outlay approval approve {} --digest {}", spend.id, card.digest)
        };
    session.output.line(&spend.id)?;
    card.text
        .lines()
        .chain([&*approve])
        .try_for_each(|line| session.output.line(&format!("  {line}")))?;
    Ok(session.output.line("")?)
}

async fn report(session: &Session, request: ReportApprovalsRequest) -> Result<()> {
    let report = session.client()?.call(request).await?;
    if session.output.json {
        return session.print::<ReportApprovalsRequest>(&report, &[]);
    }
    let row = |figures: ApprovalFigures| {
        let counts =
            [figures.approved, figures.declined, figures.undecided].map(|count| count.to_string());
        let rate = figures.approved_percent.map(|percent| format!("{percent}%"));
        let time = figures
            .median_seconds
            .map(|seconds| format!("{:#}", jiff::SignedDuration::from_secs(seconds.into())));
        [figures.name]
            .into_iter()
            .chain(counts)
            .chain([rate, time].map(Option::unwrap_or_default))
            .collect()
    };
    for (title, rows) in [("RULE", report.rules), ("PERSON", report.people)] {
        let header = [title, "APPROVED", "DECLINED", "UNDECIDED", "RATE", "MEDIAN TIME"];
        session.output.table(&header, rows.into_iter().map(row).collect())?;
        session.output.line("")?;
    }
    Ok(())
}
