//! The operator's plans and credits.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use outlay_api::{Result, WorkspaceId, v1::*};
use outlay_rules::admin::plans;
use outlay_runtime::{Context, Router};

use crate::Author;

const COPIES_IN_FLIGHT: usize = 64;

pub fn routes(router: Router<Author>) -> Router<Author> {
    router.on(apply).on(assign).on(credit)
}

/// Applying the same plan again finishes a run that was cut short.
async fn apply(author: Arc<Author>, call: Context, request: ApplyPlanRequest) -> Result<Plan> {
    let plan = author
        .edit(&call, |operators, caller, _| plans::apply(operators, caller, &request))
        .await?;
    let workspaces =
        author.read(&call, |operators, _| plans::workspaces(operators, &plan.name)).await?;
    let copies = stream::iter(workspaces)
        .map(|workspace| copy(&author, &call, workspace))
        .buffer_unordered(COPIES_IN_FLIGHT);
    // One workspace that fails must not keep the plan from the rest.
    copies.collect::<Vec<_>>().await.into_iter().try_for_each(|copied| copied.map(drop))?;
    Ok(plan)
}

async fn assign(author: Arc<Author>, call: Context, request: AssignPlanRequest) -> Result<Plan> {
    let inside = call.clone().within(&request.workspace_id, &author.parts.keys)?;
    author.read(&inside, |config, _| config.check_exists()).await?;
    author
        .edit(&call, |operators, caller, _| {
            plans::assign(operators, caller, inside.workspace, &request)
        })
        .await?;
    copy(&author, &call, inside.workspace).await
}

async fn credit(
    author: Arc<Author>,
    call: Context,
    request: CreditBalanceRequest,
) -> Result<Credit> {
    let inside = call.within(&request.workspace_id, &author.parts.keys)?;
    let credit = request.credit.unwrap_or_default();
    author.edit(&inside, |config, caller, now| plans::credit(config, caller, &credit, now)).await
}

async fn copy(author: &Arc<Author>, call: &Context, workspace: WorkspaceId) -> Result<Plan> {
    let plan = author.read(call, |operators, _| Ok(plans::copy_for(operators, workspace))).await?;
    let inside = Context { workspace, ..call.clone() };
    author.edit(&inside, |config, caller, _| plans::receive(config, caller, &plan)).await
}
