//! Spends that should not have happened.

use anyhow::Result;
use outlay_api::{v1::*, word};

use super::arguments::one_of;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Flag a spend as a mistake, or add to its incident; what is left out stays as it is
    #[command(visible_alias = "update")]
    Flag {
        /// The spend
        id: String,
        /// What went wrong
        #[arg(long, value_name = "TEXT")]
        symptom: Option<String>,
        /// Why
        #[arg(long, value_name = "TEXT")]
        cause: Option<String>,
        /// What was done about it
        #[arg(long, value_name = "TEXT")]
        fix: Option<String>,
        /// Once it is fixed, `policy apply` warns of a policy that would authorize it again
        #[arg(long, ignore_case = true, value_parser = one_of(incident::Status::as_str_name))]
        status: Option<i32>,
    },
    /// List incidents as they stand
    List,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Flag { id, symptom, cause, fix, status } => {
                let [symptom, cause, fix] = [symptom, cause, fix].map(Option::unwrap_or_default);
                session
                    .run(
                        ReportIncidentRequest {
                            id,
                            status: status.unwrap_or_default(),
                            symptom,
                            cause,
                            fix,
                        },
                        lines,
                    )
                    .await
            }
            Self::List => {
                let show = |incident| {
                    Ok(lines(&incident).iter().try_for_each(|line| session.output.line(line))?)
                };
                if session.each(ListIncidentsRequest::default(), show).await? == 0 {
                    session.output.note("No incidents.");
                }
                Ok(())
            }
        }
    }
}

fn lines(incident: &Incident) -> Vec<String> {
    let Spend { id, amount, payee, agent, .. } = incident.spend.clone().unwrap_or_default();
    let heading = format!(
        "{}: {id}, {} to {payee} by {agent}",
        word(incident.status().as_str_name()),
        amount.unwrap_or_default()
    );
    let texts =
        [("symptom", &incident.symptom), ("cause", &incident.cause), ("fix", &incident.fix)];
    let texts = texts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("  {name:<8} {text}"));
    [heading].into_iter().chain(texts).collect()
}
