//! Approvals given beforehand.

use futures_util::future::join_all;
use outlay_api::time::{self, DAY, MINUTE};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

const POLICY: &str = "caps: [{ scope: agent, per: day, limit: 500 USD }]
review:
  - { above: 10 USD, by: approver }
  - { above: 100 USD, by: approver, quorum: 2 }
  - { tools: [own], always: true, by: approver }";

fn grant(world: &World, limit: &str) -> CreateGrantRequest {
    let expire_time = Some(time::timestamp(world.clock.now() + 30 * MINUTE));
    CreateGrantRequest {
        payee: SHOP.into(),
        limit: spend(limit).amount,
        expire_time,
        ..Default::default()
    }
}

async fn a_grant_covers_racing_spends_up_to_its_limit_and_until_its_end(world: &mut World) {
    let tenant = world.tenant(POLICY).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let made = ana.ok(grant(world, "100")).await;
    let spends = join_all((0..10).map(|_| tenant.ask("30"))).await;
    let granted: Vec<_> = spends.iter().filter(|spend| spend.reason() == Reason::Granted).collect();
    assert_eq!((granted.len(), count(spends.iter().map(Spend::state), State::Pending)), (3, 7));
    let summary = format!(
        "authorized 30.00 USD to \"Print Shop\", allowed by ana@example.com (approver) under {}",
        made.id
    );
    assert_eq!(count(tenant.ledger().await.into_iter().map(|record| record.summary), summary), 3);

    tenant.ask("10").await;
    tenant.executor.ok(redeem(granted[0])).await;
    tenant.executor.ok(settle(granted[0], "25")).await;
    world.restart().await;
    let tenant = tenant.through(&world.url);
    assert_eq!(
        tenant.owner.ok(ListGrantsRequest::default()).await.grants[0].left,
        spend("15.00").amount
    );
    assert_eq!(tenant.ask("15.01").await.state(), State::Pending);
    tenant.agent.ok(cancel(&tenant.ask("15").await)).await;
    world.pass(30 * MINUTE);
    assert_eq!(tenant.ask("15").await.state(), State::Pending);
    assert_eq!(tenant.owner.ok(ListGrantsRequest::default()).await.grants, []);
}

async fn a_grant_does_only_what_its_makers_click_alone_could(world: &mut World) {
    let tenant = world.tenant(POLICY).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    tenant
        .owner
        .ok(AddPayeeRequest {
            name: "Other".into(),
            destinations: vec!["x".into()],
            ..Default::default()
        })
        .await;
    let lark = tenant.owner.create_agent(agent("lark")).await;
    tenant.owner.ok(CreateGrantRequest { agent: "wren".into(), ..grant(world, "10000") }).await;
    for (why, request) in [
        ("a changed destination", spend_at("acct_other", "30")),
        ("a quorum", spend("101")),
        ("an `always` rule", self_paid("30")),
        ("another payee", RequestSpendRequest { payee: "Other".into(), ..spend("30") }),
    ] {
        assert_eq!(tenant.agent.ok(request).await.state(), State::Pending, "{why}");
    }
    assert_eq!(lark.ok(spend("30")).await.state(), State::Pending, "another agent");
    join_all((0..5).map(|_| tenant.ask("100"))).await;
    let over = tenant.ask("30").await;
    assert_eq!((over.reason(), over.approvals, &*over.grant_id), (Reason::OverCap, vec![], ""));

    ana.ok(grant(world, "50")).await;
    assert_eq!(lark.ok(spend("11")).await.reason(), Reason::Granted);
    tenant.set_limits("ana@example.com", "49", &[]).await;
    assert_eq!(
        lark.ok(spend("11")).await.state(),
        State::Pending,
        "it is now above its maker's limit"
    );
    tenant.set_limits("ana@example.com", "50", &[]).await;
    tenant.set_role("ana@example.com", Role::Member).await;
    assert_eq!(
        lark.ok(spend("11")).await.state(),
        State::Pending,
        "authority is read at each spend"
    );
}

async fn no_one_grants_beyond_their_own_authority(world: &mut World) {
    let tenant = world.tenant(POLICY).await;
    let (ana, bo) = (
        tenant.member("ana@example.com", Role::Approver).await,
        tenant.member("bo@example.com", Role::Member).await,
    );
    tenant.set_limits("ana@example.com", "50", &[]).await;
    for limit in ["50.01", "5 EUR"] {
        assert_eq!(ana.refused(grant(world, limit)).await, Reason::NotAllowed);
    }
    assert_eq!(
        bo.refused(CreateGrantRequest { agent: "wren".into(), ..grant(world, "5") }).await,
        Reason::NotAllowed
    );
    assert_eq!(tenant.agent.refused(grant(world, "5")).await, Reason::NotAllowed);
    for end in [0, 32 * DAY] {
        let expire_time = Some(time::timestamp(world.clock.now() + end));
        assert_eq!(
            ana.refused(CreateGrantRequest { expire_time, ..grant(world, "5") }).await,
            Reason::InvalidInput
        );
    }
}

async fn revoking_or_freezing_ends_a_grant_and_what_it_has_not_paid(world: &mut World) {
    let tenant = world.tenant(POLICY).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let revoke = RevokeGrantRequest { id: tenant.owner.ok(grant(world, "100")).await.id };
    let held = tenant.ask("30").await;
    assert_eq!(ana.refused(revoke.clone()).await, Reason::NotAllowed);
    tenant.owner.ok(revoke).await;
    assert_eq!(outcome(&tenant.get(&held).await), (State::Withdrawn, Reason::GrantRevoked));
    assert_eq!(tenant.ask("30").await.state(), State::Pending);

    ana.ok(grant(world, "100")).await;
    tenant.owner.ok(FreezeWorkspaceRequest {}).await;
    tenant.owner.ok(UnfreezeWorkspaceRequest {}).await;
    assert_eq!(tenant.ask("30").await.state(), State::Pending);
}

on_both_stores!(
    a_grant_covers_racing_spends_up_to_its_limit_and_until_its_end,
    a_grant_does_only_what_its_makers_click_alone_could,
    no_one_grants_beyond_their_own_authority,
    revoking_or_freezing_ends_a_grant_and_what_it_has_not_paid,
);
