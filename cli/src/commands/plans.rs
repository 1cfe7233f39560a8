//! The operator's plans and prepaid credit.

use std::path::PathBuf;

use anyhow::Result;
use outlay_api::{
    time::{self, Micros},
    v1::*,
};

use super::{
    arguments::{Workspace, instant},
    files::read_text,
};
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Define or replace a plan, for every workspace on it
    Apply { name: String, file: PathBuf },
    /// Put a workspace on a plan
    Assign {
        name: String,
        #[command(flatten)]
        workspace: Workspace,
        /// The day on which this workspace's months begin [default: the plan's]
        #[arg(long, value_name = "DAY")]
        billing_day: Option<i32>,
    },
    /// Take a workspace off its plan
    Unassign(Workspace),
    /// List plans
    List,
}

#[derive(clap::Args)]
pub struct AddCredit {
    #[arg(long, allow_hyphen_values = true)]
    amount: String,
    /// An ISO 4217 code, or a unit that the plan or policy declares
    #[arg(long)]
    currency: String,
    /// Names this credit for ever: a retry with it adds nothing
    #[arg(long, value_name = "IDEMPOTENCY_KEY")]
    key: String,
    /// When what remains of it is lost: 2027-01-31T09:00:00Z or 2027-01-31 (UTC) [default: never]
    #[arg(long, value_name = "T", value_parser = instant)]
    expires: Option<Micros>,
    #[command(flatten)]
    workspace: Workspace,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Apply { name, file } => {
                let lines = |plan: &Plan| {
                    vec![format!("Every workspace on the plan {} is bound by it.", plan.name)]
                };
                session.run(ApplyPlanRequest { name, source: read_text(&file)? }, lines).await
            }
            Self::Assign { name, workspace, billing_day } => {
                let whose = workspace.name();
                let request = AssignPlanRequest {
                    workspace_id: workspace.id(),
                    plan: name,
                    billing_day: billing_day.unwrap_or_default(),
                };
                session
                    .run(request, |plan| vec![format!("The plan {} now binds {whose}.", plan.name)])
                    .await
            }
            Self::Unassign(workspace) => {
                let request =
                    AssignPlanRequest { workspace_id: workspace.id(), ..Default::default() };
                session.run(request, |_| vec!["The workspace is on no plan.".into()]).await
            }
            Self::List => {
                let row = |plan: Plan| {
                    vec![plan.name, plan.caps.len().to_string(), plan.units.join(", ")]
                };
                session
                    .table(
                        ListPlansRequest::default(),
                        &["NAME", "CAPS", "UNITS"],
                        "No plans.",
                        row,
                    )
                    .await
            }
        }
    }
}

impl AddCredit {
    pub async fn run(self, session: &Session) -> Result<()> {
        let whose = self.workspace.name();
        let amount = Some(Money { value: self.amount, currency: self.currency });
        let credit = Some(Credit {
            idempotency_key: self.key,
            amount,
            expire_time: self.expires.map(time::timestamp),
        });
        let lines = |credit: &Credit| {
            vec![format!(
                "The credit {} of {} is in the balance of {whose}.",
                credit.idempotency_key,
                credit.amount.clone().unwrap_or_default()
            )]
        };
        session.run(CreditBalanceRequest { workspace_id: self.workspace.id(), credit }, lines).await
    }
}
