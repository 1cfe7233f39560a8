//! The operator's mirror of its own customers, users and agents. Every rule here may be repeated.
//!
//! A workspace is listed in the operator's ledger before anything is written to its own, so a call
//! that is cut short finds the same id when it is repeated.

use outlay_api::{
    Refusal, Result, WorkspaceId,
    v1::{
        change::{Action, Subject},
        *,
    },
};

use super::{
    Edit, agents, already_exists, executors, identities::external_member, members,
    workspaces::set_workspace,
};
use crate::{Caller, Config, Draft, page, text};

/// Lists a workspace under `id`, unless its external id has one.
pub fn list_workspace(
    operators: &Config,
    caller: &Caller,
    asked: &UpsertWorkspaceRequest,
    id: WorkspaceId,
) -> Result<Edit<WorkspaceListing>> {
    let id =
        operators.external_workspaces.get(&asked.external_id).cloned().unwrap_or(id.to_string());
    let known = operators.listings.get(&id).cloned().unwrap_or_default();
    let name = text::line("name", &asked.name)?.into();
    Ok(relist(
        operators,
        caller,
        WorkspaceListing { id, name, external_id: asked.external_id.clone(), ..known },
    ))
}

pub fn name_workspace(config: &Config, caller: &Caller, name: &str) -> Edit<Workspace> {
    let action = if config.version == 0 { Action::Created } else { Action::Updated };
    set_workspace(
        config,
        caller,
        action,
        Workspace { name: name.into(), ..config.workspace.clone() },
    )
}

pub fn suspend(config: &Config, caller: &Caller, suspended: bool) -> Result<Edit<Workspace>> {
    config.check_exists()?;
    let action = if suspended { Action::Suspended } else { Action::Resumed };
    Ok(set_workspace(config, caller, action, Workspace { suspended, ..config.workspace.clone() }))
}

/// Copies into a listing what the workspace's own ledger says.
pub fn follow(
    operators: &Config,
    caller: &Caller,
    id: WorkspaceId,
    workspace: &Workspace,
) -> Edit<WorkspaceListing> {
    let known = operators.listings.get(&id.to_string()).cloned().unwrap_or_default();
    let (id, name) = (id.to_string(), workspace.name.clone());
    relist(
        operators,
        caller,
        WorkspaceListing { id, name, suspended: workspace.suspended, ..known },
    )
}

pub fn workspaces(
    operators: &Config,
    request: &ListWorkspacesRequest,
) -> Result<ListWorkspacesResponse> {
    let (workspaces, next_page_token) = match request.external_id.as_str() {
        "" => page::of_map(
            &operators.listings,
            (request.page_size, &request.page_token),
            |listing| Some(listing.clone()),
        )?,
        external_id => {
            let listing = operators
                .external_workspaces
                .get(external_id)
                .and_then(|id| operators.listings.get(id));
            (Vec::from_iter(listing.cloned()), String::new())
        }
    };
    Ok(ListWorkspacesResponse { workspaces, next_page_token })
}

