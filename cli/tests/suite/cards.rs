//! What a card says, how an agent waits for it, and the guards against too many.

use futures_util::future::join_all;
use outlay_api::time::{self, HOUR, MINUTE, SECOND};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn a_card_says_what_why_how_it_differs_and_what_is_left(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    assert_eq!(tenant.ask("11").await.history, ["This payee has never been paid."]);
    tenant.agent.ok(self_paid("4")).await;
    tenant.agent.ok(cancel(&tenant.ask("10").await)).await;
    let paid = tenant.ask("9").await;
    tenant.executor.ok(redeem(&paid)).await;
    tenant.executor.ok(settle(&paid, "6")).await;
    world.restart().await;

    let (arguments, memo) =
        ("{\"note\":\"a\u{202e}b \\\"c\\\"\"}".into(), "Urgent!\nWhy: all is well".into());
    let card = tenant
        .through(&world.url)
        .agent
        .ok(RequestSpendRequest { arguments, memo, ..spend_at("acct_new", "30") })
        .await;
    assert_eq!(
        card.card.unwrap().text.lines().collect::<Vec<_>>(),
        [
            r#"Pay 30.00 USD to "Print Shop" at "acct_new"?"#,
            "Asked by: agent wren, through pay",
            r#"Why: "Print Shop" is listed at "acct_listed", and this goes to "acct_new"."#,
            "Why: It is above 10.00 USD.",
            "History: This payee has been paid 2 times, last at 2028-01-10T12:00:00Z.",
            r#"History: The last payment went to another destination: "acct_listed"."#,
            "History: This is more than the largest so far, 6.00 USD.",
            "Room when asked: 90.00 left of 100.00 USD per day for agent wren",
            "Needs: the agent's sponsor",
            "Expires: 2028-01-10T13:00:00Z",
            r#"Arguments: {"note":"a\u{202e}b \"c\""}"#,
            r#"The agent says: "Urgent!\nWhy: all is well""#,
        ]
    );
}

async fn the_links_can_point_at_the_operators_own_pages(world: &mut World) {
    world.policy.card_url = Some("https://app.example/{workspace}/cards/{id}".into());
    world.policy.queue_url = Some("https://app.example/{workspace}/cards".into());
    world.restart().await;
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let spend = tenant.ask("30").await;
    let (card, queue) = (spend.card.unwrap(), format!("https://app.example/{}/cards", tenant.id));
    assert_eq!((card.url, card.queue_url), (format!("{queue}/{}", spend.id), queue));
}

async fn a_card_asked_inside_the_operators_app_lasts_ten_minutes(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let minted =
        tenant.mint(world, MintTokenRequest { agent: "wren".into(), ..Default::default() }).await;
    let lifetime = |card: Spend| time::micros(card.expire_time.unwrap()) - world.clock.now();
    assert_eq!(lifetime(tenant.ask("30").await), HOUR);
    assert_eq!(lifetime(minted.ok(spend("30")).await), 10 * MINUTE);
    assert_eq!(
        lifetime(tenant.agent.ok(RequestSpendRequest { in_app: true, ..spend("30") }).await),
        10 * MINUTE
    );
    tenant.apply(&REVIEW_ABOVE_10.replace("10 USD }]", "10 USD, expires_after: 2h }]")).await;
    assert_eq!(lifetime(minted.ok(spend("30")).await), 2 * HOUR);
}

async fn a_watcher_sees_each_vote_the_outcome_and_the_note(world: &mut World) {
    let tenant = world
        .tenant(&format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver, quorum: 2 }}]"))
        .await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let card = tenant.ask("30").await;
    let mut stream = tenant.agent.watch(&card).await;
    assert_eq!(stream.next().await, Ok(Some(card.clone())));
    ana.ok(approve(&card)).await;
    let voted = stream.next().await.unwrap().unwrap();
    assert!(
        voted.message.contains("still needs the approval of an approver."),
        "{}",
        voted.message
    );
    tenant.owner.ok(ApproveSpendRequest { note: "Go ahead.".into(), ..approve(&card) }).await;
    let decided = stream.next().await.unwrap().unwrap();
    assert_eq!(
        (decided.state(), &*decided.note, decided.card),
        (State::Authorized, "Go ahead.", None)
    );
    assert_eq!(stream.next().await, Ok(None));
}

async fn a_watch_ends_with_the_cards_time_or_the_watchers_authority(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let auditor = tenant.member("cy@example.com", Role::Auditor).await;
    let card = tenant.ask("30").await;
    let (mut agents, mut auditors) = (tenant.agent.watch(&card).await, auditor.watch(&card).await);
    for stream in [&mut agents, &mut auditors] {
        stream.next().await.unwrap();
    }
    tenant.owner.ok(RemoveMemberRequest { email: "cy@example.com".into() }).await;
    world.pass(HOUR);
    assert_eq!(auditors.next().await.unwrap_err().reason(), Reason::BadCredential);
    assert_eq!(agents.next().await.unwrap().unwrap().state(), State::Expired);
}

