//! Caps, their windows and their arithmetic.

use futures_util::future::join_all;
use outlay_api::time::{self, MINUTE};
use outlay_api::{Reason, State, v1::*};
use outlay_runtime::Clock;

use crate::{tenant::*, world::*};

async fn a_denial_says_which_cap_what_is_left_and_when_it_resets(world: &mut World) {
    let tenant = world
        .tenant(
            "caps:
      - { scope: agent, per: spend, limit: 15 USD }
      - { scope: agent, per: day, limit: 20 USD }
      - { scope: workspace, per: month, limit: 30 USD }",
        )
        .await;
    let denial = async |caller: &Caller, amount| {
        let denied = caller.ok(spend(amount)).await;
        let cap = denied.cap.unwrap();
        assert!(denied.message.contains(&cap.rule), "{}", denied.message);
        (cap.rule, cap.left, cap.reset_time.map(time::micros))
    };
    assert_eq!(
        denial(&tenant.agent, "15.01").await,
        ("15.00 USD per spend for agent wren".into(), "15.00".into(), None)
    );
    tenant.ask("14").await;
    let midnight = Some(micros("2028-01-11T00:00:00Z"));
    assert_eq!(
        denial(&tenant.agent, "7").await,
        ("20.00 USD per day for agent wren".into(), "6.00".into(), midnight)
    );

    let lark = tenant.owner.create_agent(agent("lark")).await;
    assert_eq!(lark.ok(spend("15")).await.state(), State::Authorized, "each agent has its own day");
    let month = (
        "30.00 USD per month for the workspace".into(),
        "1.00".into(),
        Some(micros("2028-02-01T00:00:00Z")),
    );
    assert_eq!(denial(&tenant.agent, "7").await, month, "waiting for midnight would not help");
    assert_eq!(tenant.ask("1").await.state(), State::Authorized, "a denial takes from no cap");
}

async fn racing_requests_fill_a_cap_exactly(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let spends = join_all((0..40).map(|_| tenant.ask("7"))).await;
    assert_eq!(count(spends.iter().map(Spend::state), State::Authorized), 14);
    assert_eq!(count(spends.iter().map(Spend::reason), Reason::OverCap), 26);
    assert_eq!(tenant.usage().await, ["0.00", "98.00", "2.00"]);
}

async fn sums_are_exact_at_both_ends_of_the_range(world: &mut World) {
    let tenant = world.tenant("caps: [{ scope: agent, per: day, limit: 7.00 USD }]").await;
    let cents = join_all((0..100).map(|_| tenant.ask("0.07"))).await;
    assert_eq!(count(cents.iter().map(Spend::state), State::Authorized), 100);
    assert_eq!(tenant.ask("0.01").await.state(), State::Denied);

    let tenant =
        world.tenant("caps: [{ scope: agent, per: day, limit: 400000000000.000003 USD }]").await;
    for (amount, state) in [
        ("400000000000.000002", State::Authorized),
        ("0.000002", State::Denied),
        ("0.000001", State::Authorized),
    ] {
        assert_eq!(tenant.ask(amount).await.state(), state, "{amount}");
    }

    let tenant = world.tenant("caps: [{ scope: agent, per: day, limit: 5000 JPY }, { scope: agent, per: day, limit: 2 KWD }]\nreview: [{ always: true }]").await;
    for sum in ["4300 JPY", "1.275 KWD"] {
        let stored = tenant.get(&tenant.ask(sum).await).await;
        assert_eq!(stored.amount.unwrap().to_string(), sum);
        assert!(stored.card.unwrap().text.contains(sum), "the card");
        let csv = ExportLedgerRequest {
            format: export_ledger_request::Format::Csv.into(),
            ..Default::default()
        };
        assert!(
            tenant.export(csv).await.contains(&format!(",{},", sum.replace(' ', ","))),
            "the export"
        );
    }
}

