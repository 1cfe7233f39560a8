//! Outlay as a contender, set up and called through its public API.

use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use outlay_api::{State, v1::*};
use outlay_client::Client;

use crate::{
    drive::Caller,
    workload::{Ask, PAYEE, TOOL, Workload},
};

const CONNECTIONS: usize = 4;
const SET_UP_IN_FLIGHT: usize = 64;
/// Four running caps, too large to fill.
const POLICY: &str = "\
caps:
  - { scope: agent, per: hour, limit: 1000000000 USD }
  - { scope: agent, per: day, limit: 1000000000 USD }
  - { scope: agent, per: month, limit: 1000000000 USD }
  - { scope: workspace, per: month, limit: 1000000000 USD }
";

#[derive(Clone)]
pub struct Agents {
    agents: Arc<[Client]>,
}

impl Agents {
    pub async fn set_up(
        url: &str,
        operator_key: &str,
        workload: Workload,
        agents: usize,
    ) -> Result<Self> {
        let connections = (0..CONNECTIONS)
            .map(|_| Client::new(url, operator_key))
            .collect::<Result<Vec<_>, _>>()?;
        let mut owners = Vec::new();
        for _ in 0..workload.workspaces(agents) {
            let operator = &connections[0];
            let create = CreateWorkspaceRequest {
                name: workload.name().into(),
                owner: "owner@example.com".into(),
            };
            let invitee = operator.with_credential(&operator.call(create).await?.invite)?;
            let owner =
                operator.with_credential(&invitee.call(LoginRequest::default()).await?.token)?;
            owner
                .call(AddPayeeRequest {
                    name: PAYEE.into(),
                    destinations: vec!["acct_0001".into()],
                    ..Default::default()
                })
                .await?;
            owner.call(ApplyPolicyRequest { source: POLICY.into(), base_version: None }).await?;
            owners.push(owner);
        }
        let create = async |index: usize| {
            let create = CreateAgentRequest {
                name: format!("agent-{index}"),
                tools: vec![TOOL.into()],
                ..Default::default()
            };
            let key = owners[index % owners.len()].call(create).await?.key;
            connections[index / owners.len() % CONNECTIONS].with_credential(&key)
        };
        let agents: Vec<_> =
            stream::iter(0..agents).map(create).buffered(SET_UP_IN_FLIGHT).try_collect().await?;
        Ok(Self { agents: agents.into() })
    }
}

impl Caller for Agents {
    async fn decide(&mut self, ask: Ask) -> Result<()> {
        let amount = Some(Money {
            value: format!("{}.{:02}", ask.cents / 100, ask.cents % 100),
            currency: "USD".into(),
        });
        let request = RequestSpendRequest {
            idempotency_key: ask.key,
            tool: TOOL.into(),
            amount: amount.clone(),
            payee: PAYEE.into(),
            arguments: ask.arguments,
            ..Default::default()
        };
        let spend = self.agents[ask.agent].call(request).await?;
        ensure!(
            spend.state() == State::Authorized && spend.amount == amount && !spend.replayed,
            "a wrong answer: {spend:?}"
        );
        Ok(())
    }
}