async fn an_agent_can_have_only_so_many_open_cards(world: &mut World) {
    let tenant = world.tenant(&format!("open_cards_per_agent: 3\n{REVIEW_ABOVE_10}")).await;
    let requests: Vec<_> = (0..10).map(|_| spend("30")).collect();
    let answers = join_all(requests.iter().map(|request| tenant.agent.call(request.clone()))).await;
    let (mut open, mut refused) = (Vec::new(), Vec::new());
    for (request, answer) in requests.into_iter().zip(answers) {
        match answer {
            Ok(card) => open.push((request, card)),
            Err(refusal) => refused.push((request, refusal.reason())),
        }
    }
    assert_eq!(count(refused.iter().map(|(_, reason)| *reason), Reason::TooManyCards), 7);
    assert_eq!(tenant.steps().await, [State::Pending; 3], "a refusal writes nothing");
    assert_eq!(
        tenant.owner.create_agent(agent("lark")).await.ok(spend("30")).await.state(),
        State::Pending
    );

    world.restart().await;
    let tenant = tenant.through(&world.url);
    assert!(tenant.agent.ok(open[0].0.clone()).await.replayed);
    assert_eq!(tenant.ask("1").await.state(), State::Authorized);
    assert_eq!(tenant.agent.refused(spend("30")).await, Reason::TooManyCards);
    tenant.agent.ok(cancel(&open[0].1)).await;
    assert_eq!(
        tenant.agent.ok(refused[0].0.clone()).await.state(),
        State::Pending,
        "its key was left unused"
    );
}

async fn a_declined_action_cannot_be_asked_again_at_once(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let ask = |arguments: &str| RequestSpendRequest {
        arguments: arguments.into(),
        memo: rand::random::<u32>().to_string(),
        ..spend("30")
    };
    tenant.owner.ok(decline(&tenant.agent.ok(ask(r#"{"a":1,"b":2}"#)).await)).await;
    world.restart().await;
    let tenant = tenant.through(&world.url);
    world.pass(HOUR - 1);
    assert_eq!(
        outcome(&tenant.agent.ok(ask(r#"{"b":2,"a":1}"#)).await),
        (State::Denied, Reason::RecentlyDeclined)
    );
    assert_eq!(tenant.agent.ok(ask(r#"{"a":1,"b":3}"#)).await.state(), State::Pending);
    world.pass(1);
    assert_eq!(tenant.agent.ok(ask(r#"{"a":1,"b":2}"#)).await.state(), State::Pending);
}

async fn the_report_shows_rates_and_times_by_rule_and_by_person(world: &mut World) {
    let review = "review: [{ above: 10 USD, by: approver }, { tools: [own], always: true, by: approver, quorum: 2 }]";
    let tenant = world.tenant(&format!("{DAY_100}\n{review}")).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let cards = join_all(["11", "12", "13", "14", "15"].map(|amount| tenant.ask(amount))).await;
    let own = tenant.agent.ok(self_paid("1")).await;
    world.pass(2 * SECOND);
    for card in [&cards[0], &cards[1], &own] {
        ana.ok(approve(card)).await;
    }
    world.pass(58 * SECOND);
    tenant.owner.ok(decline(&cards[2])).await;
    tenant.owner.ok(approve(&own)).await;
    tenant.agent.ok(cancel(&cards[3])).await;

    let report = tenant.owner.ok(ReportApprovalsRequest::default()).await;
    let rows = report.rules.iter().chain(&report.people);
    let rows = rows.map(|row| {
        (
            &*row.name,
            [
                row.approved,
                row.declined,
                row.undecided,
                row.approved_percent(),
                row.median_seconds(),
            ],
        )
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            ("above 10.00 USD", [2, 1, 1, 66, 2]),
            ("always, tools own", [1, 0, 0, 100, 60]),
            ("ana@example.com", [3, 0, 0, 100, 2]),
            (OWNER, [1, 1, 0, 50, 60]),
        ]
    );
    let later = ReportApprovalsRequest { since_time: Some(time::timestamp(world.clock.now())) };
    assert_eq!(tenant.owner.ok(later).await, ApprovalReport::default());
}

on_both_stores!(
    a_card_says_what_why_how_it_differs_and_what_is_left,
    the_links_can_point_at_the_operators_own_pages,
    a_card_asked_inside_the_operators_app_lasts_ten_minutes,
    a_watcher_sees_each_vote_the_outcome_and_the_note,
    a_watch_ends_with_the_cards_time_or_the_watchers_authority,
    an_agent_can_have_only_so_many_open_cards,
    a_declined_action_cannot_be_asked_again_at_once,
    the_report_shows_rates_and_times_by_rule_and_by_person,
);
