//! The decision on a request, and its idempotency key.

use futures_util::future::join_all;
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn nothing_is_authorized_by_default(world: &mut World) {
    let tenant = world.tenant("").await;
    assert_eq!(outcome(&tenant.ask("1").await), (State::Denied, Reason::NoPolicy));
    tenant.apply("caps: [{ scope: agent, per: day, count: 5 }, { scope: agent, per: day, limit: 5 EUR }]").await;
    assert_eq!(outcome(&tenant.ask("1 USD").await), (State::Denied, Reason::NoCap));
    assert_eq!(outcome(&tenant.ask("1 EUR").await), (State::Authorized, Reason::WithinPolicy));
    tenant.apply("caps: [{ scope: agent, per: day, limit: 0 USD }]").await;
    assert_eq!(outcome(&tenant.ask("0.000001").await), (State::Denied, Reason::OverCap));
}

async fn the_tool_must_be_granted_and_the_payee_listed(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let ungranted =
        tenant.agent.ok(RequestSpendRequest { tool: "wire".into(), ..spend("1") }).await;
    assert_eq!(outcome(&ungranted), (State::Denied, Reason::ToolNotGranted));
    let stranger =
        || RequestSpendRequest { payee: "Stranger".into(), ..spend_at("acct_other", "1") };
    assert_eq!(outcome(&tenant.agent.ok(stranger()).await), (State::Denied, Reason::UnknownPayee));

    let respelt = tenant
        .agent
        .ok(RequestSpendRequest { payee: " print  SHOP".into(), tool: "PAY".into(), ..spend("1") })
        .await;
    assert_eq!((&*respelt.payee, &*respelt.destination, &*respelt.tool), (SHOP, ACCOUNT, "pay"));
    assert_eq!((respelt.state(), respelt.self_paid), (State::Authorized, false));

    tenant.apply(&format!("unknown_payee: review\n{DAY_100}")).await;
    assert_eq!(outcome(&tenant.agent.ok(stranger()).await), (State::Pending, Reason::UnknownPayee));
}

async fn a_denial_beats_a_review_and_a_review_beats_allow(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    assert_eq!(tenant.ask("10").await.state(), State::Authorized);
    assert_eq!(outcome(&tenant.ask("10.000001").await), (State::Pending, Reason::AboveThreshold));
    let over = tenant.agent.ok(spend_at("acct_other", "90.01")).await;
    assert_eq!(outcome(&over), (State::Denied, Reason::OverCap));
    assert!(over.reviews.is_empty() && over.card.is_none() && over.expire_time.is_none());
    assert_eq!(tenant.usage().await, ["0.00", "10.00", "90.00"], "a pending spend holds nothing");
}

async fn another_currency_is_no_way_round_a_threshold(world: &mut World) {
    let caps = "caps: [{ scope: agent, per: day, limit: 100 USD }, { scope: agent, per: day, limit: 100 EUR }]";
    let tenant =
        world.tenant(&format!("{caps}\nreview: [{{ above: 10 USD, by: approver }}]")).await;
    let card = tenant.ask("1 EUR").await;
    assert_eq!(outcome(&card), (State::Pending, Reason::CurrencyWithoutThreshold));
    assert_eq!(card.reviews[0].quorum.unwrap().by(), Reviewer::AnyApprover);
    tenant.apply(&format!("{caps}\nreview: [{{ above: 10 USD, tools: [own] }}]")).await;
    assert_eq!(tenant.ask("1 EUR").await.reason(), Reason::CurrencyWithoutThreshold);
    tenant.apply(&format!("{caps}\nreview: [{{ above: 10 USD }}, {{ above: 10 EUR }}]")).await;
    assert_eq!(tenant.ask("1 EUR").await.state(), State::Authorized);
}

async fn a_dry_run_answers_truly_and_changes_nothing(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let before = tenant.ledger().await;
    for (amount, state) in
        [("5", State::Authorized), ("50", State::Pending), ("101", State::Denied)]
    {
        let answer = tenant
            .agent
            .ok(RequestSpendRequest { dry_run: true, idempotency_key: "k".into(), ..spend(amount) })
            .await;
        assert_eq!(
            (answer.state(), answer.dry_run, &*answer.id, answer.card.is_some()),
            (state, true, "", false)
        );
    }
    assert_eq!(tenant.ledger().await, before);
    let real =
        tenant.agent.ok(RequestSpendRequest { idempotency_key: "k".into(), ..spend("7") }).await;
    assert!(real.state() == State::Authorized && !real.replayed, "the key was left unused");
}

