//! Members, keys, and who may do what.

use futures_util::future::join_all;
use outlay_api::time::{DAY, MINUTE};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn an_invite_works_once_and_never_for_an_existing_member(world: &mut World) {
    let tenant = world.tenant("").await;
    let add = || AddMemberRequest { email: "Ana@Example.com".into(), role: Role::Admin.into() };
    let replaced = tenant.owner.with(&tenant.owner.ok(add()).await.invite);
    let invitee = tenant.owner.with(&tenant.owner.ok(add()).await.invite);
    assert_eq!(replaced.refused(LoginRequest::default()).await, Reason::BadCredential);
    assert_eq!(invitee.refused(ListAgentsRequest::default()).await, Reason::NotAllowed);
    let logins = join_all((0..8).map(|_| invitee.call(LoginRequest::default()))).await;
    assert_eq!(count(logins.iter().map(Result::is_ok), true), 1);
    assert_eq!(tenant.owner.refused(add()).await, Reason::AlreadyExists);

    let late = tenant.owner.ok(AddMemberRequest { email: "bo@example.com".into(), ..add() }).await;
    world.pass(7 * DAY);
    assert_eq!(
        tenant.owner.with(&late.invite).refused(LoginRequest::default()).await,
        Reason::BadCredential
    );
}

async fn a_role_is_read_at_each_call(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let ana = tenant.member("ana@example.com", Role::Admin).await;
    let apply = |source: &str| ApplyPolicyRequest { source: source.into(), base_version: None };
    ana.ok(apply(&REVIEW_ABOVE_10.replace("100", "200"))).await;
    assert_eq!(
        ana.refused(apply(DAY_100)).await,
        Reason::NotAllowed,
        "review rules are an owner's"
    );
    let promote =
        SetMemberRoleRequest { email: "ana@example.com".into(), role: Role::Owner.into() };
    assert_eq!(ana.refused(promote).await, Reason::NotAllowed);

    tenant.set_role("ana@example.com", Role::Auditor).await;
    assert_eq!(ana.refused(agent("lark")).await, Reason::NotAllowed);
    ana.ok(ListEntriesRequest::default()).await;
    tenant.set_role("ana@example.com", Role::Approver).await;
    assert_eq!(ana.refused(ListEntriesRequest::default()).await, Reason::NotAllowed);

    tenant.owner.ok(RemoveMemberRequest { email: "ana@example.com".into() }).await;
    assert_eq!(ana.refused(GetPolicyRequest::default()).await, Reason::BadCredential);
    tenant.member("ana@example.com", Role::Admin).await;
    assert_eq!(
        ana.refused(GetPolicyRequest::default()).await,
        Reason::BadCredential,
        "an old token stays dead"
    );
}

async fn the_last_owner_stays(world: &mut World) {
    let tenant = world.tenant("").await;
    let step_down =
        |email: &str| SetMemberRoleRequest { email: email.into(), role: Role::Admin.into() };
    let invited = tenant
        .owner
        .ok(AddMemberRequest { email: "ana@example.com".into(), role: Role::Owner.into() })
        .await;
    assert_eq!(tenant.owner.refused(step_down(OWNER)).await, Reason::LastOwner);
    assert_eq!(
        tenant.owner.refused(RemoveMemberRequest { email: OWNER.into() }).await,
        Reason::LastOwner
    );
    let ana = tenant.owner.sign_in(&invited.invite).await;
    let both =
        join_all([tenant.owner.call(step_down(OWNER)), ana.call(step_down("ana@example.com"))])
            .await;
    assert_eq!(count(both.iter().map(Result::is_ok), true), 1);
}

async fn a_block_voids_what_is_open_and_unblocking_revives_nothing(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (card, held, redeemed) =
        (tenant.ask("30").await, tenant.ask("5").await, tenant.ask("2").await);
    tenant.executor.ok(redeem(&redeemed)).await;
    tenant.agent.ok(self_paid("1")).await;
    tenant.owner.ok(BlockAgentRequest { name: "wren".into() }).await;
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::AgentBlocked);
    assert_eq!(
        tenant.agent.refused(GetSpendRequest { id: held.id.clone() }).await,
        Reason::AgentBlocked
    );
    eventually(async || (tenant.usage().await == ["1.00", "2.00", "97.00"]).then_some(())).await;

    tenant.owner.ok(UnblockAgentRequest { name: "wren".into() }).await;
    for spend in [card, held] {
        assert_eq!(outcome(&tenant.get(&spend).await), (State::Withdrawn, Reason::AgentBlocked));
    }
    tenant.executor.ok(settle(&redeemed, "")).await;
    assert_eq!(tenant.ask("1").await.state(), State::Authorized);
}

