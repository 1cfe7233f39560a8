//! The commands that change a workspace's configuration.

use std::sync::Arc;

use outlay_api::{Refusal, Result, v1::*};
use outlay_keys::Holder;
use outlay_rules::{
    Caller, Config,
    admin::{
        Edit, agents, executors, grants, import, incidents, members, payees, resolvers, workspaces,
    },
};
use outlay_runtime::{Context, Router};

use crate::{
    Author,
    edit::{edit, random_id},
};

/// Like `edit!`, for a rule that is also handed a new key's digest. `$answer` gets its answer and the key.
macro_rules! edit_with_key {
    ($request:ty, $holder:expr, $rule:expr, $answer:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &Caller, &$request, &[u8; 32]) -> Result<Edit<_>> = $rule;
            let key = author.parts.keys.issue($holder, call.workspace);
            let subject = author
                .edit(&call, |config, caller, _| rule(config, caller, &request, &key.digest))
                .await?;
            Ok($answer(subject, key.text))
        }
    };
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(edit!(FreezeWorkspaceRequest, |config, caller, _| workspaces::set_frozen(
            config, caller, true
        )))
        .on(edit!(UnfreezeWorkspaceRequest, |config, caller, _| workspaces::set_frozen(
            config, caller, false
        )))
        .on(add_member)
        .on(edit!(SetMemberLimitsRequest, members::set_limits))
        .on(edit!(SetMemberRoleRequest, members::set_role))
        .on(edit!(RemoveMemberRequest, members::remove))
        .on(edit_with_key!(CreateAgentRequest, Holder::Agent, agents::create, agent_key))
        .on(edit_with_key!(RotateAgentKeyRequest, Holder::Agent, agents::rotate_key, agent_key))
        .on(edit!(UpdateAgentRequest, agents::update))
        .on(edit!(BlockAgentRequest, |config, caller, request| agents::set_blocked(
            config,
            caller.actor(),
            &request.name,
            true
        )))
        .on(edit!(UnblockAgentRequest, |config, caller, request| agents::set_blocked(
            config,
            caller.actor(),
            &request.name,
            false
        )))
        .on(edit_with_key!(
            CreateExecutorRequest,
            Holder::Executor,
            executors::create,
            executor_key
        ))
        .on(edit_with_key!(
            RotateExecutorKeyRequest,
            Holder::Executor,
            executors::rotate_key,
            executor_key
        ))
        .on(edit!(RemoveExecutorRequest, executors::remove))
        .on(edit!(AddPayeeRequest, payees::add))
        .on(edit!(SetPayeeRequest, payees::set))
        .on(edit!(RemovePayeeRequest, payees::remove))
        .on(edit!(ImportPayeesRequest, |config, caller, request| import::payees(
            config,
            caller,
            &request.csv,
            request.dry_run
        )))
        .on(|author, call, request: ImportMembersRequest| {
            import(author, call, (request.csv, request.dry_run), Holder::Invitee, import::members)
        })
        .on(|author, call, request: ImportAgentsRequest| {
            import(author, call, (request.csv, request.dry_run), Holder::Agent, import::agents)
        })
        .on(report_incident)
        .on(create_grant)
        .on(edit!(RevokeGrantRequest, grants::revoke))
        .on(set_resolver)
        .on(edit!(RemoveResolverRequest, resolvers::remove))
}

fn agent_key(agent: Agent, key: String) -> AgentKey {
    AgentKey { agent: Some(agent), key }
}

fn executor_key(executor: Executor, key: String) -> ExecutorKey {
    ExecutorKey { executor: Some(executor), key }
}

async fn add_member(
    author: Arc<Author>,
    call: Context,
    request: AddMemberRequest,
) -> Result<AddMemberResponse> {
    let (invitation, invite) = author.issue(Holder::Invitee, call.workspace);
    let member = author
        .edit(&call, |config, caller, _| members::add(config, caller, &request, &invitation))
        .await?;
    Ok(AddMemberResponse { member: Some(member), invite })
}

/// Serves an import with a rule that issues a key or invite for each new row.
async fn import(
    author: Arc<Author>,
    call: Context,
    (csv, dry_run): (String, bool),
    holder: Holder,
    rule: fn(&Config, &Caller, &str, bool, import::Issue) -> Result<Edit<ImportReport>>,
) -> Result<ImportReport> {
    let issue = || author.issue(holder, call.workspace);
    author.edit(&call, |config, caller, _| rule(config, caller, &csv, dry_run, &issue)).await
}

async fn report_incident(
    author: Arc<Author>,
    call: Context,
    request: ReportIncidentRequest,
) -> Result<Incident> {
    author.admit(&call).await?;
    let stored = author.current(&author.workspace(call.workspace), &request.id).await?;
    author
        .edit(&call, |config, caller, _| incidents::report(config, caller, &stored, &request))
        .await
}

async fn create_grant(
    author: Arc<Author>,
    call: Context,
    request: CreateGrantRequest,
) -> Result<Grant> {
    let id = random_id("grt");
    author
        .edit(&call, |config, caller, now| grants::create(config, caller, &request, &id, now))
        .await
}

async fn set_resolver(
    author: Arc<Author>,
    call: Context,
    request: SetResolverRequest,
) -> Result<ResolverSecret> {
    let secret_id = random_id("sec");
    let set = |config: &Config, caller: &Caller, _| {
        author
            .parts
            .egress
            .check(&request.url)
            .map_err(|problem| Refusal::invalid("url", problem))?;
        resolvers::set(config, caller, &request, &secret_id)
    };
    let resolver = Some(author.edit(&call, set).await?);
    Ok(ResolverSecret {
        resolver,
        secret: author.parts.keys.signing_secret(call.workspace, &secret_id).expose(),
    })
}
