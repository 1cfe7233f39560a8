//! The allowlist.

use anyhow::Result;
use outlay_api::v1::*;

use super::files::Import;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a payee, or give a listed one more destinations, aliases or agents
    Add(Listing),
    /// List a payee, or replace those of a listed one's lists that are given
    Set {
        #[command(flatten)]
        listing: Listing,
        /// Remove its aliases
        #[arg(long, conflicts_with = "aliases")]
        no_aliases: bool,
        /// Let any agent pay it
        #[arg(long, conflicts_with = "agents")]
        any_agent: bool,
    },
    /// Take a payee off the list
    Remove { name: String },
    /// List or change payees, all or none; columns: name, destination, and optionally aliases, agents
    Import(Import),
    /// List payees
    List,
}

#[derive(clap::Args)]
pub struct Listing {
    name: String,
    /// An IBAN, account, wallet, merchant id or origin; repeat for more
    #[arg(long = "destination", value_name = "D")]
    destinations: Vec<String>,
    /// Another name by which a spend may name it; repeat for more
    #[arg(long = "alias", value_name = "NAME")]
    aliases: Vec<String>,
    /// Limit it to this agent; repeat for more
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let listed = |payee: &Payee| {
            let by =
                if payee.agents.is_empty() { "any agent".into() } else { payee.agents.join(", ") };
            vec![format!("{} is paid at {}, by {by}.", payee.name, destinations(payee))]
        };
        match self {
            Self::Add(Listing { name, destinations, aliases, agents }) => {
                session.run(AddPayeeRequest { name, destinations, aliases, agents }, listed).await
            }
            Self::Set {
                listing: Listing { name, destinations, aliases, agents },
                no_aliases,
                any_agent,
            } => {
                let request = SetPayeeRequest {
                    name,
                    destinations,
                    aliases,
                    agents,
                    clear_aliases: no_aliases,
                    clear_agents: any_agent,
                };
                session.run(request, listed).await
            }
            Self::Remove { name } => {
                session
                    .run(RemovePayeeRequest { name }, |payee| {
                        vec![format!("Removed {}.", payee.name)]
                    })
                    .await
            }
            Self::Import(import) => {
                import.run(session, |csv, dry_run| ImportPayeesRequest { csv, dry_run }).await
            }
            Self::List => {
                let row = |payee: Payee| {
                    vec![
                        payee.name.clone(),
                        destinations(&payee),
                        payee.aliases.join(", "),
                        payee.agents.join(", "),
                    ]
                };
                let empty = "No payees. Add one with `outlay payee add`.";
                session
                    .table(
                        ListPayeesRequest::default(),
                        &["NAME", "DESTINATIONS", "ALIASES", "ONLY FOR"],
                        empty,
                        row,
                    )
                    .await
            }
        }
    }
}

fn destinations(payee: &Payee) -> String {
    let described = payee.destinations.iter().map(|Destination { address, needs_review }| {
        format!("{address}{}", if *needs_review { " (first payment is reviewed)" } else { "" })
    });
    described.collect::<Vec<_>>().join(", ")
}
