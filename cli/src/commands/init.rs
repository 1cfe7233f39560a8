//! `outlay init`: from an empty workspace to one where a first spend passes.

use anyhow::Result;
use outlay_api::{Reason, Refusal, v1::*};

use super::agents::agent_key_lines;
use crate::session::Session;

const POLICY: &str = "\
# Change this with `outlay policy edit`.
time_zone: UTC
unknown_payee: deny
caps:
  - { scope: agent, per: spend, limit: 5.00 USD }
  - { scope: agent, per: day, limit: 20.00 USD }
  - { scope: workspace, per: month, limit: 50.00 USD }
";

#[derive(clap::Args)]
pub struct Init {
    /// The first agent
    #[arg(long, value_name = "NAME", default_value = "my-agent")]
    agent: String,
    /// The tool that it may spend through
    #[arg(long, default_value = "pay")]
    tool: String,
    /// The first payee
    #[arg(long, value_name = "NAME", default_value = "example-shop")]
    payee: String,
    /// Where that payee's money goes
    #[arg(long, value_name = "D", default_value = "https://shop.example")]
    destination: String,
}

impl Init {
    pub async fn run(self, session: &Session) -> Result<()> {
        let client = session.client()?;
        match client.call(GetPolicyRequest::default()).await {
            Err(refusal) if refusal.reason() == Reason::NotFound => {}
            Err(refusal) => return Err(refusal.into()),
            Ok(_) => {
                let message = "This workspace is set up already. See `outlay usage` and `outlay agent create`.";
                return Err(Refusal::new(Reason::AlreadyExists, message).into());
            }
        }
        // The policy goes last, so that a run that stops half-way allows nothing.
        let payee = client
            .call(AddPayeeRequest {
                name: self.payee,
                destinations: vec![self.destination],
                ..Default::default()
            })
            .await?;
        let create = CreateAgentRequest {
            name: self.agent,
            tools: vec![self.tool.clone()],
            ..Default::default()
        };
        let issued = client.call(create).await?;
        client.call(ApplyPolicyRequest { source: POLICY.into(), base_version: Some(0) }).await?;

        let mut lines = vec![
            "Caps: 5.00 USD a spend and 20.00 a day for each agent, and 50.00 a month in all."
                .into(),
            format!("Payee: {}.", payee.name),
        ];
        lines.extend(agent_key_lines(&issued));
        let ask = format!("--payee '{}' --tool {}", payee.name.replace('\'', r"'\''"), self.tool);
        lines
            .push(format!("  outlay spend request --amount 4.50 --currency USD {ask} --key first"));
        session.print::<CreateAgentRequest>(&issued, &lines)
    }
}
