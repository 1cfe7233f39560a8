//! The operator's workspaces, and its mirror of its own users and agents.

use std::sync::Arc;

use outlay_api::{Refusal, Result, WorkspaceId, v1::*};
use outlay_keys::Holder;
use outlay_rules::{
    admin::{mirror, workspaces},
    text,
};
use outlay_runtime::{Context, Router};

use crate::{Author, edit::random_id};

/// Serves a method with a rule on the workspace that its request names.
macro_rules! upsert {
    ($request:ty, $rule:path $(, $more:expr)?) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let inside = within(&author, &call, &request.workspace_id).await?;
            author.edit(&inside, |config, caller, _| $rule(config, caller, &request $(, $more)?)).await
        }
    };
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(create)
        .on(upsert_workspace)
        .on(|author, call, request: SuspendWorkspaceRequest| {
            suspend(author, call, request.workspace_id, true)
        })
        .on(|author, call, request: ResumeWorkspaceRequest| {
            suspend(author, call, request.workspace_id, false)
        })
        .on(upsert!(UpsertMemberRequest, mirror::member, &random_id("mem")))
        .on(upsert!(UpsertAgentRequest, mirror::agent))
        .on(upsert!(UpsertExecutorRequest, mirror::executor))
}

async fn create(
    author: Arc<Author>,
    mut call: Context,
    request: CreateWorkspaceRequest,
) -> Result<CreateWorkspaceResponse> {
    // A first start names its id. Any caller but the operator has a workspace, which refuses them.
    if call.workspace == WorkspaceId::NONE {
        call.workspace = new_id();
    }
    let (invitation, invite) = author.issue(Holder::Invitee, call.workspace);
    author
        .edit(&call, |config, caller, _| workspaces::create(config, caller, &request, &invitation))
        .await?;
    relist(&author, &call).await?;
    Ok(CreateWorkspaceResponse { id: call.workspace.to_string(), invite })
}

async fn upsert_workspace(
    author: Arc<Author>,
    call: Context,
    request: UpsertWorkspaceRequest,
) -> Result<WorkspaceListing> {
    let listing = author
        .edit(&call, |operators, caller, _| {
            text::key("external_id", &request.external_id)?;
            mirror::list_workspace(operators, caller, &request, new_id())
        })
        .await?;
    let inside = Context { workspace: listing.id.parse()?, ..call };
    author
        .edit(&inside, |config, caller, _| {
            Ok(mirror::name_workspace(config, caller, &listing.name))
        })
        .await?;
    Ok(listing)
}

async fn suspend(
    author: Arc<Author>,
    call: Context,
    workspace_id: String,
    suspended: bool,
) -> Result<WorkspaceListing> {
    let inside = within(&author, &call, &workspace_id).await?;
    author.edit(&inside, |config, caller, _| mirror::suspend(config, caller, suspended)).await?;
    relist(&author, &inside).await
}

/// Brings the operator's listing of a workspace up to date.
async fn relist(author: &Arc<Author>, inside: &Context) -> Result<WorkspaceListing> {
    let (workspace, operators) = (
        author.workspace(inside.workspace),
        Context { workspace: WorkspaceId::NONE, ..inside.clone() },
    );
    let current = workspaces::get(&workspace.config.read());
    author
        .edit(&operators, |operators, caller, _| {
            Ok(mirror::follow(operators, caller, workspace.id, &current))
        })
        .await
}

/// There is no default here: an id that a program left empty must not change some other workspace.
async fn within(author: &Author, call: &Context, workspace_id: &str) -> Result<Context> {
    if workspace_id.is_empty() {
        author.admit(call).await?;
        return Err(Refusal::invalid("workspace_id", "it is missing; give one"));
    }
    call.clone().within(workspace_id, &author.parts.keys)
}

fn new_id() -> WorkspaceId {
    WorkspaceId(rand::random_range(1..=i64::MAX))
}
