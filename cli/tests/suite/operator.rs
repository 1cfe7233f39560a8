//! A SaaS that mirrors its customers by its own ids, and what an agent may read of its own.

use futures_util::future::join_all;
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn a_customer_is_mirrored_with_no_invite_and_repeats_write_nothing(world: &mut World) {
    let operator = world.operator();
    let customer = UpsertWorkspaceRequest { external_id: "Cus 1".into(), name: "Bakery".into() };
    let listings = join_all((0..8).map(|_| operator.ok(customer.clone()))).await;
    assert_eq!(operator.ok(ListWorkspacesRequest::default()).await.workspaces, listings[..1]);
    assert_eq!(count(&listings, &listings[0]), 8);
    let workspace_id = || listings[0].id.clone();
    let user = |id: &str, email: &str, role: Role| UpsertMemberRequest {
        workspace_id: workspace_id(),
        external_id: id.into(),
        email: email.into(),
        role: role.into(),
        removed: false,
    };
    let bot = UpsertAgentRequest {
        workspace_id: workspace_id(),
        external_id: "Bot-7".into(),
        sponsor_external_id: "u2".into(),
        tools: vec!["pay".into()],
        ..Default::default()
    };
    let mint = async |whom| {
        operator.with(
            &operator.ok(MintTokenRequest { workspace_id: workspace_id(), ..whom }).await.token,
        )
    };
    let as_user = async |id: &str| {
        mint(MintTokenRequest { member_external_id: id.into(), ..Default::default() }).await
    };
    for _ in 0..2 {
        operator.ok(user("u1", OWNER, Role::Owner)).await;
        operator.ok(user("u2", "ana@example.com", Role::Member)).await;
        assert_eq!(operator.ok(bot.clone()).await.name, "bot-7");
        operator
            .ok(UpsertExecutorRequest {
                workspace_id: workspace_id(),
                name: "mailer".into(),
                tools: vec!["pay".into()],
            })
            .await;
    }
    let agent =
        mint(MintTokenRequest { agent_external_id: "Bot-7".into(), ..Default::default() }).await;
    let executor = mint(MintTokenRequest { executor: "mailer".into(), ..Default::default() }).await;
    let (tenant, ana) = (
        Tenant { id: workspace_id(), owner: as_user("u1").await, agent, executor },
        as_user("u2").await,
    );
    assert_eq!(tenant.ledger().await.len(), 5);

    tenant
        .owner
        .ok(AddPayeeRequest {
            name: SHOP.into(),
            destinations: vec![ACCOUNT.into()],
            ..Default::default()
        })
        .await;
    tenant.apply(REVIEW_ABOVE_10).await;
    operator.ok(user("u2", "ana@example.org", Role::Unspecified)).await;
    let card = ana.ok(approve(&tenant.ask("30").await)).await;
    assert_eq!(card.approvals[0].email, "ana@example.org");
    tenant.executor.ok(redeem(&card)).await;
    assert_eq!(tenant.ledger().await.pop().unwrap().actor, "executor mailer through the operator");

    for (request, reason) in [
        (user("u3", OWNER, Role::Member), Reason::AlreadyExists),
        (user("u1", "", Role::Member), Reason::LastOwner),
        (
            UpsertMemberRequest {
                workspace_id: String::new(),
                ..user("u3", "bo@example.com", Role::Member)
            },
            Reason::InvalidInput,
        ),
    ] {
        assert_eq!(operator.refused(request).await, reason);
    }
    assert_eq!(
        operator.refused(UpsertAgentRequest { external_id: "bot-7".into(), ..bot }).await,
        Reason::AlreadyExists
    );
    operator.ok(UpsertMemberRequest { removed: true, ..user("u2", "", Role::Unspecified) }).await;
    operator.ok(user("u2", "", Role::Unspecified)).await;
    assert_eq!(ana.refused(ListMembersRequest::default()).await, Reason::BadCredential);
    tenant.owner.ok(RemoveExecutorRequest { name: "mailer".into() }).await;
    assert_eq!(tenant.executor.refused(settle(&card, "")).await, Reason::BadCredential);
}

async fn only_the_operator_lifts_a_suspension(world: &mut World) {
    let (tenant, operator) = (world.tenant(REVIEW_ABOVE_10).await, world.operator());
    let card = tenant.ask("30").await;
    operator.ok(SuspendWorkspaceRequest { workspace_id: tenant.id.clone() }).await;
    assert!(operator.ok(ListWorkspacesRequest::default()).await.workspaces[0].suspended);
    let resume = ResumeWorkspaceRequest { workspace_id: tenant.id.clone() };
    assert_eq!(tenant.owner.refused(resume.clone()).await, Reason::NotAllowed);
    tenant.owner.ok(UnfreezeWorkspaceRequest {}).await;
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::WorkspaceSuspended);
    operator.ok(resume).await;
    assert_eq!(
        (tenant.get(&card).await.state(), tenant.ask("1").await.state()),
        (State::Withdrawn, State::Authorized)
    );
}

async fn an_agent_sees_only_its_own_caps_and_payees(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    tenant.owner.create_agent(agent("lark")).await;
    tenant
        .owner
        .ok(AddPayeeRequest {
            name: "Private".into(),
            destinations: vec!["acct_2".into()],
            agents: vec!["lark".into()],
            ..Default::default()
        })
        .await;
    let usage = tenant.agent.ok(ListUsageRequest::default()).await.usage;
    assert_eq!(usage.iter().map(|cap| &*cap.name).collect::<Vec<_>>(), ["wren"]);
    assert_eq!(
        tenant.agent.refused(ListUsageRequest { agent: "lark".into(), ..Default::default() }).await,
        Reason::NotFound
    );
    assert_eq!(
        tenant
            .agent
            .ok(ListPayeesRequest::default())
            .await
            .payees
            .iter()
            .map(|payee| &*payee.name)
            .collect::<Vec<_>>(),
        [SHOP]
    );
}

async fn a_batch_answers_each_request_and_a_refused_click_has_its_cap(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let card = tenant.ask("30").await;
    let requests: Vec<_> = (0..20).map(|_| spend("7")).chain([spend("-1")]).collect();
    let reason = |answer: Answer| match answer.outcome.unwrap() {
        answer::Outcome::Spend(spend) => spend.reason(),
        answer::Outcome::Refusal(refusal) => refusal.reason(),
    };
    let reasons: Vec<_> = tenant
        .agent
        .ok(RequestSpendsRequest { requests: requests.clone() })
        .await
        .answers
        .into_iter()
        .map(reason)
        .collect();
    assert_eq!(
        (count(&reasons, &Reason::WithinPolicy), count(&reasons, &Reason::OverCap), reasons[20]),
        (14, 6, Reason::InvalidInput)
    );
    assert_eq!(tenant.owner.refused(RequestSpendsRequest { requests }).await, Reason::NotAllowed);
    assert_eq!(
        tenant.agent.refused(RequestSpendsRequest { requests: vec![spend("1"); 101] }).await,
        Reason::InvalidInput
    );
    assert_eq!(tenant.owner.refusal(approve(&card)).await.cap.unwrap().left, "2.00");
}

on_both_stores!(
    a_customer_is_mirrored_with_no_invite_and_repeats_write_nothing,
    only_the_operator_lifts_a_suspension,
    an_agent_sees_only_its_own_caps_and_payees,
    a_batch_answers_each_request_and_a_refused_click_has_its_cap,
);
