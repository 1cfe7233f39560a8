//! What the operator allows: plans and prepaid balances.

use futures_util::future::join_all;
use outlay_api::time::{self, DAY, HOUR, MINUTE};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

const WIDE: &str = "refunds_restore_room: true
caps: [{ scope: agent, per: day, limit: 1000 USD }, { scope: agent, per: day, limit: 1000 EUR }]";

fn plan(limit: &str) -> ApplyPlanRequest {
    ApplyPlanRequest {
        name: "Starter".into(),
        source: format!(
            "units: [credits]\ncaps: [{{ scope: workspace, per: month, limit: {limit} }}]"
        ),
    }
}

fn assign(tenant: &Tenant, plan: &str) -> AssignPlanRequest {
    AssignPlanRequest { workspace_id: tenant.id.clone(), plan: plan.into(), billing_day: 0 }
}

async fn balance(tenant: &Tenant) -> String {
    tenant
        .owner
        .ok(ListUsageRequest::default())
        .await
        .usage
        .into_iter()
        .find(|usage| usage.prepaid)
        .unwrap()
        .left
}

async fn a_workspace_cannot_lift_its_plan(world: &mut World) {
    let (tenant, operator) = (world.tenant(WIDE).await, world.operator());
    tenant.pay("30").await;
    assert_eq!(operator.refused(assign(&tenant, "starter")).await, Reason::NotFound);
    operator.ok(plan("50 USD")).await;
    operator.ok(assign(&tenant, "starter")).await;
    let denied = tenant.ask("20.01").await;
    assert_eq!(denied.cap.unwrap().rule, "50.00 USD per month for the workspace, under the plan");

    let paid = tenant.pay("20").await;
    tenant.executor.ok(refund(&paid, "20", "all")).await;
    assert_eq!(tenant.owner.refused(assign(&tenant, "")).await, Reason::NotAllowed);
    assert_eq!(tenant.owner.refused(plan("9999 USD")).await, Reason::NotAllowed);
    assert_eq!(tenant.ask("1 EUR").await.reason(), Reason::NoCap);
    world.pass(2 * DAY);
    tenant
        .apply("billing_day: 12\ncaps: [{ scope: workspace, per: month, limit: 9999 USD }]")
        .await;
    world.restart().await;
    assert_eq!(tenant.through(&world.url).ask("1").await.reason(), Reason::OverCap);
}

async fn a_changed_plan_binds_each_workspace_on_it_once_it_returns(world: &mut World) {
    let (tenants, operator) =
        (join_all([WIDE; 3].map(|policy| world.tenant(policy))).await, world.operator());
    operator.ok(plan("50 USD")).await;
    operator.ok(assign(&tenants[0], "starter")).await;
    operator.ok(AssignPlanRequest { billing_day: 15, ..assign(&tenants[1], "starter") }).await;
    operator.ok(plan("10 USD")).await;
    let mut resets = Vec::new();
    for tenant in &tenants {
        resets.push(tenant.ask("11").await.cap.map(|cap| time::micros(cap.reset_time.unwrap())));
    }
    assert_eq!(
        resets,
        [Some(micros("2028-02-01T00:00:00Z")), Some(micros("2028-01-15T00:00:00Z")), None]
    );
    operator.ok(assign(&tenants[0], "")).await;
    assert_eq!(tenants[0].ask("11").await.state(), State::Authorized);
    let nowhere = AssignPlanRequest {
        workspace_id: "ws_0000000000000001".into(),
        ..assign(&tenants[0], "starter")
    };
    assert_eq!(operator.refused(nowhere).await, Reason::NotFound);
}

async fn a_balance_is_reserved_with_the_hold_and_credited_once_by_the_operator(world: &mut World) {
    let (tenant, operator) = (world.tenant("caps: []").await, world.operator());
    let top_up = credit(&tenant, "first", "100 credits", None);
    assert_eq!(
        operator.refused(top_up.clone()).await,
        Reason::InvalidInput,
        "nothing declares the unit yet"
    );
    operator.ok(plan("1000 credits")).await;
    operator.ok(assign(&tenant, "starter")).await;
    assert_eq!(tenant.owner.refused(top_up.clone()).await, Reason::NotAllowed);
    join_all((0..5).map(|_| operator.ok(top_up.clone()))).await;
    assert_eq!(
        operator.refused(credit(&tenant, "first", "101 credits", None)).await,
        Reason::IdempotencyConflict
    );

    let spends = join_all((0..40).map(|_| tenant.ask("7 credits"))).await;
    assert_eq!(count(spends.iter().map(Spend::reason), Reason::InsufficientBalance), 26);
    assert_eq!(balance(&tenant).await, "2");
    tenant
        .agent
        .ok(cancel(spends.iter().find(|spend| spend.state() == State::Authorized).unwrap()))
        .await;
    operator.ok(credit(&tenant, "second", "1 credits", None)).await;
    assert_eq!(tenant.ask("10.01 credits").await.state(), State::Denied);
    assert_eq!(tenant.ask("10 credits").await.state(), State::Authorized);
}

async fn credit_that_expires_is_spent_first_and_what_remains_of_it_is_lost(world: &mut World) {
    let (tenant, operator) = (world.tenant(WIDE).await, world.operator());
    tenant.pay("500").await;
    operator.ok(credit(&tenant, "bought", "100", None)).await;
    tenant.pay("10").await;
    operator.ok(credit(&tenant, "trial", "50", Some(world.clock.now() + 30 * MINUTE))).await;
    let held = tenant.ask("20").await;
    assert_eq!(
        balance(&tenant).await,
        "120.00",
        "what was spent before a credit does not draw on it"
    );

    world.pass(30 * MINUTE);
    assert_eq!(balance(&tenant).await, "90.00");
    tenant.agent.ok(cancel(&held)).await;
    assert_eq!(
        tenant.ask("90.01").await.reason(),
        Reason::InsufficientBalance,
        "the release went back to expired credit"
    );

    let last = tenant.ask("90").await;
    tenant.executor.ok(redeem(&last)).await;
    tenant.executor.ok(settle(&last, "95")).await;
    operator.ok(credit(&tenant, "goodwill", "8", Some(world.clock.now() + HOUR))).await;
    operator.ok(credit(&tenant, "again", "40", None)).await;
    world.restart().await;
    let tenant = tenant.through(&world.url);
    assert_eq!(balance(&tenant).await, "43.00");
    world.pass(HOUR);
    assert_eq!(
        balance(&tenant).await,
        "40.00",
        "the overage was paid out of the credit that then expired"
    );
}

on_both_stores!(
    a_workspace_cannot_lift_its_plan,
    a_changed_plan_binds_each_workspace_on_it_once_it_returns,
    a_balance_is_reserved_with_the_hold_and_credited_once_by_the_operator,
    credit_that_expires_is_spent_first_and_what_remains_of_it_is_lost,
);
