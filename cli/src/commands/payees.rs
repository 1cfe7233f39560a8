//! The allowlist.

use anyhow::Result;
use outlay_api::v1::*;

use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a payee, or give a listed one another destination
    Add(Listing),
    /// List a payee, or replace a listed one's destinations
    Set(Listing),
    /// Take a payee off the list
    Remove { name: String },
    /// List payees
    List,
}

#[derive(clap::Args)]
pub struct Listing {
    name: String,
    /// An IBAN, account, wallet, merchant id or origin; repeat for more
    #[arg(long = "destination", value_name = "D", required = true)]
    destinations: Vec<String>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let listed =
            |payee: &Payee| vec![format!("{} is paid at {}.", payee.name, destinations(payee))];
        match self {
            Self::Add(Listing { name, destinations }) => {
                session.run(AddPayeeRequest { name, destinations }, listed).await
            }
            Self::Set(Listing { name, destinations }) => {
                session.run(SetPayeeRequest { name, destinations }, listed).await
            }
            Self::Remove { name } => {
                session
                    .run(RemovePayeeRequest { name }, |payee| {
                        vec![format!("Removed {}.", payee.name)]
                    })
                    .await
            }
            Self::List => {
                let row = |payee: Payee| vec![payee.name.clone(), destinations(&payee)];
                let empty = "No payees. Add one with `outlay payee add`.";
                session
                    .table(ListPayeesRequest::default(), &["NAME", "DESTINATIONS"], empty, row)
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
