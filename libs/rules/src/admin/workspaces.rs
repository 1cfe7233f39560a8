//! Creating and freezing a workspace.

use outlay_api::{
    Result,
    v1::{
        AddMemberRequest, CreateWorkspaceRequest, Member, Role, Workspace,
        change::{Action, Subject},
    },
};

use super::{Edit, already_exists, members};
use crate::{Caller, Config, Draft, text};

pub fn create(
    config: &Config,
    caller: &Caller,
    request: &CreateWorkspaceRequest,
    invitation: &members::Invitation,
) -> Result<Edit<Member>> {
    if config.version != 0 {
        return Err(already_exists("That workspace exists.".into()));
    }
    let workspace =
        Workspace { name: text::line("name", &request.name)?.into(), ..Workspace::default() };
    let owner =
        AddMemberRequest { email: text::email("owner", &request.owner)?, role: Role::Owner.into() };
    let mut edit = members::add(config, caller, &owner, invitation)?;
    edit.drafts
        .insert(0, Draft::change(caller.actor(), Action::Created, Subject::Workspace(workspace)));
    Ok(edit)
}

pub fn get(config: &Config) -> Workspace {
    config.workspace.clone()
}

pub fn set_frozen(config: &Config, caller: &Caller, frozen: bool) -> Edit<Workspace> {
    let action = if frozen { Action::Blocked } else { Action::Unblocked };
    set_workspace(config, caller, action, Workspace { frozen, ..config.workspace.clone() })
}

pub(super) fn set_workspace(
    config: &Config,
    caller: &Caller,
    action: Action,
    workspace: Workspace,
) -> Edit<Workspace> {
    if workspace == config.workspace {
        return Edit::unchanged(workspace);
    }
    Edit::new(
        Draft::change(caller.actor(), action, Subject::Workspace(workspace.clone())),
        workspace,
    )
}
