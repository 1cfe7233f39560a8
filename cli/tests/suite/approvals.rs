//! Cards, and the people who decide them.

use futures_util::future::join_all;
use outlay_api::time::{HOUR, MINUTE};
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn many_clicks_take_one_hold(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let card = tenant.ask("30").await;
    assert_eq!(card.card.as_ref().unwrap().url, format!("{}/confirm/{}", world.url, card.id));
    let approved =
        only_winner(join_all((0..30).map(|_| tenant.owner.retrying(approve(&card)))).await);
    assert_eq!(outcome(&approved), (State::Authorized, Reason::Approved));
    assert_eq!((&*approved.approvals[0].email, approved.approvals[0].role()), (OWNER, Role::Owner));
    assert_eq!(tenant.usage().await, ["0.00", "30.00", "70.00"]);
    assert_eq!(tenant.steps().await, [State::Pending, State::Authorized]);
}

async fn a_decline_is_final_and_its_note_reaches_the_agent(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let card = tenant.ask("30").await;
    tenant.owner.ok(DeclineSpendRequest { note: "Not this month.".into(), ..decline(&card) }).await;
    assert_eq!(tenant.owner.refused(approve(&card)).await, Reason::WrongState);
    assert_eq!(tenant.executor.refused(redeem(&card)).await, Reason::WrongState);
    let seen = tenant.agent.ok(GetSpendRequest { id: card.id }).await;
    assert_eq!((seen.state(), &*seen.note), (State::Declined, "Not this month."));
}

