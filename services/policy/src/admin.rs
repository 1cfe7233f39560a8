//! The commands that change a workspace's configuration.

use std::sync::Arc;

use outlay_api::{Refusal, Result, WorkspaceId, time::Micros, v1::*};
use outlay_keys::Holder;
use outlay_rules::{
    Caller, Config, Proposal,
    admin::{
        Edit, agents, executors, grants, import, incidents, members, payees, resolvers, workspaces,
    },
};
use outlay_runtime::{Context, Router};

use crate::{
    Author,
    propose::{Attempts, Commit, Proposed},
    workspace::admit,
};

/// Serves a method with one rule, which is handed the configuration, the caller and the request.
macro_rules! edit {
    ($request:ty, $rule:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &Caller, &$request) -> Result<outlay_rules::admin::Edit<_>> =
                $rule;
            Ok(author.edit(&call, |config, caller, _| rule(config, caller, &request)).await?.0)
        }
    };
}

pub(crate) use edit;

/// The same for a rule that is also handed a new key's digest. `$answer` gets its answer and the key.
macro_rules! edit_with_key {
    ($request:ty, $holder:expr, $rule:expr, $answer:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            let rule: fn(&Config, &Caller, &$request, &[u8; 32]) -> Result<Edit<_>> = $rule;
            let key = author.parts.keys.issue($holder, call.workspace);
            let (subject, _) = author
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
    let (member, _) = author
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
    Ok(author.edit(&call, |config, caller, _| rule(config, caller, &csv, dry_run, &issue)).await?.0)
}

async fn report_incident(
    author: Arc<Author>,
    call: Context,
    request: ReportIncidentRequest,
) -> Result<Incident> {
    author.admit(&call).await?;
    let stored = author.current(&author.workspace(call.workspace), &request.id).await?;
    Ok(author
        .edit(&call, |config, caller, _| incidents::report(config, caller, &stored, &request))
        .await?
        .0)
}

async fn create_grant(
    author: Arc<Author>,
    call: Context,
    request: CreateGrantRequest,
) -> Result<Grant> {
    let id = random_id("grt");
    Ok(author
        .edit(&call, |config, caller, now| grants::create(config, caller, &request, &id, now))
        .await?
        .0)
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
    let resolver = Some(author.edit(&call, set).await?.0);
    Ok(ResolverSecret {
        resolver,
        secret: author.parts.keys.signing_secret(call.workspace, &secret_id).expose(),
    })
}

pub fn random_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", rand::random::<u64>())
}

impl Author {
    /// Commits what `rule` makes of the configuration in force. Returns its answer, and the
    /// commit if it wrote anything.
    pub async fn edit<T>(
        self: &Arc<Self>,
        call: &Context,
        rule: impl Fn(&Config, &Caller, Micros) -> Result<Edit<T>>,
    ) -> Result<(T, Option<Commit>)> {
        self.commit(call.workspace, |config, now| rule(config, &admit(config, call, now)?, now))
            .await
    }

    /// The same on Outlay's own account.
    pub async fn commit<T>(
        self: &Arc<Self>,
        workspace: WorkspaceId,
        rule: impl Fn(&Config, Micros) -> Result<Edit<T>>,
    ) -> Result<(T, Option<Commit>)> {
        let workspace = self.workspace(workspace);
        let mut attempts = Attempts::new(&self.parts.clock);
        let mut turn = None;
        loop {
            attempts.begin().await?;
            self.refresh(&workspace).await?;
            let (proposal, answer) = {
                let (config, now) = (workspace.config.read(), attempts.now());
                let Edit { drafts, answer } = rule(&config, now)?;
                (Proposal::new(drafts, config.version, now), answer)
            };
            if proposal.drafts.is_empty() {
                return Ok((answer, None));
            }
            match self.propose(&workspace, proposal, &mut attempts).await? {
                Proposed::Confirmed(confirmed) => {
                    drop(turn);
                    self.withdraw_after(&workspace, &confirmed.entries).await;
                    return Ok((answer, Some(confirmed.commit)));
                }
                Proposed::Refused(refusal) => return Err(refusal),
                Proposed::Stale | Proposed::Taken => {}
            }
            if turn.is_none() {
                turn = Some(workspace.editing.lock().await);
            }
        }
    }

    pub fn issue(&self, holder: Holder, workspace: WorkspaceId) -> (members::Invitation, String) {
        let key = self.parts.keys.issue(holder, workspace);
        (members::Invitation { member_id: random_id("mem"), digest: key.digest }, key.text)
    }
}
