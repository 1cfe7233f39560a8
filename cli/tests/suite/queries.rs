//! Filters, totals, the report and the feed, each against a plain reading of every entry.

use std::collections::BTreeMap;

use futures_util::future::{join, join_all};
use outlay_api::{
    Reason, State,
    time::{self, HOUR},
    v1::{entry_filter::Kind, list_totals_request::Group, *},
};
use outlay_rules::{entry, money};

use crate::{tenant::*, world::*};

const ANA: &str = "ana@example.com";
const POLICY: &str = "time_zone: Asia/Kathmandu
caps: [{ scope: agent, per: spend, limit: 900 USD }, { scope: agent, per: month, limit: 900000 JPY }]
review: [{ above: 500 USD, by: approver }, { above: 9000 JPY }]";

/// Past two segments, with some of everything on both sides of each.
pub async fn busy_tenant(world: &World) -> Tenant {
    let tenant = world.tenant(POLICY).await;
    let ana = tenant.member(ANA, Role::Approver).await;
    let lark = tenant
        .owner
        .create_agent(CreateAgentRequest {
            sponsor: ANA.into(),
            self_settle: true,
            ..agent("lark")
        })
        .await;
    for round in 0..11 {
        world.pass(5 * HOUR);
        join_all(
            (0..400).map(|index| tenant.agent.ok(self_paid(&format!("{}.{round:02}", index % 7)))),
        )
        .await;
        tenant.executor.ok(refund(&tenant.pay("40").await, "15", "r")).await;
        ana.ok(approve(&tenant.agent.ok(self_paid("600")).await)).await;
        tenant.owner.ok(decline(&tenant.ask(&format!("{}", 700 + round)).await)).await;
        tenant.agent.ok(RequestSpendRequest { payee: "Stranger".into(), ..spend("3") }).await;
        lark.ok(settle(&lark.ok(self_paid("4300 JPY")).await, "4000")).await;
        lark.ok(cancel(&lark.ok(self_paid("9")).await)).await;
    }
    tenant
}

fn millionths(sum: &Option<Money>) -> i64 {
    money::amount(sum.as_ref()).unwrap()
}

async fn every_filter_finds_what_a_full_reading_does(world: &mut World) {
    let tenant = busy_tenant(world).await;
    let ana = tenant.owner.ok(ListMembersRequest::default()).await.members.remove(0).id;
    let ledger: Vec<_> =
        tenant.ledger().await.into_iter().map(|record| record.entry.unwrap()).collect();
    let middle = ledger[2500].time;
    let all = EntryFilter::default;
    let amount = |step: &Step, spend: &Spend| {
        millionths(
            &step
                .refund
                .clone()
                .and_then(|refund| refund.amount)
                .or(spend.settled_amount.clone())
                .or(spend.amount.clone()),
        )
    };
    type Wanted<'a> = &'a dyn Fn(&Entry, &Step, &Spend) -> bool;
    let cases: [(EntryFilter, Wanted); 11] = [
        (
            EntryFilter { agent: "lark".into(), only: Kind::Steps.into(), ..all() },
            &|_, _, spend| spend.agent == "lark",
        ),
        (EntryFilter { sponsor: "Ana@example.com".into(), ..all() }, &|_, _, spend| {
            spend.sponsor_id == ana
        }),
        (EntryFilter { approver: ANA.into(), ..all() }, &|_, _, spend| !spend.approvals.is_empty()),
        (EntryFilter { approver: OWNER.into(), ..all() }, &|_, _, spend| {
            spend.state() == State::Declined
        }),
        (EntryFilter { payee: "STRANGER".into(), ..all() }, &|_, _, spend| {
            spend.payee == "Stranger"
        }),
        (
            EntryFilter { tool: "Pay".into(), state: State::Settled.into(), ..all() },
            &|_, _, spend| spend.tool == "pay" && spend.state() == State::Settled,
        ),
        (
            EntryFilter { reason: Reason::Refunded.into(), since_time: middle, ..all() },
            &|entry, step, _| {
                step.refund.is_some() && entry::time(entry) >= time::micros(middle.unwrap())
            },
        ),
        (EntryFilter { currency: "jpy".into(), ..all() }, &|_, _, spend| {
            spend.amount.as_ref().unwrap().currency == "JPY"
        }),
        (
            EntryFilter { min_amount: "6.09".into(), max_amount: "15".into(), ..all() },
            &|_, step, spend| (6_090_000..=15_000_000).contains(&amount(step, spend)),
        ),
        (EntryFilter { max_amount: "0".into(), ..all() }, &|_, step, spend| {
            amount(step, spend) == 0
        }),
        (
            EntryFilter {
                destination: "ACCT_listed".into(),
                min_amount: "600".into(),
                currency: "USD".into(),
                ..all()
            },
            &|_, step, spend| (600_000_000..4_000_000_000).contains(&amount(step, spend)),
        ),
    ];
    for (filter, wanted) in cases {
        let matching = ledger.iter().filter(|entry| {
            entry::step(entry).is_some_and(|step| wanted(entry, step, step.spend.as_ref().unwrap()))
        });
        let expected: Vec<_> = matching.map(|entry| entry.sequence).collect();
        assert!(expected.len() > 3, "{filter:?}");
        assert_eq!(tenant.sequences(filter.clone()).await, expected, "{filter:?}");
        let backwards = tenant
            .records(ListEntriesRequest {
                newest_first: true,
                page_size: 9,
                ..entries(filter.clone())
            })
            .await;
        assert_eq!(
            backwards
                .iter()
                .rev()
                .map(|record| record.entry.as_ref().unwrap().sequence)
                .collect::<Vec<_>>(),
            expected,
            "{filter:?}"
        );
    }

    let paid = entry::step(&ledger[410]).unwrap().spend.clone().unwrap();
    tenant
        .owner
        .ok(ReportIncidentRequest {
            id: paid.id.clone(),
            symptom: "twice".into(),
            ..Default::default()
        })
        .await;
    let last = i64::try_from(ledger.len()).unwrap();
    assert_eq!(
        tenant.sequences(EntryFilter { spend_id: paid.id, ..all() }).await,
        [411, 412, 413, 414, last + 1]
    );
}