async fn a_day_ends_at_midnight_in_the_workspaces_zone(world: &mut World) {
    for (zone, first, last, next) in [
        ("Asia/Kathmandu", "2028-01-10T18:15:00Z", "2028-01-11T18:14:59Z", "2028-01-11T18:15:01Z"),
        ("UTC", "2028-02-29T00:00:00Z", "2028-02-29T23:59:59Z", "2028-03-01T00:00:01Z"),
        ("Europe/Lisbon", "2028-03-26T00:00:00Z", "2028-03-26T22:59:59Z", "2028-03-26T23:00:01Z"),
        ("Europe/Lisbon", "2028-10-28T23:00:00Z", "2028-10-29T23:59:59Z", "2028-10-30T00:00:01Z"),
    ] {
        world.set_time(first);
        let tenant = world.tenant(&format!("time_zone: {zone}\n{DAY_100}")).await;
        for (time, state) in
            [(first, State::Authorized), (last, State::Denied), (next, State::Authorized)]
        {
            world.set_time(time);
            assert_eq!(tenant.agent.ok(self_paid("100")).await.state(), state, "{zone} {time}");
        }
    }
}

async fn a_release_goes_to_the_window_that_the_hold_came_from(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    world.set_time("2028-01-10T23:58:00Z");
    let yesterdays = tenant.ask("90").await;
    world.pass(3 * MINUTE);
    assert_eq!(tenant.ask("70").await.state(), State::Authorized);
    tenant.agent.ok(cancel(&yesterdays)).await;
    assert_eq!(tenant.usage().await, ["0.00", "70.00", "30.00"]);
    assert_eq!(tenant.ask("30.01").await.state(), State::Denied);
}

async fn a_cap_added_in_mid_window_starts_from_the_ledger(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    world.set_time("2028-01-31T12:00:00Z");
    for _ in 0..3 {
        tenant.agent.ok(self_paid("40")).await;
        world.pass(time::DAY);
    }
    tenant.agent.ok(cancel(&tenant.ask("50").await)).await;
    tenant.apply("caps: [{ scope: workspace, per: month, limit: 90 USD }]").await;
    assert_eq!(tenant.usage().await, ["80.00", "0.00", "10.00"]);
    assert_eq!(tenant.ask("10.01").await.state(), State::Denied);
}

async fn a_change_of_time_zone_refills_nothing(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    world.set_time("2028-01-11T01:00:00Z");
    tenant.agent.ok(self_paid("100")).await;
    world.set_time("2028-01-11T16:00:00Z");
    tenant.apply(&format!("time_zone: Asia/Tokyo\n{DAY_100}")).await;
    let denied = tenant.ask("1").await;
    assert!(denied.message.contains("former calendar"), "{}", denied.message);
    world.set_time("2028-01-12T00:00:00Z");
    assert_eq!(tenant.agent.ok(self_paid("100")).await.state(), State::Authorized);
    world.set_time("2028-01-12T15:00:00Z");
    assert_eq!(tenant.ask("100").await.state(), State::Authorized, "only Tokyo's days bind now");
}

async fn a_named_cap_replaces_the_general_one_for_that_name_alone(world: &mut World) {
    let tenant = world.tenant("").await;
    let applied = tenant
        .apply(
            "caps:
      - { scope: agent, per: day, limit: 20 USD }
      - { scope: agent, name: Wren, per: day, limit: 50 USD }
      - { scope: agent, name: wran, per: day, limit: 1 USD }",
        )
        .await;
    assert_eq!(applied.warnings, ["No agent is named \"wran\". Check the spelling."]);
    let lark = tenant.owner.create_agent(agent("lark")).await;
    assert_eq!(tenant.ask("50").await.state(), State::Authorized);
    assert_eq!(lark.ok(spend("20.01")).await.state(), State::Denied);
}

async fn each_scope_adds_up_its_own_spends(world: &mut World) {
    let shared = [
        ("workspace", true),
        ("team", true),
        ("member", false),
        ("agent", false),
        ("payee", true),
        ("tool", false),
    ];
    for (scope, is_shared) in shared {
        let tenant =
            world.tenant(&format!("caps: [{{ scope: {scope}, per: week, limit: 10 USD }}]")).await;
        tenant.member("ana@example.com", Role::Member).await;
        let in_team = |name| CreateAgentRequest { team: "mail".into(), ..agent(name) };
        let one = tenant.owner.create_agent(in_team("one")).await;
        let other = tenant
            .owner
            .create_agent(CreateAgentRequest {
                sponsor: "ana@example.com".into(),
                ..in_team("other")
            })
            .await;
        assert_eq!(one.ok(spend("10")).await.state(), State::Authorized, "{scope}");
        assert_eq!(one.ok(spend("1")).await.state(), State::Denied, "{scope}");
        assert_eq!(other.ok(self_paid("1")).await.state() == State::Denied, is_shared, "{scope}");
    }
}

