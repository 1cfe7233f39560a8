//! Creating and freezing a workspace.

use outlay_api::{
    Reason, Refusal, Result,
    v1::{
        Actor, AddMemberRequest, CreateWorkspaceRequest, Member, Role, Workspace,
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

pub fn set_frozen(config: &Config, caller: &Caller, frozen: bool) -> Result<Edit<Workspace>> {
    let rewound = config.workspace.rewound;
    if rewound && !frozen && !caller.is_at_least(Role::Owner) {
        return Err(Refusal::new(
            Reason::NotAllowed,
            "Its database lost committed entries, so only an owner may unfreeze it.",
        ));
    }
    let action = if frozen { Action::Blocked } else { Action::Unblocked };
    Ok(set_workspace(
        config,
        caller,
        action,
        Workspace { frozen, rewound: rewound && frozen, ..config.workspace.clone() },
    ))
}

/// What was lost may have filled a cap, paid an open spend or blocked an agent.
pub fn freeze_after_loss(config: &Config) -> Draft {
    Draft::change(
        Actor::default(),
        Action::Blocked,
        Subject::Workspace(Workspace { frozen: true, rewound: true, ..config.workspace.clone() }),
    )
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