async fn an_agent_acts_only_while_its_sponsor_and_tool_remain(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    tenant.member("ana@example.com", Role::Member).await;
    let lark = tenant
        .owner
        .create_agent(CreateAgentRequest { sponsor: "ana@example.com".into(), ..agent("lark") })
        .await;
    let held = lark.ok(spend("5")).await;
    tenant.owner.ok(RemoveMemberRequest { email: "ana@example.com".into() }).await;
    assert_eq!(outcome(&lark.ok(spend("5")).await), (State::Denied, Reason::SponsorInactive));
    assert_eq!(outcome(&tenant.get(&held).await), (State::Withdrawn, Reason::SponsorInactive));

    let update =
        UpdateAgentRequest { name: "lark".into(), sponsor: OWNER.into(), ..Default::default() };
    tenant.owner.ok(update.clone()).await;
    let held = lark.ok(spend("5")).await;
    tenant.owner.ok(UpdateAgentRequest { tools: vec!["own".into()], ..update }).await;
    assert_eq!(outcome(&tenant.get(&held).await), (State::Withdrawn, Reason::ToolNotGranted));
}

async fn a_replaced_key_stops_at_once_and_no_key_is_stored(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let held = tenant.ask("5").await;
    let agent = tenant
        .owner
        .with(&tenant.owner.ok(RotateAgentKeyRequest { name: "wren".into() }).await.key);
    let executor = tenant
        .owner
        .with(&tenant.owner.ok(RotateExecutorKeyRequest { name: "bank".into() }).await.key);
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::BadCredential);
    assert_eq!(tenant.executor.refused(redeem(&held)).await, Reason::BadCredential);
    agent.ok(spend("1")).await;
    executor.ok(redeem(&held)).await;
    tenant.owner.ok(RemoveExecutorRequest { name: "bank".into() }).await;
    assert_eq!(executor.refused(settle(&held, "")).await, Reason::BadCredential);
    assert!(!format!("{:?}", tenant.ledger().await).contains("outlay_"));
}

async fn a_minted_token_is_brief_and_names_the_operator_too(world: &mut World) {
    let tenant = world.tenant("").await;
    let mint = MintTokenRequest {
        workspace_id: tenant.id.clone(),
        email: OWNER.into(),
        ..Default::default()
    };
    assert_eq!(tenant.owner.refused(mint.clone()).await, Reason::NotAllowed);
    let minted = tenant.mint(world, mint).await;
    minted.ok(agent("lark")).await;
    assert_eq!(tenant.ledger().await.pop().unwrap().actor, format!("{OWNER} through the operator"));
    world.pass(15 * MINUTE);
    assert_eq!(minted.refused(ListAgentsRequest::default()).await, Reason::BadCredential);
}

async fn what_is_anothers_looks_like_what_does_not_exist(world: &mut World) {
    let (ours, theirs) = (world.tenant(REVIEW_ABOVE_10).await, world.tenant(REVIEW_ABOVE_10).await);
    let (held, card) = (theirs.ask("5").await, theirs.ask("30").await);
    let neighbour = theirs.owner.create_agent(agent("lark")).await;
    for caller in [&ours.owner, &ours.agent, &neighbour] {
        assert_eq!(caller.refused(GetSpendRequest { id: held.id.clone() }).await, Reason::NotFound);
        assert_eq!(caller.refused(cancel(&held)).await, Reason::NotFound);
        assert_eq!(caller.ok(ListSpendsRequest::default()).await.spends, []);
    }
    for name in ["wren", "nobody"] {
        assert_eq!(
            neighbour.refused(ListSpendsRequest { agent: name.into(), ..Default::default() }).await,
            Reason::NotFound
        );
    }
    assert_eq!(ours.executor.refused(redeem(&held)).await, Reason::NotFound);
    assert_eq!(ours.owner.refused(approve(&card)).await, Reason::NotFound);
    assert_eq!(ours.usage().await, ["0.00", "0.00", "100.00"]);
}

