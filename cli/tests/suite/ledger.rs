//! The record, and what is derived from it.

use futures_util::future::join_all;
use outlay_api::time::{self, HOUR};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn the_ledger_says_who_allowed_each_payment(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    tenant.agent.ok(RequestSpendRequest { memo: "für Zoë".into(), ..self_paid("5") }).await;
    tenant.owner.ok(approve(&tenant.ask("30").await)).await;
    let records = tenant.ledger().await;
    let told: Vec<_> =
        records[6..].iter().map(|record| format!("{}: {}", record.actor, record.summary)).collect();
    assert_eq!(
        told,
        [
            "owner@example.com: created the policy (caps: 1, review rules: 1)",
            "agent wren: authorized 5.00 USD to \"Print Shop\", self-paid, allowed by policy version 7, by owner@example.com",
            "agent wren: pending 30.00 USD to \"Print Shop\": above threshold",
            "owner@example.com: authorized 30.00 USD to \"Print Shop\", allowed by owner@example.com (owner)",
        ]
    );
    assert_eq!(records[7].details.as_ref().unwrap().memo, "für Zoë");
    let entries = format!("{:?}", records.iter().map(|record| &record.entry).collect::<Vec<_>>());
    assert!(
        !entries.contains("Zoë") && !entries.contains(OWNER),
        "free text and emails sit beside entries"
    );
}

async fn entries_are_filtered_and_paged_without_gaps(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let lark = tenant.owner.create_agent(agent("lark")).await;
    let start = world.clock.now();
    for _ in 0..3 {
        world.pass(HOUR);
        tenant.agent.ok(self_paid("1")).await;
        lark.ok(RequestSpendRequest { payee: "Stranger".into(), ..spend("1") }).await;
    }
    let all = EntryFilter::default;
    assert_eq!(tenant.sequences(all()).await, Vec::from_iter(1..=14));
    assert_eq!(
        tenant.sequences(EntryFilter { agent: "Lark".into(), ..all() }).await,
        [8, 10, 12, 14]
    );
    assert_eq!(
        tenant.sequences(EntryFilter { payee: "print shop".into(), ..all() }).await,
        [4, 9, 11, 13]
    );
    let [since_time, until_time] = [2, 3].map(|hours| Some(time::timestamp(start + hours * HOUR)));
    assert_eq!(tenant.sequences(EntryFilter { since_time, until_time, ..all() }).await, [11, 12]);

    let page_token = tenant.owner.ok(ListEntriesRequest::default()).await.resume_token;
    tenant.ask("1").await;
    let later = tenant.records(ListEntriesRequest { page_token, ..Default::default() }).await;
    assert_eq!(
        later.iter().map(|record| record.entry.as_ref().unwrap().sequence).collect::<Vec<_>>(),
        [15]
    );
    for (filter, reason) in [
        (EntryFilter { agent: "lrak".into(), ..all() }, Reason::NotFound),
        (EntryFilter { approver: "nobody@example.com".into(), ..all() }, Reason::NotFound),
        (EntryFilter { min_amount: "1,000".into(), ..all() }, Reason::InvalidInput),
        (
            EntryFilter { since_time: until_time, until_time: since_time, ..all() },
            Reason::InvalidInput,
        ),
    ] {
        assert_eq!(tenant.owner.refused(entries(filter)).await, reason);
    }
    let junk = ListEntriesRequest { page_token: "junk".into(), ..Default::default() };
    assert_eq!(tenant.owner.refused(junk).await, Reason::InvalidInput);
}

async fn spends_are_listed_once_each_even_when_they_are_large(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let mut expected = Vec::new();
    for index in 0..24 {
        let held = tenant
            .agent
            .ok(RequestSpendRequest { preview: format!("{:?}", "x".repeat(250_000)), ..spend("1") })
            .await;
        if index % 2 == 0 {
            tenant.agent.ok(cancel(&held)).await;
        }
        expected.insert(0, held.id);
    }
    let (mut listed, mut request) = (Vec::new(), ListSpendsRequest::default());
    while listed.is_empty() || !request.page_token.is_empty() {
        let page = tenant.agent.ok(request.clone()).await;
        listed.extend(page.spends.into_iter().map(|spend| spend.id));
        request.page_token = page.next_page_token;
    }
    assert_eq!(listed, expected);
    assert_eq!(tenant.steps().await.len(), 36);
}

