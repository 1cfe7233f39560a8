//! From the hold to the money.

use futures_util::future::{join, join_all, join3};
use outlay_api::time::{HOUR, MINUTE};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn a_list_has_each_spend_once_though_they_take_steps_between_its_pages(world: &mut World) {
    let tenant = world
        .tenant(&format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver, quorum: 2 }}]"))
        .await;
    tenant.member("ana@example.com", Role::Approver).await;
    let (paid, card) = (tenant.pay("1").await, tenant.ask("30").await);
    let (paid_later, card_later) = (tenant.pay("2").await, tenant.ask("31").await);
    let mut lists = Vec::new();
    for (state, expected) in [
        (State::Settled, vec![&paid_later, &paid]),
        (State::Pending, vec![&card_later, &card]),
        (State::Unspecified, vec![&card_later, &paid_later, &card, &paid]),
    ] {
        let request = ListSpendsRequest { state: state.into(), page_size: 1, ..Default::default() };
        lists.push((tenant.owner.ok(request.clone()).await, request, expected));
    }

    world.pass(MINUTE);
    let refunded = tenant.executor.ok(refund(&paid, "0.5", "back")).await;
    assert!(paid.settle_time.is_some() && refunded.settle_time == paid.settle_time);
    assert_eq!(tenant.owner.ok(approve(&card)).await.state(), State::Pending);
    tenant.ask("32").await;
    for (first, request, expected) in lists {
        let rest = ListSpendsRequest { page_token: first.next_page_token, page_size: 9, ..request };
        let listed = [first.spends, tenant.owner.ok(rest).await.spends].concat();
        assert_eq!(listed, join_all(expected.into_iter().map(|spend| tenant.get(spend))).await);
    }
}