async fn edits_made_at_once_all_land(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let add = |index| {
        tenant.owner.ok(AddMemberRequest {
            email: format!("m{index}@example.com"),
            role: Role::Member.into(),
        })
    };
    let create = |index| tenant.owner.call(agent(&format!("agent-{}", index % 20)));
    let (_, created, _) =
        tokio::join!(join_all((0..20).map(add)), join_all((0..40).map(create)), async {
            for _ in 0..20 {
                assert_eq!(
                    tenant.agent.retrying(spend("1")).await.unwrap().state(),
                    State::Authorized
                );
            }
        });
    assert_eq!(count(created.iter().map(Result::is_ok), true), 20);

    let (mut names, mut request) =
        (Vec::new(), ListAgentsRequest { page_size: 7, ..Default::default() });
    for _ in 0..3 {
        let page = tenant.owner.ok(request.clone()).await;
        names.extend(page.agents.into_iter().map(|agent| agent.name));
        request.page_token = page.next_page_token;
    }
    assert!(names.len() == 21 && names.is_sorted() && request.page_token.is_empty(), "{names:?}");
    assert_eq!(tenant.owner.ok(ListMembersRequest::default()).await.members.len(), 21);
}

async fn an_edit_of_a_stale_policy_is_refused(world: &mut World) {
    let tenant = world.tenant("").await;
    let first = tenant.apply(DAY_100).await.version;
    assert_eq!(tenant.apply(DAY_100).await.version, first, "the same file is no change");
    let edit =
        |source: &str| ApplyPolicyRequest { source: source.into(), base_version: Some(first) };
    assert_eq!(
        tenant.owner.ok(edit(REVIEW_ABOVE_10)).await,
        tenant.owner.ok(GetPolicyRequest::default()).await
    );
    assert_eq!(tenant.owner.refused(edit("caps: []")).await, Reason::StaleVersion);
}

async fn a_freeze_blocks_every_agent_and_unfreezing_revives_nothing(world: &mut World) {
    let (tenant, neighbour) = (world.tenant(REVIEW_ABOVE_10).await, world.tenant(DAY_100).await);
    let lark = tenant.owner.create_agent(agent("lark")).await;
    let (card, held, redeemed) =
        (tenant.ask("30").await, lark.ok(spend("5")).await, tenant.ask("2").await);
    tenant.executor.ok(redeem(&redeemed)).await;
    tenant.owner.ok(FreezeWorkspaceRequest {}).await;
    for caller in [&tenant.agent, &lark, &tenant.owner.create_agent(agent("new")).await] {
        assert_eq!(caller.refused(spend("1")).await, Reason::WorkspaceFrozen);
    }
    assert_eq!(neighbour.ask("1").await.state(), State::Authorized);
    tenant.executor.ok(settle(&redeemed, "")).await;
    eventually(async || (count(tenant.steps().await, State::Withdrawn) == 2).then_some(())).await;

    tenant.owner.ok(UnfreezeWorkspaceRequest {}).await;
    assert_eq!(tenant.owner.refused(approve(&card)).await, Reason::WrongState);
    assert_eq!(outcome(&tenant.get(&held).await), (State::Withdrawn, Reason::WorkspaceFrozen));
    assert_eq!(tenant.ask("1").await.state(), State::Authorized);
}

on_both_stores!(
    an_invite_works_once_and_never_for_an_existing_member,
    a_role_is_read_at_each_call,
    the_last_owner_stays,
    a_block_voids_what_is_open_and_unblocking_revives_nothing,
    an_agent_acts_only_while_its_sponsor_and_tool_remain,
    a_replaced_key_stops_at_once_and_no_key_is_stored,
    a_minted_token_is_brief_and_names_the_operator_too,
    what_is_anothers_looks_like_what_does_not_exist,
    edits_made_at_once_all_land,
    an_edit_of_a_stale_policy_is_refused,
    a_freeze_blocks_every_agent_and_unfreezing_revives_nothing,
);