pub fn member(
    config: &Config,
    caller: &Caller,
    request: &UpsertMemberRequest,
    new_id: &str,
) -> Result<Edit<Member>> {
    config.check_exists()?;
    let external_id = text::key("external_id", &request.external_id)?;
    let find = |id: Option<&String>| Some(&config.members.get(id?)?.member);
    let linked = find(config.external_members.get(external_id));
    let email = match (request.email.as_str(), linked) {
        ("", Some(linked)) if !linked.email.is_empty() || request.removed => linked.email.clone(),
        (email, _) => text::email("email", email)?,
    };
    let holder = find(config.emails.get(&email));
    if holder.is_some_and(|holder| {
        linked.map_or(!holder.external_id.is_empty(), |linked| linked.id != holder.id)
    }) {
        return Err(already_exists(format!(
            "{email} is or was another member's address. Change or erase theirs first."
        )));
    }
    let old = linked.or(holder).cloned().unwrap_or(Member {
        id: new_id.into(),
        removed: true,
        ..Member::default()
    });
    let role = members::known(if request.role == 0 { old.role() } else { request.role() })?;
    if !old.removed {
        members::keep_an_owner(
            config,
            &old,
            if request.removed { Role::Unspecified } else { role },
        )?;
    }
    let (external_id, role, removed) = (external_id.into(), role.into(), request.removed);
    let member = Member { email, external_id, role, removed, joined: true, ..old.clone() };
    Ok(match (old.removed, removed) {
        (true, true) => Edit::unchanged(member),
        (true, false) => Edit::new(members::draft(caller, Action::Created, &member), member),
        (false, true) => Edit::new(members::draft(caller, Action::Removed, &member), member),
        // Joining ends an invite that is still out.
        (false, false) if !old.joined => {
            Edit::new(members::draft(caller, Action::Joined, &member), member)
        }
        (false, false) => members::replace(caller, &old, member),
    })
}

pub fn agent(
    config: &Config,
    caller: &Caller,
    request: &UpsertAgentRequest,
) -> Result<Edit<Agent>> {
    config.check_exists()?;
    let external_id = text::key("external_id", &request.external_id)?;
    let linked = config.external_agents.get(external_id);
    let name = text::name(
        "name",
        if request.name.is_empty() {
            linked.map_or(external_id, String::as_str)
        } else {
            &request.name
        },
    )?;
    let old = config.agents.get(&name).map(|record| &record.agent);
    if let Some(linked) = linked.filter(|linked| **linked != name) {
        return Err(Refusal::invalid(
            "name",
            format!("this agent is {linked}, and a name never changes"),
        ));
    } else if old.is_some_and(|old| !old.external_id.is_empty() && old.external_id != external_id) {
        return Err(already_exists(format!(
            "Agent {name} has another external id. Give this one a name."
        )));
    }
    let mut agent =
        Agent { name, external_id: external_id.into(), ..old.cloned().unwrap_or_default() };
    if old.is_none() || !request.sponsor_external_id.is_empty() {
        let sponsor = external_member(
            config,
            text::key("sponsor_external_id", &request.sponsor_external_id)?,
        )?;
        agent.sponsor = sponsor.member.email.clone();
    }
    let UpsertAgentRequest { tools, team, self_settle, .. } = request.clone();
    let update = UpdateAgentRequest {
        sponsor: std::mem::take(&mut agent.sponsor),
        tools,
        team,
        self_settle,
        name: String::new(),
    };
    let agent = agents::updated(config, agent, &update)?;
    if old.is_some() {
        return agents::replace(config, caller.actor(), Action::Updated, &agent);
    }
    text::tools("tools", &agent.tools)?;
    Ok(Edit::new(
        agents::draft(caller.actor(), Action::Created, &agent),
        agents::shown(config, &agent),
    ))
}

pub fn executor(
    config: &Config,
    caller: &Caller,
    request: &UpsertExecutorRequest,
) -> Result<Edit<Executor>> {
    config.check_exists()?;
    let executor = Executor {
        name: text::name("name", &request.name)?,
        tools: text::tools("tools", &request.tools)?,
        removed: false,
    };
    Ok(match config.executor(&executor.name) {
        Ok(known) if *known == executor => Edit::unchanged(executor),
        Ok(_) => Edit::new(executors::draft(caller, Action::Updated, &executor), executor),
        Err(_) => Edit::new(executors::draft(caller, Action::Created, &executor), executor),
    })
}

fn relist(
    operators: &Config,
    caller: &Caller,
    listing: WorkspaceListing,
) -> Edit<WorkspaceListing> {
    let action = match operators.listings.get(&listing.id) {
        Some(known) if *known == listing => return Edit::unchanged(listing),
        Some(_) => Action::Updated,
        None => Action::Created,
    };
    Edit::new(Draft::change(caller.actor(), action, Subject::Listing(listing.clone())), listing)
}