async fn by_default_the_sponsor_alone_decides(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let sponsor = tenant.member("ana@example.com", Role::Member).await;
    let bystander = tenant.member("bo@example.com", Role::Member).await;
    let auditor = tenant.member("cy@example.com", Role::Auditor).await;
    let lark = tenant
        .owner
        .create_agent(CreateAgentRequest { sponsor: "ana@example.com".into(), ..agent("lark") })
        .await;
    let card = lark
        .ok(RequestSpendRequest { arguments: r#"{"approved":true}"#.into(), ..spend("30") })
        .await;
    for caller in [&lark, &tenant.executor, &auditor, &tenant.owner] {
        assert_eq!(caller.refused(approve(&card)).await, Reason::NotAllowed);
        assert_eq!(caller.refused(decline(&card)).await, Reason::NotAllowed);
    }
    assert_eq!(bystander.refused(approve(&card)).await, Reason::NotFound);
    assert_eq!(tenant.executor.refused(redeem(&card)).await, Reason::WrongState);
    assert_eq!(sponsor.ok(approve(&card)).await.state(), State::Authorized);
}

async fn a_click_over_a_cap_is_refused_and_the_card_stays(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (card, small) = (tenant.ask("95").await, tenant.ask("10").await);
    assert_eq!(tenant.owner.refused(approve(&card)).await, Reason::OverCap);
    assert_eq!(tenant.get(&card).await.state(), State::Pending);
    tenant.agent.ok(cancel(&small)).await;
    assert_eq!(tenant.owner.ok(approve(&card)).await.state(), State::Authorized);
}

async fn a_changed_destination_is_reviewed_every_time(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    for _ in 0..2 {
        let card = tenant.agent.ok(spend_at("acct_other", "1")).await;
        assert_eq!(outcome(&card), (State::Pending, Reason::ChangedDestination));
        tenant.owner.ok(approve(&card)).await;
        assert_eq!(tenant.executor.ok(redeem(&card)).await.destination, "acct_other");
    }
}

async fn editing_a_payee_withdraws_its_cards_and_reviews_the_first_payment(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let set = async |address: &str| {
        tenant
            .owner
            .ok(SetPayeeRequest {
                name: SHOP.into(),
                destinations: vec![address.into()],
                ..Default::default()
            })
            .await
    };
    let (card, held) = (tenant.ask("30").await, tenant.ask("5").await);
    set(ACCOUNT).await;
    assert_eq!(tenant.get(&card).await.state(), State::Pending, "nothing changed");
    set("acct_new").await;
    for spend in [card, held] {
        assert_eq!(outcome(&tenant.get(&spend).await), (State::Withdrawn, Reason::PayeeChanged));
    }

    let first = tenant.ask("1").await;
    assert_eq!(outcome(&first), (State::Pending, Reason::NewDestination));
    tenant.owner.ok(approve(&first)).await;
    tenant.executor.ok(redeem(&first)).await;
    assert_eq!(tenant.ask("1").await.state(), State::Authorized);

    tenant.owner.ok(RemovePayeeRequest { name: SHOP.into() }).await;
    assert_eq!(tenant.ask("1").await.reason(), Reason::UnknownPayee);
    set("acct_third").await;
    assert_eq!(tenant.ask("1").await.reason(), Reason::NewDestination, "relisting skips nothing");
}

async fn a_preview_must_be_the_same_at_the_click_and_at_redeem(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let card = tenant
        .agent
        .ok(RequestSpendRequest { preview: r#"{"to":["a","b"],"n":2}"#.into(), ..spend("30") })
        .await;
    let (same, drifted) = (r#"{"n":2, "to":["a","b"]}"#, r#"{"to":["a","b","c"],"n":3}"#);
    let click = |preview: &str| ApproveSpendRequest { preview: preview.into(), ..approve(&card) };
    let claim = |preview: &str| RedeemSpendRequest { preview: preview.into(), ..redeem(&card) };
    for preview in ["", drifted] {
        assert_eq!(tenant.owner.refused(click(preview)).await, Reason::PreviewChanged);
    }
    tenant.owner.ok(click(same)).await;
    for preview in ["", drifted] {
        assert_eq!(tenant.executor.refused(claim(preview)).await, Reason::PreviewChanged);
    }
    assert_eq!(tenant.executor.ok(claim(same)).await.state(), State::Redeemed);
}

async fn a_card_expires_after_an_hour_or_as_its_rule_says(world: &mut World) {
    let policy = format!(
        "{DAY_100}\nreview: [{{ above: 10 USD }}, {{ tools: [own], always: true, expires_after: 10m }}]"
    );
    let tenant = world.tenant(&policy).await;
    let (usual, brief) = (tenant.ask("30").await, tenant.agent.ok(self_paid("1")).await);
    world.pass(10 * MINUTE);
    assert_eq!(tenant.owner.refused(approve(&brief)).await, Reason::WrongState);
    assert_eq!(outcome(&tenant.get(&brief).await), (State::Expired, Reason::TimeRanOut));
    world.pass(HOUR - 10 * MINUTE - 1);
    assert_eq!(tenant.get(&usual).await.state(), State::Pending);
    world.pass(1);
    let pending = ListSpendsRequest { state: State::Pending.into(), ..Default::default() };
    assert_eq!(tenant.owner.ok(pending).await.spends, []);
}

async fn a_quorum_counts_only_those_still_eligible_who_were_members_before_the_card(
    world: &mut World,
) {
    let tenant = world.tenant(&format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver, quorum: 2, exclude_sponsor: true }}]")).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    assert_eq!(outcome(&tenant.ask("30").await), (State::Denied, Reason::NoApprover));
    let bo = tenant.member("bo@example.com", Role::Approver).await;
    let cy = tenant.member("cy@example.com", Role::Admin).await;
    let card = tenant.ask("30").await;
    let latecomer = tenant.member("di@example.com", Role::Approver).await;
    for caller in [&tenant.owner, &latecomer] {
        assert_eq!(caller.refused(approve(&card)).await, Reason::NotAllowed);
    }

    assert_eq!(ana.ok(approve(&card)).await.state(), State::Pending);
    assert_eq!(ana.refused(approve(&card)).await, Reason::WrongState);
    tenant.set_role("ana@example.com", Role::Member).await;
    assert_eq!(bo.ok(approve(&card)).await.state(), State::Pending);
    let approved = cy.ok(approve(&card)).await;
    let approvers: Vec<_> = approved.approvals.iter().map(|approval| &*approval.email).collect();
    assert_eq!(
        (approved.state(), approvers),
        (State::Authorized, vec!["bo@example.com", "cy@example.com"])
    );

    tenant.owner.ok(RemoveMemberRequest { email: "bo@example.com".into() }).await;
    assert_eq!(tenant.executor.refused(redeem(&card)).await, Reason::WrongState);
    assert_eq!(outcome(&tenant.get(&card).await), (State::Withdrawn, Reason::ApproverInactive));
}

async fn the_click_reads_the_persons_tools_and_approval_limit_again(world: &mut World) {
    let tenant = world
        .tenant(&format!(
            "{DAY_100}\nreview: [{{ above: 10 USD, by: approver, exclude_sponsor: true }}]"
        ))
        .await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    tenant.member("bo@example.com", Role::Approver).await;
    let card = tenant.ask("30").await;
    for (limit, tools) in [("29.99", &[][..]), ("500 EUR", &[]), ("30", &["own"])] {
        tenant.set_limits("ana@example.com", limit, tools).await;
        assert_eq!(ana.refused(approve(&card)).await, Reason::NotAllowed, "{limit} {tools:?}");
    }
    tenant.set_limits("ana@example.com", "30", &["pay"]).await;
    ana.ok(approve(&card)).await;

    tenant.set_limits("bo@example.com", "20", &[]).await;
    let denied = tenant.ask("31").await;
    assert!(
        denied.reason() == Reason::NoApprover && denied.message.contains("approval limits"),
        "{}",
        denied.message
    );
    tenant.set_limits("ana@example.com", "20", &[]).await;
    assert_eq!(outcome(&tenant.get(&card).await), (State::Withdrawn, Reason::ApproverInactive));
}

async fn the_click_goes_by_the_policy_in_force(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let card = tenant.ask("30").await;
    tenant.apply(&REVIEW_ABOVE_10.replace("per: day, limit: 100", "per: spend, limit: 20")).await;
    assert_eq!(tenant.owner.refused(approve(&card)).await, Reason::OverCap);
    tenant
        .apply(&format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver, quorum: 2 }}]"))
        .await;
    assert_eq!(tenant.owner.ok(approve(&card)).await.state(), State::Pending);
    assert_eq!(ana.ok(approve(&card)).await.state(), State::Authorized);
}

async fn a_rule_can_be_narrowed_to_agents_or_teams(world: &mut World) {
    let tenant = world.tenant(&format!("{DAY_100}\nreview: [{{ agents: [lark], always: true }}, {{ teams: [mail], above: 5 USD }}]")).await;
    let lark = tenant.owner.create_agent(agent("lark")).await;
    let in_team = tenant
        .owner
        .create_agent(CreateAgentRequest { team: "mail".into(), ..agent("tern") })
        .await;
    for (caller, amount, reason) in [
        (&tenant.agent, "50", Reason::WithinPolicy),
        (&lark, "1", Reason::AlwaysReviewed),
        (&in_team, "5", Reason::WithinPolicy),
        (&in_team, "6", Reason::AboveThreshold),
    ] {
        assert_eq!(caller.ok(spend(amount)).await.reason(), reason);
    }
}

async fn splitting_a_spend_does_not_get_it_under_a_running_total(world: &mut World) {
    let tenant = world
        .tenant(&format!("{DAY_100}\nreview: [{{ above: 25 USD, scope: payee, per: day }}]"))
        .await;
    let lark = tenant.owner.create_agent(agent("lark")).await;
    let split = join_all(
        [&tenant.agent, &lark].into_iter().cycle().take(20).map(|caller| caller.ok(self_paid("5"))),
    )
    .await;
    let reasons = || split.iter().map(Spend::reason);
    assert_eq!(
        (count(reasons(), Reason::WithinPolicy), count(reasons(), Reason::AboveRunningTotal)),
        (5, 15)
    );
    world.pass(12 * HOUR);
    assert_eq!(tenant.ask("25").await.state(), State::Authorized);
}

async fn splitting_among_cards_does_not_avoid_a_stricter_rule(world: &mut World) {
    let review = "review: [{ above: 10 USD }, { above: 50 USD, scope: agent, per: day, by: approver, exclude_sponsor: true }]";
    let tenant = world.tenant(&format!("{DAY_100}\n{review}")).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let (first, second) = (tenant.ask("30").await, tenant.ask("30").await);
    assert_eq!(tenant.owner.ok(approve(&first)).await.state(), State::Authorized);
    assert_eq!(tenant.owner.ok(approve(&second)).await.state(), State::Pending);
    assert_eq!(ana.ok(approve(&second)).await.state(), State::Authorized);
}

on_both_stores!(
    many_clicks_take_one_hold,
    a_decline_is_final_and_its_note_reaches_the_agent,
    by_default_the_sponsor_alone_decides,
    a_click_over_a_cap_is_refused_and_the_card_stays,
    a_changed_destination_is_reviewed_every_time,
    editing_a_payee_withdraws_its_cards_and_reviews_the_first_payment,
    a_preview_must_be_the_same_at_the_click_and_at_redeem,
    a_card_expires_after_an_hour_or_as_its_rule_says,
    a_quorum_counts_only_those_still_eligible_who_were_members_before_the_card,
    the_click_reads_the_persons_tools_and_approval_limit_again,
    the_click_goes_by_the_policy_in_force,
    a_rule_can_be_narrowed_to_agents_or_teams,
    splitting_a_spend_does_not_get_it_under_a_running_total,
    splitting_among_cards_does_not_avoid_a_stricter_rule,
);