async fn totals_and_the_report_agree_and_outlive_every_derived_table(world: &mut World) {
    let tenant = busy_tenant(world).await;
    let totals = async |tenant: &Tenant, group: Group| {
        let request = ListTotalsRequest { group_by: group.into(), ..Default::default() };
        let totals = tenant.owner.ok(request).await.totals.into_iter();
        totals
            .map(|total| {
                format!(
                    "{} {}: {} {} {} {}",
                    total.group,
                    total.currency,
                    total.denials,
                    total.payments,
                    total.paid,
                    total.refunded
                )
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(
        totals(&tenant, Group::Agent).await,
        ["lark JPY: 0 11 44000 0", "wren USD: 11 4422 20427.00 165.00", "lark USD: 0 0 0.00 0.00"]
    );
    assert_eq!(
        totals(&tenant, Group::Approver).await[2..],
        ["ana@example.com USD: 0 11 6600.00 0.00", "owner@example.com USD: 0 0 0.00 0.00"]
    );
    // Rounds are five hours apart from 17:00 UTC, and Kathmandu's days begin at 18:15 UTC.
    let days: Vec<_> =
        totals(&tenant, Group::Day).await.into_iter().filter(|row| row.contains("JPY")).collect();
    assert_eq!(
        days,
        [
            "2028-01-10 JPY: 0 1 4000 0",
            "2028-01-11 JPY: 0 5 20000 0",
            "2028-01-12 JPY: 0 4 16000 0",
            "2028-01-13 JPY: 0 1 4000 0"
        ]
    );

    let (mut request, mut report) = (
        ListPaymentsRequest { page_size: 1000, ..Default::default() },
        BTreeMap::<_, (i64, i64)>::new(),
    );
    while report.is_empty() || !request.page_token.is_empty() {
        let page = tenant.owner.ok(request.clone()).await;
        for payment in page.payments {
            let (count, sum) = report
                .entry((payment.paid_amount.clone().unwrap().currency, payment.allowed_by))
                .or_default();
            (*count, *sum) = (*count + 1, *sum + millionths(&payment.paid_amount));
        }
        request.page_token = page.next_page_token;
    }
    let by_policy = "policy version 7, by owner@example.com";
    let report: Vec<_> =
        report.iter().map(|((currency, by), row)| (&**currency, &**by, *row)).collect();
    assert_eq!(
        report,
        [
            ("JPY", by_policy, (11, 44_000_000_000)),
            ("USD", "ana@example.com (approver)", (11, 6_600_000_000)),
            ("USD", by_policy, (4422, 13_827_000_000))
        ]
    );

    let state = async |tenant: &Tenant| {
        let usage = tenant.owner.ok(ListUsageRequest::default()).await;
        let denials = tenant
            .sequences(EntryFilter { state: State::Denied.into(), ..Default::default() })
            .await;
        (
            tenant.checkpoint().await,
            usage,
            denials,
            totals(tenant, Group::Reason).await,
            totals(tenant, Group::Amount).await,
        )
    };
    let before = state(&tenant).await;
    world.stop().await;
    assert!(world.sql("DELETE FROM indexes").await.unwrap() > 50);
    assert!(world.sql("DELETE FROM snapshots").await.unwrap() > 0);
    world.restart().await;
    let tenant = tenant.through(&world.url);
    assert_eq!(state(&tenant).await, before);
    assert_eq!(tenant.verify().await.checkpoint.root.0, *before.0.root);
}

async fn the_feed_has_each_entry_once_whoever_writes_or_aborts(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let writers = join_all((0..32).map(async |writer| {
        for call in 0..6 {
            let patience = std::time::Duration::from_micros(if writer % 4 == 0 {
                400 * call
            } else {
                60_000_000
            });
            drop(tokio::time::timeout(patience, tenant.agent.call(self_paid("0.01"))).await);
        }
    }));
    let last = async {
        writers.await;
        tenant.owner.ok(FreezeWorkspaceRequest {}).await
    };
    let has_ended = |seen: &[Record]| seen.iter().any(|record| record.summary.starts_with("froze"));
    let feed = async {
        let (mut request, mut seen) = (WatchEntriesRequest::default(), Vec::new());
        // Each message comes from a stream of its own, as after a broken connection.
        while !has_ended(&seen) {
            let message =
                tenant.owner.stream(request.clone()).await.unwrap().next().await.unwrap().unwrap();
            seen.extend(message.records);
            request.resume_token = message.resume_token;
        }
        seen
    };
    let pages = async {
        let (mut request, mut seen) =
            (ListEntriesRequest { page_size: 4, ..Default::default() }, Vec::new());
        while !has_ended(&seen) {
            let page = tenant.owner.ok(request.clone()).await;
            seen.extend(page.records);
            request.page_token = page.resume_token;
        }
        seen
    };
    let (_, (fed, paged)) = join(last, join(feed, pages)).await;
    let ledger = tenant.ledger().await;
    assert!(ledger.len() >= 8 + 24 * 6);
    assert!(
        ledger.iter().zip(1..).all(|(record, due)| record.entry.as_ref().unwrap().sequence == due)
    );
    assert!(fed == ledger && paged == ledger);
}

async fn a_feed_starts_from_now_and_ends_with_its_readers_authority(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let auditor = tenant.member(ANA, Role::Auditor).await;
    let filter = Some(EntryFilter { state: State::Denied.into(), ..Default::default() });
    tenant.ask("101").await;
    let mut feed = auditor
        .stream(WatchEntriesRequest { filter, from_now: true, ..Default::default() })
        .await
        .unwrap();
    assert_eq!(feed.next().await.unwrap().unwrap().records, []);
    tenant.ask("1").await;
    tenant.ask("102").await;
    assert!(
        feed.next().await.unwrap().unwrap().records[0].summary.starts_with("denied 102.00 USD")
    );
    tenant.set_role(ANA, Role::Member).await;
    tenant.ask("103").await;
    assert_eq!(feed.next().await.unwrap_err().reason(), Reason::NotAllowed);
}

on_both_stores!(
    every_filter_finds_what_a_full_reading_does,
    totals_and_the_report_agree_and_outlive_every_derived_table,
    the_feed_has_each_entry_once_whoever_writes_or_aborts,
    a_feed_starts_from_now_and_ends_with_its_readers_authority,
);
