//! What an executor does for an agent before it redeems: asking, and finding what to pay.

use outlay_api::{
    Reason, Refusal, Result, SpendId, WorkspaceId, internal::Row, time::Micros,
    v1::ListPayableSpendsResponse,
};

use super::{Request, decide};
use crate::{Caller, Config, Moment, Proposal, entry, text};

/// An agent that asks to spend, by itself or through an executor.
pub struct Asker {
    agent: Caller,
    executor: Option<Caller>,
}

impl Asker {
    /// `agent` is whom an executor asks for. Only an agent that may ask by itself can be asked for.
    pub fn new(config: &Config, caller: Caller, agent: &str, request: &Request) -> Result<Self> {
        let Caller::Executor { name: executor, .. } = &caller else {
            return Ok(Self { agent: caller, executor: None });
        };
        check_serves(config, executor, request)?;
        let agent = Caller::agent(config, config.agent(agent)?.agent.name.clone(), false)?;
        Ok(Self { agent, executor: Some(caller) })
    }

    pub fn agent(&self) -> &str {
        if let Caller::Agent { name, .. } = &self.agent { name } else { "" }
    }

    /// An executor's keys are apart from the agent's, so that the agent cannot use them up.
    pub fn spend_id(&self, workspace: WorkspaceId, request: &Request) -> SpendId {
        let agent = self.agent();
        match self.executor {
            Some(_) => request.spend_id(workspace, &format!("/for {agent}")),
            None => request.spend_id(workspace, agent),
        }
    }

    pub fn decide(
        &self,
        config: &Config,
        id: SpendId,
        request: &Request,
        moment: Moment,
    ) -> Result<Proposal> {
        let mut proposal = decide(config, &self.agent, id, request, moment)?;
        if let Some(executor) = &self.executor {
            for draft in &mut proposal.drafts {
                draft.entry.actor = Some(executor.actor());
            }
        }
        Ok(proposal)
    }
}

/// Of some authorizations, those that the caller's tools pay and that have not run out.
pub fn payable(
    config: &Config,
    caller: &Caller,
    rows: &[Row],
    now: Micros,
) -> Result<ListPayableSpendsResponse> {
    let tools = config.executor(&caller.actor().executor)?.tools.clone();
    let mut spends = Vec::new();
    for row in rows {
        spends.extend(
            entry::into_step(entry::decode(&row.entry)?)?.spend.map(|spend| *spend).filter(
                |spend| {
                    text::find_tool(&tools, &spend.tool).is_some() && entry::due(spend) > Some(now)
                },
            ),
        );
    }
    Ok(ListPayableSpendsResponse { spends, tools, ..Default::default() })
}

pub(super) fn check_serves(config: &Config, executor: &str, request: &Request) -> Result<()> {
    let message = "An executor may ask for or report only charges through its own tools.";
    text::find_tool(&config.executor(executor)?.tools, &request.tool)
        .map(drop)
        .ok_or_else(|| Refusal::new(Reason::NotAllowed, message))
}
