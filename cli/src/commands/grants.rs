//! Approvals given beforehand.

use anyhow::Result;
use outlay_api::{
    time::{self, Micros},
    v1::*,
};

use super::arguments::{future, money};
use crate::{output::instant, session::Session};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Approve beforehand up to this much, to this payee, until then
    Create {
        #[arg(long, value_name = "NAME")]
        payee: String,
        /// The most that its spends may add up to, such as '200 USD'
        #[arg(long, value_name = "SUM", value_parser = money)]
        limit: Money,
        /// When it ends: 2027-01-31T09:00:00Z, 2027-01-31 (UTC), or 7d for a week from now
        #[arg(long, value_name = "T", value_parser = future)]
        until: Micros,
        /// The one agent that it is for [default: any whose cards you may decide]
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// End a grant, and withdraw its spends that are not yet redeemed
    Revoke { id: String },
    /// List the grants in force
    List,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let sum = |money: &Option<Money>| money.clone().unwrap_or_default().to_string();
        match self {
            Self::Create { payee, limit, until, agent } => {
                let expire_time = Some(time::timestamp(until));
                let agent = agent.unwrap_or_default();
                let lines = |grant: &Grant| {
                    let Grant { id, payee, limit, expire_time, .. } = grant;
                    vec![format!(
                        "Made {id}: up to {} in all to {payee}, until {}.",
                        sum(limit),
                        instant(*expire_time)
                    )]
                };
                session
                    .run(
                        CreateGrantRequest { payee, limit: Some(limit), expire_time, agent },
                        lines,
                    )
                    .await
            }
            Self::Revoke { id } => {
                session
                    .run(RevokeGrantRequest { id }, |grant| vec![format!("Revoked {}.", grant.id)])
                    .await
            }
            Self::List => {
                let row = |grant: Grant| {
                    vec![
                        grant.id,
                        grant.email,
                        grant.payee,
                        grant.agent,
                        sum(&grant.limit),
                        sum(&grant.left),
                        instant(grant.expire_time),
                    ]
                };
                let header = ["ID", "BY", "PAYEE", "AGENT", "LIMIT", "LEFT", "UNTIL"];
                session
                    .table(ListGrantsRequest::default(), &header, "No grants are in force.", row)
                    .await
            }
        }
    }
}
