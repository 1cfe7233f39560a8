//! Asking to spend.

use std::process::ExitCode;

use anyhow::Result;
use outlay_api::{State, v1::*};
use outlay_client::{AgentClient, Decision};

use super::{
    arguments::quantity,
    spends::{card_url, lines},
};
use crate::session::Session;

const DENIED: u8 = 3;
const PENDING: u8 = 4;

/// What is paid, to whom and for what.
#[derive(clap::Args)]
pub struct Payment {
    /// A plain decimal, such as 4.50
    #[arg(long, allow_hyphen_values = true)]
    amount: String,
    /// An ISO 4217 code such as USD, or a unit that the policy declares
    #[arg(long)]
    currency: String,
    /// Needed unless the policy lists the tool in `tools_without_payee`
    #[arg(long, value_name = "NAME")]
    payee: Option<String>,
    #[arg(long)]
    tool: String,
    /// Where the money goes [default: the payee's only destination]
    #[arg(long, value_name = "D")]
    destination: Option<String>,
    /// What it is for, such as '37 pieces'; repeat for more
    #[arg(long = "quantity", value_name = "QUANTITY", value_parser = quantity)]
    quantities: Vec<Quantity>,
    /// The tool's arguments
    #[arg(long = "args", value_name = "JSON")]
    arguments: Option<String>,
    /// Why, for the approver
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    memo: Option<String>,
    /// An invoice or order number; using one twice for a payee is reviewed
    #[arg(long, value_name = "R")]
    reference: Option<String>,
}

#[derive(clap::Args)]
pub struct Request {
    #[command(flatten)]
    payment: Payment,
    /// Names this spend for ever: a retry with it gets the same spend. Only a dry run needs none
    #[arg(long, value_name = "IDEMPOTENCY_KEY", required_unless_present = "dry_run")]
    key: Option<String>,
    /// What the arguments resolve to now; approving and redeeming need the same
    #[arg(long, value_name = "JSON")]
    preview: Option<String>,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    /// If it is pending, wait until it is decided or expires
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
}

impl Payment {
    pub fn into_request(self, idempotency_key: String) -> RequestSpendRequest {
        RequestSpendRequest {
            idempotency_key,
            tool: self.tool,
            amount: Some(Money { value: self.amount, currency: self.currency }),
            payee: self.payee.unwrap_or_default(),
            destination: self.destination.unwrap_or_default(),
            quantities: self.quantities,
            arguments: self.arguments.unwrap_or_default(),
            memo: self.memo.unwrap_or_default(),
            reference: self.reference.unwrap_or_default(),
            ..Default::default()
        }
    }
}

impl Request {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let client = AgentClient::new(session.agent_client()?);
        let asked = self.payment.into_request(self.key.unwrap_or_default());
        let request = RequestSpendRequest {
            preview: self.preview.unwrap_or_default(),
            dry_run: self.dry_run,
            ..asked
        };
        let mut spend = client.call(request).await?;
        if self.wait && spend.state() == State::Pending {
            session.output.note(&format!(
                "Waiting for a person to decide {}: {}",
                spend.id,
                card_url(&spend)
            ));
            spend = client.wait(spend).await?;
        }
        session.print::<RequestSpendRequest>(&spend, &lines(&spend))?;
        // A replay may find any state. Only those in which the money may move, or has, are a yes.
        Ok(match spend.into() {
            Decision::Authorized(_) | Decision::Paid(_) => ExitCode::SUCCESS,
            Decision::Pending(_) => PENDING.into(),
            Decision::Denied(_) => DENIED.into(),
        })
    }
}