async fn a_key_names_one_spend_for_ever(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let request =
        RequestSpendRequest { arguments: r#"{"a":1,"items":["pen","ink"]}"#.into(), ..spend("60") };
    let racing = join_all((0..20).map(|_| tenant.agent.ok(request.clone()))).await;
    assert_eq!(count(racing.iter().map(|spend| spend.replayed), false), 1);
    assert!(
        racing.iter().all(|spend| spend.id == racing[0].id && spend.state() == State::Authorized)
    );

    // Neither a restart, nor a policy and payee under which it would now fail, changes the answer.
    tenant.apply("caps: [{ scope: agent, per: day, limit: 61 USD }]").await;
    tenant
        .owner
        .ok(AddPayeeRequest {
            name: SHOP.into(),
            destinations: vec!["acct_second".into()],
            ..Default::default()
        })
        .await;
    world.restart().await;
    let respelt = RequestSpendRequest {
        arguments: r#"{ "items": ["pen", "ink"], "a": 1.0 }"#.into(),
        ..request.clone()
    };
    assert_eq!(
        tenant.agent.retrying(respelt).await.unwrap(),
        Spend { replayed: true, ..racing[0].clone() }
    );

    let changes: [fn(&mut RequestSpendRequest); 9] = [
        |request| request.amount = spend("60.01").amount,
        |request| request.amount = spend("60 EUR").amount,
        |request| request.tool = "own".into(),
        |request| request.payee = "Stranger".into(),
        |request| request.destination = "acct_second".into(),
        |request| request.arguments = r#"{"a":1,"items":["pen,ink"]}"#.into(),
        |request| request.preview = "[]".into(),
        |request| request.reference = "INV-2".into(),
        |request| request.memo = "again".into(),
    ];
    for change in changes {
        let mut other = request.clone();
        change(&mut other);
        assert_eq!(tenant.agent.refused(other).await, Reason::IdempotencyConflict);
    }
    assert_eq!(tenant.steps().await, [State::Authorized]);
    assert_eq!(tenant.agent.ok(spend_at(ACCOUNT, "1")).await.state(), State::Authorized);

    let other_agent = tenant.owner.create_agent(agent("lark")).await;
    let same_key =
        other_agent.ok(RequestSpendRequest { destination: ACCOUNT.into(), ..request }).await;
    assert!(same_key.id != racing[0].id && !same_key.replayed);
}

async fn bad_input_names_its_field_and_changes_nothing(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    tenant
        .owner
        .ok(AddPayeeRequest {
            name: "Two".into(),
            destinations: vec!["a".into(), "b".into()],
            ..Default::default()
        })
        .await;
    let before = tenant.ledger().await;
    let mut requests: Vec<_> = ["-3", "", "NaN", "1e400", "1,000", "99999999999999"]
        .map(|amount| ("amount", spend(amount)))
        .into();
    requests.extend([
        ("amount", RequestSpendRequest { amount: None, ..spend("1") }),
        ("currency", spend("1 DOLLARS")),
        ("arguments", RequestSpendRequest { arguments: "{a:".into(), ..spend("1") }),
        ("arguments", RequestSpendRequest { arguments: "[".repeat(5000), ..spend("1") }),
        (
            "arguments",
            RequestSpendRequest { arguments: format!("{:?}", "x".repeat(70_000)), ..spend("1") },
        ),
        ("request", RequestSpendRequest { arguments: "x".repeat(2_000_000), ..spend("1") }),
        ("idempotency_key", RequestSpendRequest { idempotency_key: String::new(), ..spend("1") }),
        ("payee", RequestSpendRequest { payee: "a\nb".into(), ..spend("1") }),
        ("destination", RequestSpendRequest { payee: "Two".into(), ..spend("1") }),
    ]);
    for (field, request) in requests {
        let refusal = tenant.agent.refusal(request).await;
        assert_eq!(refusal.reason(), Reason::InvalidInput, "{refusal}");
        assert!(refusal.message.starts_with(&format!("{field}: ")), "{refusal}");
    }
    let misspelt = ApplyPolicyRequest {
        source: "caps:\n  - { scope: agent, dialy: 40 }".into(),
        base_version: None,
    };
    let message = tenant.owner.refusal(misspelt).await.message;
    assert!(message.contains("line 2") && message.contains("dialy"), "{message}");
    assert_eq!(tenant.ledger().await, before);
    assert_eq!(tenant.owner.ok(GetPolicyRequest::default()).await.source, DAY_100);
}

async fn every_denial_is_recorded_even_when_a_running_cap_is_full_too(world: &mut World) {
    let caps = "caps: [{ scope: agent, per: spend, limit: 50 USD }, { scope: agent, per: day, limit: 10 USD }]";
    let tenant = world
        .tenant(&format!("{caps}\nreview: [{{ above: 30 USD, by: approver, quorum: 2 }}]"))
        .await;
    for (request, reason) in [
        (spend("51"), Reason::OverCap),
        (spend("31"), Reason::NoApprover),
        (RequestSpendRequest { tool: "wire".into(), ..spend("20") }, Reason::ToolNotGranted),
        (RequestSpendRequest { payee: "Stranger".into(), ..spend("20") }, Reason::UnknownPayee),
    ] {
        assert_eq!(
            tenant
                .agent
                .ok(RequestSpendRequest { dry_run: true, ..request.clone() })
                .await
                .reason(),
            reason
        );
        assert_eq!(tenant.agent.ok(request).await.reason(), reason);
    }
    assert_eq!(tenant.steps().await, [State::Denied; 4]);
}

async fn a_repeated_self_paid_request_is_not_told_to_pay(world: &mut World) {
    let (tenant, request) = (world.tenant(DAY_100).await, self_paid("1"));
    assert!(tenant.agent.ok(request.clone()).await.message.starts_with("Pay it yourself"));
    assert!(tenant.agent.ok(request).await.message.contains("do not pay again"));
}

on_both_stores!(
    nothing_is_authorized_by_default,
    the_tool_must_be_granted_and_the_payee_listed,
    a_denial_beats_a_review_and_a_review_beats_allow,
    another_currency_is_no_way_round_a_threshold,
    a_dry_run_answers_truly_and_changes_nothing,
    a_key_names_one_spend_for_ever,
    bad_input_names_its_field_and_changes_nothing,
    every_denial_is_recorded_even_when_a_running_cap_is_full_too,
    a_repeated_self_paid_request_is_not_told_to_pay,
);
