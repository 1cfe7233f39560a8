//! Agents, their grants and their keys.

use outlay_api::{
    Refusal, Result,
    v1::{
        Actor, Agent, CreateAgentRequest, ListAgentsRequest, ListAgentsResponse,
        RotateAgentKeyRequest, UpdateAgentRequest,
        change::{Action, Subject},
    },
};

use super::{Edit, already_exists};
use crate::{Caller, Config, Draft, page, text};

pub fn create(
    config: &Config,
    caller: &Caller,
    request: &CreateAgentRequest,
    key_digest: &[u8; 32],
) -> Result<Edit<Agent>> {
    let name = text::name("name", &request.name)?;
    if config.agents.contains_key(&name) {
        return Err(already_exists(format!(
            "Agent {name} exists. Rotate its key, or pick another name."
        )));
    }
    let agent = Agent {
        name,
        sponsor_id: sponsor_id(config, &request.sponsor)?.unwrap_or(caller.actor().member_id),
        team: team(&request.team)?,
        tools: text::tools("tools", &request.tools)?,
        self_settle: request.self_settle,
        ..Agent::default()
    };
    let draft = draft(caller.actor(), Action::Created, &agent).with_key(key_digest);
    Ok(Edit::new(draft, shown(config, &agent)))
}

pub fn update(
    config: &Config,
    caller: &Caller,
    request: &UpdateAgentRequest,
) -> Result<Edit<Agent>> {
    let agent = updated(config, config.agent(&request.name)?.agent.clone(), request)?;
    replace(config, caller.actor(), Action::Updated, &agent)
}

pub(super) fn updated(
    config: &Config,
    mut agent: Agent,
    request: &UpdateAgentRequest,
) -> Result<Agent> {
    if !request.tools.is_empty() {
        agent.tools = text::tools("tools", &request.tools)?;
    }
    agent.sponsor_id = sponsor_id(config, &request.sponsor)?.unwrap_or(agent.sponsor_id);
    agent.team = request.team.as_deref().map_or(Ok(agent.team), team)?;
    agent.self_settle = request.self_settle.unwrap_or(agent.self_settle);
    Ok(agent)
}

pub fn set_blocked(
    config: &Config,
    actor: Actor,
    name: &str,
    blocked: bool,
) -> Result<Edit<Agent>> {
    let agent = Agent { blocked, ..config.agent(name)?.agent.clone() };
    replace(config, actor, if blocked { Action::Blocked } else { Action::Unblocked }, &agent)
}

pub fn rotate_key(
    config: &Config,
    caller: &Caller,
    request: &RotateAgentKeyRequest,
    key_digest: &[u8; 32],
) -> Result<Edit<Agent>> {
    let agent = &config.agent(&request.name)?.agent;
    let draft = draft(caller.actor(), Action::KeyRotated, agent).with_key(key_digest);
    Ok(Edit::new(draft, shown(config, agent)))
}

pub fn list(config: &Config, request: &ListAgentsRequest) -> Result<ListAgentsResponse> {
    let query = request.query.trim().to_lowercase();
    let (agents, next_page_token) =
        page::of_map(&config.agent_names, (request.page_size, &request.page_token), |name| {
            Some(shown(config, &config.agents.get(name).filter(|_| name.contains(&query))?.agent))
        })?;
    Ok(ListAgentsResponse { agents, next_page_token })
}

pub fn tools(config: &Config, name: &str) -> Vec<String> {
    config.agents.get(name).map(|record| record.agent.tools.clone()).unwrap_or_default()
}

pub(super) fn replace(
    config: &Config,
    actor: Actor,
    action: Action,
    agent: &Agent,
) -> Result<Edit<Agent>> {
    if config.agent(&agent.name)?.agent == *agent {
        return Ok(Edit::unchanged(shown(config, agent)));
    }
    Ok(Edit::new(draft(actor, action, agent), shown(config, agent)))
}

fn sponsor_id(config: &Config, email: &str) -> Result<Option<String>> {
    if email.is_empty() {
        return Ok(None);
    }
    let id = &config.member_by_email("sponsor", email)?.member.id;
    let problem = "an auditor cannot sponsor an agent; name another member";
    config.sponsor(id).ok_or_else(|| Refusal::invalid("sponsor", problem))?;
    Ok(Some(id.clone()))
}

fn team(name: &str) -> Result<String> {
    if name.is_empty() { Ok(String::new()) } else { text::name("team", name) }
}

pub(super) fn draft(actor: Actor, action: Action, agent: &Agent) -> Draft {
    Draft::change(actor, action, Subject::Agent(agent.clone()))
}

pub(super) fn shown(config: &Config, agent: &Agent) -> Agent {
    Agent { sponsor: config.email(&agent.sponsor_id), ..agent.clone() }
}

/// An agent's tools, sponsor, team and grant, in words.
pub(crate) fn terms(config: &Config, agent: &Agent) -> String {
    let mut terms =
        format!("with {}, for {}", agent.tools.join(", "), config.email(&agent.sponsor_id));
    if !agent.team.is_empty() {
        terms += &format!(", in team {}", agent.team);
    }
    if agent.self_settle { terms + ", self-settling" } else { terms }
}
