//! The queue of cards.

use anyhow::Result;
use outlay_api::{State, v1::*};

use super::spends::lines;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the cards that are waiting
    List,
    /// Approve a card
    Approve {
        id: String,
        /// The preview, freshly resolved, if the spend has one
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
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List => {
                let pending =
                    ListSpendsRequest { state: State::Pending.into(), ..Default::default() };
                let show = |spend| {
                    Ok(lines(&spend)
                        .iter()
                        .chain([&String::new()])
                        .try_for_each(|line| session.output.line(line))?)
                };
                if session.each(pending, show).await? == 0 {
                    session.output.note("No cards are waiting.");
                }
                Ok(())
            }
            Self::Approve { id, preview, note } => {
                let (preview, note) = (preview.unwrap_or_default(), note.unwrap_or_default());
                session.run(ApproveSpendRequest { id, preview, note }, lines).await
            }
            Self::Decline { id, note } => {
                session.run(DeclineSpendRequest { id, note: note.unwrap_or_default() }, lines).await
            }
        }
    }
}