async fn a_cap_can_count_spends_and_be_narrowed_by_tool(world: &mut World) {
    let tenant = world
        .tenant(
            "caps:
      - { scope: agent, per: hour, tools: [own], count: 2 }
      - { scope: agent, per: total, limit: 100 USD }",
        )
        .await;
    for state in [State::Authorized, State::Authorized, State::Denied] {
        assert_eq!(tenant.agent.ok(self_paid("1")).await.state(), state);
    }
    assert_eq!(tenant.ask("1").await.state(), State::Authorized);
    assert_eq!(tenant.usage().await, ["2", "0", "0"]);
}

async fn a_replica_with_a_slow_clock_cannot_spend_in_a_window_that_has_ended(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let slow = world.replica("127.0.0.1:0", Clock::manual(micros("2028-01-10T23:59:58Z"))).await;
    world.set_time("2028-01-11T00:00:01Z");
    tenant.ask("100").await;
    let denied = tenant.through(&slow.url).ask("1").await;
    assert_eq!(denied.reason(), Reason::OverCap);
    assert_eq!(denied.create_time.map(time::micros), Some(world.clock.now()));
}

async fn the_spend_that_passes_an_alert_is_marked_once(world: &mut World) {
    let tenant = world
        .tenant("caps: [{ scope: agent, per: day, limit: 100 USD, alert_at: [50%, 80%] }]")
        .await;
    for (amount, alerts) in
        [("49", vec![]), ("60", vec![]), ("1", vec![50]), ("1", vec![]), ("40", vec![80])]
    {
        assert_eq!(
            tenant.ask(amount).await.alerts.iter().map(|cap| cap.alert_percent).collect::<Vec<_>>(),
            alerts,
            "{amount}"
        );
    }
    assert!(
        tenant
            .ledger()
            .await
            .pop()
            .unwrap()
            .summary
            .ends_with("; alert: 80% of 100.00 USD per day for agent wren")
    );
    assert_eq!(tenant.owner.ok(ListUsageRequest::default()).await.usage[0].alert_percent, 80);
}

async fn a_rolling_denial_says_when_room_comes_back(world: &mut World) {
    let tenant = world.tenant("caps: [{ scope: agent, rolling: 1h, limit: 10 USD }]").await;
    world.pass(30 * time::SECOND);
    tenant.pay("10").await;
    let cap = tenant.ask("1").await.cap.unwrap();
    assert_eq!(cap.rule, "10.00 USD in any 1h for agent wren");
    world.clock.set(time::micros(cap.reset_time.unwrap()) - 1);
    assert_eq!(tenant.ask("1").await.state(), State::Denied);
    world.pass(1);
    assert_eq!(
        (tenant.ask("10").await.state(), world.clock.now()),
        (State::Authorized, micros("2028-01-10T13:01:00Z"))
    );
}

async fn a_change_of_billing_day_refills_nothing(world: &mut World) {
    let month = "caps: [{ scope: agent, per: month, limit: 100 USD }]";
    let tenant = world.tenant(month).await;
    tenant.pay("100").await;
    world.pass(time::DAY);
    tenant.apply(&format!("billing_day: 11\n{month}")).await;
    assert_eq!(tenant.ask("1").await.state(), State::Denied);
    world.set_time("2028-02-01T00:00:00Z");
    assert_eq!(tenant.ask("100").await.state(), State::Authorized);
}

on_both_stores!(
    a_denial_says_which_cap_what_is_left_and_when_it_resets,
    racing_requests_fill_a_cap_exactly,
    sums_are_exact_at_both_ends_of_the_range,
    a_day_ends_at_midnight_in_the_workspaces_zone,
    a_release_goes_to_the_window_that_the_hold_came_from,
    a_cap_added_in_mid_window_starts_from_the_ledger,
    a_change_of_time_zone_refills_nothing,
    a_named_cap_replaces_the_general_one_for_that_name_alone,
    each_scope_adds_up_its_own_spends,
    a_cap_can_count_spends_and_be_narrowed_by_tool,
    a_replica_with_a_slow_clock_cannot_spend_in_a_window_that_has_ended,
    the_spend_that_passes_an_alert_is_marked_once,
    a_rolling_denial_says_when_room_comes_back,
    a_change_of_billing_day_refills_nothing,
);