async fn totals_survive_a_restart_with_a_good_bad_or_no_snapshot(world: &mut World) {
    let tenant = world.tenant("caps: [{ scope: agent, per: day, limit: 100 USD }, { scope: agent, rolling: 1h, limit: 90 USD }]").await;
    world.operator().ok(credit(&tenant, "trial", "95", Some(world.clock.now() + HOUR))).await;
    for _ in 0..21 {
        world.pass(time::MINUTE);
        join_all((0..100).map(|_| tenant.agent.ok(self_paid("0.01")))).await;
    }
    let touch = "UPDATE snapshots SET workspace = workspace";
    eventually(async || (world.sql(touch).await.unwrap() == 1).then_some(())).await;
    for damage in [
        touch,
        "UPDATE snapshots SET snapshot = (SELECT hash FROM heads LIMIT 1)",
        "DELETE FROM snapshots",
    ] {
        world.sql(damage).await.unwrap();
        world.restart().await;
        let tenant = tenant.through(&world.url);
        assert_eq!(tenant.usage().await, ["21.00", "0.00", "79.00"], "{damage}");
        let usage = tenant.owner.ok(ListUsageRequest::default()).await.usage;
        assert_eq!([&usage[1].left, &usage[2].left], ["69.00", "74.00"]);
        assert_eq!(usage[1].reset_time.map(time::micros), Some(micros("2028-01-10T13:02:00Z")));
        assert_eq!(tenant.ask("69.01").await.state(), State::Denied);
        let card = tenant.agent.ok(spend_at("acct_other", "1")).await;
        assert!(card.history[0].contains("paid 2100 times"), "{:?}", card.history);
    }
}

async fn the_database_refuses_to_rewrite_an_entry(world: &mut World) {
    world.tenant(DAY_100).await;
    for sql in [
        "UPDATE entries SET time = 0",
        "UPDATE entries SET details = entry",
        "UPDATE entries SET details = substr(details, 1, 0), entry = details",
        "DELETE FROM entries",
    ] {
        assert!(world.sql(sql).await.unwrap_err().to_string().contains("append-only"));
    }
}

async fn a_damaged_workspace_fails_closed_and_stops_no_other(world: &mut World) {
    let (damaged, sound) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
    damaged.ask("90").await;
    damaged.ask("1").await;
    assert_eq!(world.tamper("DELETE FROM entries WHERE sequence = 8").await, 1);
    world.restart().await;
    assert_eq!(damaged.through(&world.url).agent.refused(spend("50")).await, Reason::Internal);
    assert_eq!(sound.through(&world.url).ask("50").await.state(), State::Authorized);
}

async fn a_ledger_that_does_not_hash_to_its_head_can_be_read_and_not_added_to(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    tenant.ask("90").await;
    tenant.ask("1").await;
    world.tamper("UPDATE entries SET entry = (SELECT entry FROM entries WHERE sequence = 9), details = (SELECT details FROM entries WHERE sequence = 9) WHERE sequence = 8").await;
    world.restart().await;
    let tenant = tenant.through(&world.url);
    assert_eq!(tenant.agent.refused(spend("50")).await, Reason::Internal);
    assert_eq!(tenant.ledger().await.len(), 9);
}

on_both_stores!(
    the_ledger_says_who_allowed_each_payment,
    entries_are_filtered_and_paged_without_gaps,
    spends_are_listed_once_each_even_when_they_are_large,
    totals_survive_a_restart_with_a_good_bad_or_no_snapshot,
    the_database_refuses_to_rewrite_an_entry,
    a_damaged_workspace_fails_closed_and_stops_no_other,
    a_ledger_that_does_not_hash_to_its_head_can_be_read_and_not_added_to,
);