async fn redeem_returns_the_stored_action_to_one_attempt(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let asked = RequestSpendRequest { arguments: r#"{"b": "é", "a": 1}"#.into(), ..spend("4.5") };
    let held = tenant.agent.ok(asked).await;
    assert_eq!(tenant.agent.refused(redeem(&held)).await, Reason::NotAllowed);
    assert_eq!(tenant.owner.refused(redeem(&held)).await, Reason::NotAllowed);
    let other = tenant
        .owner
        .ok(CreateExecutorRequest { name: "post".into(), tools: vec!["mail".into()] })
        .await;
    assert_eq!(tenant.owner.with(&other.key).refused(redeem(&held)).await, Reason::NotFound);

    let attempt = redeem(&held);
    let action = tenant.executor.ok(attempt.clone()).await;
    assert_eq!((&*action.arguments, &*action.destination), (r#"{"a":1,"b":"é"}"#, ACCOUNT));
    assert_eq!(action.amount.as_ref().unwrap().to_string(), "4.50 USD");
    assert_eq!(tenant.executor.ok(attempt.clone()).await, action);
    assert_eq!(tenant.executor.refused(redeem(&held)).await, Reason::WrongState);

    let report = SettleSpendRequest { attempt_id: attempt.attempt_id.clone(), ..settle(&held, "") };
    assert_eq!(tenant.executor.ok(report.clone()).await, tenant.executor.ok(report.clone()).await);
    assert_eq!(
        tenant.executor.refused(SettleSpendRequest { amount: "1".into(), ..report }).await,
        Reason::WrongState
    );
    assert_eq!(tenant.executor.refused(attempt).await, Reason::WrongState);
    assert_eq!(tenant.steps().await, [State::Authorized, State::Redeemed, State::Settled]);
}

async fn settling_for_less_or_failing_releases_the_rest(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (paid, failed) = (tenant.ask("60").await, tenant.ask("40").await);
    assert_eq!(tenant.executor.refused(settle(&paid, "")).await, Reason::WrongState);
    for spend in [&paid, &failed] {
        tenant.executor.ok(redeem(spend)).await;
        assert_eq!(tenant.agent.refused(cancel(spend)).await, Reason::WrongState);
        assert_eq!(tenant.agent.refused(fail(spend)).await, Reason::NotAllowed);
        assert_eq!(tenant.agent.refused(settle(spend, "0")).await, Reason::NotAllowed);
    }
    assert_eq!(tenant.executor.refused(settle(&paid, "-1")).await, Reason::InvalidInput);
    tenant.executor.ok(settle(&paid, "25")).await;
    assert_eq!(tenant.usage().await, ["25.00", "40.00", "35.00"]);
    tenant.executor.ok(fail(&failed)).await;
    assert_eq!(tenant.ask("75.01").await.state(), State::Denied);
    assert_eq!(tenant.ask("75").await.state(), State::Authorized);
}

async fn an_overage_counts_in_full_and_blocks_the_agent(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (held, other) = (tenant.ask("90").await, tenant.ask("5").await);
    tenant.executor.ok(redeem(&held)).await;
    assert_eq!(
        outcome(&tenant.executor.ok(settle(&held, "120")).await),
        (State::Settled, Reason::Overage)
    );
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::AgentBlocked);
    assert_eq!(tenant.get(&other).await.state(), State::Withdrawn);
    assert_eq!(tenant.usage().await, ["120.00", "0.00", "0.00"]);
    let told = "settled 120.00 USD to \"Print Shop\", an overage: only 90.00 USD was allowed by policy version 7, by owner@example.com";
    assert!(tenant.ledger().await.iter().any(|record| record.summary == told));
}

async fn of_racing_steps_one_wins(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let executor = &tenant.executor;
    for _ in 0..10 {
        let held = tenant.ask("1").await;
        let (mut answers, cancelled) = join(
            join_all((0..5).map(|_| executor.call(redeem(&held)))),
            tenant.agent.call(cancel(&held)),
        )
        .await;
        answers.push(cancelled);
        only_winner(answers);

        let held = tenant.ask("1").await;
        executor.ok(redeem(&held)).await;
        let reports = join3(
            executor.call(settle(&held, "")),
            executor.call(fail(&held)),
            executor.call(settle(&held, "")),
        )
        .await;
        assert_eq!(only_winner(<[_; 3]>::from(reports).into()), tenant.get(&held).await);
    }
}

async fn only_a_hold_that_no_one_can_have_paid_expires(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (idle, redeemed) = (tenant.ask("50").await, tenant.ask("30").await);
    tenant.agent.ok(self_paid("10")).await;
    tenant.executor.ok(redeem(&redeemed)).await;
    world.pass(30 * MINUTE);
    tenant.ask("5").await;
    // No one touches the spends, and no process remembers them.
    world.restart().await;
    let tenant = tenant.through(&world.url);
    for held in ["35.00", "30.00"] {
        world.pass(30 * MINUTE);
        eventually(async || (tenant.usage().await[..2] == ["10.00", held]).then_some(())).await;
    }
    assert_eq!(tenant.executor.refused(redeem(&idle)).await, Reason::WrongState);
    world.pass(5 * HOUR);
    let unknown = tenant
        .owner
        .ok(ListSpendsRequest { state: State::Redeemed.into(), ..Default::default() })
        .await;
    assert_eq!(unknown.spends, [tenant.get(&redeemed).await]);
}

async fn a_self_paid_spend_counts_in_full_unless_self_settle_is_granted(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let own = tenant.agent.ok(self_paid("40")).await;
    assert!(own.self_paid && own.expire_time.is_none());
    assert_eq!(tenant.agent.refused(cancel(&own)).await, Reason::NotAllowed);
    assert_eq!(tenant.agent.refused(fail(&own)).await, Reason::NotAllowed);
    assert_eq!(tenant.agent.refused(settle(&own, "1")).await, Reason::NotAllowed);
    assert_eq!(tenant.usage().await, ["40.00", "0.00", "60.00"]);

    let second = tenant.agent.ok(self_paid("20")).await;
    let late = tenant
        .owner
        .ok(CreateExecutorRequest { name: "late".into(), tools: vec!["own".into()] })
        .await;
    assert_eq!(tenant.owner.with(&late.key).refused(redeem(&own)).await, Reason::WrongState);
    tenant.owner.ok(cancel(&second)).await;
    tenant
        .owner
        .ok(UpdateAgentRequest {
            name: "wren".into(),
            self_settle: Some(true),
            ..Default::default()
        })
        .await;
    tenant.agent.ok(settle(&own, "15")).await;
    assert_eq!(tenant.usage().await, ["15.00", "0.00", "85.00"]);
}

on_both_stores!(
    a_list_has_each_spend_once_though_they_take_steps_between_its_pages,
    redeem_returns_the_stored_action_to_one_attempt,
    settling_for_less_or_failing_releases_the_rest,
    an_overage_counts_in_full_and_blocks_the_agent,
    of_racing_steps_one_wins,
    only_a_hold_that_no_one_can_have_paid_expires,
    a_self_paid_spend_counts_in_full_unless_self_settle_is_granted,
);
