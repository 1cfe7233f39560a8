//! Cards under an agent's caps.

use futures_util::future::join_all;
use outlay_api::{
    Reason, State,
    time::{MINUTE, SECOND},
    v1::*,
};
use serde_json::{Value, json};

use crate::{stripe::Stripe, tenant::*, world::World};

on_both_stores!(
    a_card_obeys_the_caps_and_forged_stale_or_replayed_events_change_nothing,
    an_approved_charge_passes_once_and_only_as_it_was_shown,
    increments_captures_and_refunds_add_up_in_any_order,
    a_hold_is_released_by_a_reversal_or_a_decline_and_a_later_capture_still_counts,
    a_forced_capture_counts_and_blocks_and_its_refund_finds_it,
    a_capture_counts_when_it_is_late_or_early_or_not_yet_listed,
    a_refund_goes_to_the_latest_earlier_payment_and_last_to_one_settled_since,
    a_charge_is_declined_in_time_when_outlay_is_down,
    an_executor_asks_only_through_its_tools_for_an_agent_that_may_ask,
);

const REQUEST: &str = "issuing_authorization.request";

struct Card {
    tenant: Tenant,
    stripe: Stripe,
}

fn merchant() -> Value {
    json!({ "network_id": ACCOUNT, "name": "PRNT SHP 22", "category_code": "7338" })
}

/// A first request, for so many cents.
fn authorization(id: &str, cents: i64) -> Value {
    json!({
        "id": id, "card": { "id": "ic_1" }, "merchant_data": merchant(), "status": "pending", "approved": false,
        "pending_request": { "amount": cents, "currency": "usd" }, "request_history": [], "transactions": [],
    })
}

fn transaction(id: &str, cents: i64, authorization: Option<&str>) -> Value {
    json!({ "id": id, "amount": cents, "currency": "usd", "created": 1, "card": "ic_1", "merchant_data": merchant(), "authorization": authorization })
}

impl Card {
    async fn issue(world: &World, policy: &str) -> Self {
        let tenant = world.tenant(policy).await;
        let part = format!(
            "issuing: {{ tool: pay, cards: {{ ic_1: Wren }}, merchants: {{ {ACCOUNT}: {SHOP} }} }}"
        );
        Self { stripe: Stripe::start(&world.url, &tenant, &part).await, tenant }
    }

    async fn swipe(&self, authorization: &Value) -> bool {
        let answer = self.stripe.event(REQUEST, authorization).await;
        assert!(answer.status == 200 && !answer.header("stripe-version").is_empty(), "{answer:?}");
        answer.json()["approved"].as_bool().unwrap()
    }

    /// Makes this what Stripe now has, and sends its events twice over: out of date, and the last first.
    async fn becomes(
        &self,
        id: &str,
        status: &str,
        history: &[bool],
        cents: &[i64],
    ) -> [String; 3] {
        let transactions: Vec<_> = cents
            .iter()
            .enumerate()
            .map(|(index, &cents)| transaction(&format!("ipi_{id}{index}"), cents, Some(id)))
            .collect();
        let mut now = authorization(id, 0);
        (now["status"], now["approved"], now["transactions"]) =
            (status.into(), history[0].into(), transactions.clone().into());
        (now["request_history"], now["pending_request"]) =
            (history.iter().map(|approved| json!({ "approved": approved })).collect(), Value::Null);
        self.stripe.api.answer("200 OK", &now.to_string());
        let mut events: Vec<_> = transactions
            .into_iter()
            .rev()
            .map(|object| ("issuing_transaction.created", object))
            .collect();
        events.extend(
            ["issuing_authorization.updated", "issuing_authorization.created"]
                .map(|kind| (kind, authorization(id, 1))),
        );
        join_all(events.iter().map(|(kind, object)| self.stripe.event(kind, object))).await;
        let entries = self.tenant.ledger().await.len();
        for (kind, object) in &events {
            assert_eq!(self.stripe.event(kind, object).await.body, "{}");
        }
        assert_eq!(self.tenant.ledger().await.len(), entries, "a repeat changed something");
        assert_eq!(
            self.stripe.api.received().pop().unwrap().call,
            format!("GET /v1/issuing/authorizations/{id}")
        );
        self.tenant.usage().await
    }

    /// The oldest first.
    async fn spends(&self) -> Vec<Spend> {
        let mut spends = self.tenant.owner.ok(ListSpendsRequest::default()).await.spends;
        spends.reverse();
        spends
    }
}

async fn a_card_obeys_the_caps_and_forged_stale_or_replayed_events_change_nothing(
    world: &mut World,
) {
    let card = Card::issue(world, DAY_100).await;
    let before = card.tenant.ledger().await;
    card.stripe.counterfeit(REQUEST, &authorization("a", 6000)).await;
    card.stripe.counterfeit("issuing_transaction.created", &transaction("ipi_1", -500, None)).await;
    let mut unknown_card = authorization("u", 1);
    unknown_card["card"]["id"] = "ic_2".into();
    assert!(!card.swipe(&unknown_card).await && !card.swipe(&json!({})).await);
    assert!(!card.swipe(&authorization("n", -500)).await);
    assert_eq!(card.tenant.ledger().await, before);

    for _ in 0..3 {
        assert!(card.swipe(&authorization("a", 6000)).await);
        assert!(!card.swipe(&authorization("b", 4001)).await);
    }
    assert_eq!(card.tenant.steps().await, [State::Authorized, State::Redeemed, State::Denied]);
    assert_eq!(card.tenant.ledger().await[before.len()].actor, "executor bank");

    let mut namesake = authorization("c", 1);
    namesake["merchant_data"] = json!({ "network_id": "999", "name": SHOP });
    assert!(!card.swipe(&namesake).await);
    assert_eq!(outcome(&card.spends().await[2]), (State::Pending, Reason::ChangedDestination));
}

async fn an_approved_charge_passes_once_and_only_as_it_was_shown(world: &mut World) {
    let card = Card::issue(world, REVIEW_ABOVE_10).await;
    assert!(!card.swipe(&authorization("a", 3000)).await);
    let approved = card.tenant.owner.ok(approve(&card.spends().await[0])).await;
    assert_eq!(card.becomes("a", "closed", &[false], &[]).await, ["0.00", "30.00", "70.00"]);
    let mut other_shop = authorization("c", 3000);
    other_shop["merchant_data"]["name"] = "OTHER".into();
    for unlike in [authorization("a", 3000), authorization("b", 3001), other_shop] {
        assert!(!card.swipe(&unlike).await, "{unlike}");
    }
    let retries = ["d", "e", "f"].map(|id| authorization(id, 3000));
    let passed = join_all(retries.iter().map(|retry| card.swipe(retry))).await;
    assert_eq!(count(passed.clone(), true), 1);
    let winner = retries[passed.iter().position(|&passed| passed).unwrap()]["id"].as_str().unwrap();
    assert_eq!(card.becomes(winner, "closed", &[true], &[-3000]).await, ["30.00", "0.00", "70.00"]);
    assert_eq!(outcome(&card.tenant.get(&approved).await), (State::Settled, Reason::Paid));
}

async fn increments_captures_and_refunds_add_up_in_any_order(world: &mut World) {
    let card = Card::issue(world, &format!("{DAY_100}\nrefunds_restore_room: true")).await;
    let increment = |cents, history: Value| {
        let mut increment = authorization("a", cents);
        increment["request_history"] = history;
        increment
    };
    assert!(card.swipe(&authorization("a", 5000)).await);
    assert!(!card.swipe(&increment(6000, json!([{ "approved": true }]))).await);
    assert!(
        card.swipe(&increment(2000, json!([{ "approved": true }, { "approved": false }]))).await
    );
    let history = [true, false, true];
    assert_eq!(card.becomes("a", "closed", &history, &[]).await, ["0.00", "70.00", "30.00"]);
    assert_eq!(card.becomes("a", "pending", &history, &[-4000]).await, ["0.00", "70.00", "30.00"]);
    assert_eq!(
        card.becomes("a", "closed", &history, &[-4000, -2500]).await,
        ["65.00", "0.00", "35.00"]
    );
    assert_eq!(card.becomes("a", "closed", &history, &[-4000, -2500, 5500]).await[2], "90.00");
    assert_eq!(
        card.becomes("a", "closed", &history, &[-4000, -2500, 5500, -300]).await[2],
        "87.00"
    );
    assert_eq!(card.spends().await.pop().unwrap().reason(), Reason::UnrequestedCharge);
}

async fn a_hold_is_released_by_a_reversal_or_a_decline_and_a_later_capture_still_counts(
    world: &mut World,
) {
    let card = Card::issue(world, DAY_100).await;
    for (id, status, approved) in
        [("a", "reversed", true), ("b", "closed", false), ("c", "expired", true)]
    {
        assert!(card.swipe(&authorization(id, 9000)).await);
        assert_eq!(card.becomes(id, status, &[approved], &[]).await, ["0.00", "0.00", "100.00"]);
        assert!(!card.swipe(&authorization(id, 9000)).await, "a replay cannot use a released hold");
    }
    assert_eq!(card.becomes("c", "expired", &[true], &[-8000]).await, ["80.00", "0.00", "20.00"]);
    assert!(card.swipe(&authorization("d", 1000)).await);
    assert_eq!(card.becomes("d", "closed", &[true], &[-2500]).await[0], "105.00");
    let reasons: Vec<_> = card.spends().await.iter().map(Spend::reason).collect();
    assert_eq!(reasons[2..], [Reason::LateSettlement, Reason::Overage]);
}

async fn a_forced_capture_counts_and_blocks_and_its_refund_finds_it(world: &mut World) {
    let card = Card::issue(world, DAY_100).await;
    let (forced, refund) = (transaction("ipi_1", -700, None), transaction("ipi_2", 200, None));
    assert_ne!(
        card.stripe.event("issuing_transaction.created", &refund).await.status,
        200,
        "so that it is sent again"
    );
    for transaction in [&forced, &refund, &forced, &refund] {
        assert_eq!(card.stripe.event("issuing_transaction.updated", transaction).await.status, 200);
    }
    let [charge] = &card.spends().await[..] else { panic!("not one spend") };
    assert_eq!(
        [&charge.settled_amount, &charge.refunded_amount].map(|sum| sum.clone().unwrap().value),
        ["7.00", "2.00"]
    );
    assert!(!card.swipe(&authorization("a", 1)).await, "its agent is blocked");
    // As when Stripe's own setting approves a request that timed out.
    assert_eq!(card.becomes("b", "closed", &[true], &[-1000]).await[0], "17.00");
}

async fn a_capture_counts_when_it_is_late_or_early_or_not_yet_listed(world: &mut World) {
    let card = Card::issue(world, &format!("{DAY_100}\nrefunds_restore_room: true")).await;
    let mut increment = authorization("a", 500);
    increment["request_history"] = json!([{ "approved": true }]);
    assert!(card.swipe(&authorization("a", 1000)).await && card.swipe(&increment).await);
    assert_eq!(card.becomes("a", "reversed", &[true, true], &[]).await[2], "100.00");
    let unlisted = card
        .stripe
        .event("issuing_transaction.created", &transaction("ipi_a0", -1200, Some("a")))
        .await;
    assert_eq!(unlisted.status, 503, "so that it is sent again");
    assert_eq!(card.becomes("a", "reversed", &[true, true], &[-1200]).await[0], "12.00");
    assert_eq!(count(card.spends().await.iter().map(Spend::reason), Reason::LateSettlement), 2);

    assert!(card.swipe(&authorization("b", 1000)).await);
    assert_eq!(card.becomes("b", "pending", &[true], &[-8000]).await, ["92.00", "0.00", "8.00"]);
    // One refund for both purchases.
    assert_eq!(card.becomes("b", "closed", &[true], &[-8000, 9100]).await[2], "99.00");
}

async fn a_refund_goes_to_the_latest_earlier_payment_and_last_to_one_settled_since(
    world: &mut World,
) {
    let card = Card::issue(world, DAY_100).await;
    for id in ["a", "b", "c", "d"] {
        assert!(card.swipe(&authorization(id, 1000)).await);
    }
    for id in ["a", "b", "d", "c"] {
        card.becomes(id, "closed", &[true], &[-1000]).await;
        world.pass(if id == "b" { 4 * MINUTE } else { SECOND });
    }
    let settled = card.spends().await;
    let mut refund = transaction("ipi_r", 500, None);
    refund["created"] = (settled[2].settle_time.unwrap().seconds + 2 * 60).into();
    for (id, cents, refunded) in
        [("ipi_r", 1500, ["5.00", "10.00", "", ""]), ("ipi_s", 700, ["10.00", "10.00", "2.00", ""])]
    {
        (refund["id"], refund["amount"]) = (id.into(), cents.into());
        assert_eq!(card.stripe.event("issuing_transaction.created", &refund).await.status, 200);
        let now = join_all(settled.iter().map(|spend| card.tenant.get(spend))).await;
        let sums = now.into_iter().map(|spend| spend.refunded_amount.unwrap_or_default().value);
        assert_eq!(sums.collect::<Vec<_>>(), refunded);
    }
}

async fn a_charge_is_declined_in_time_when_outlay_is_down(world: &mut World) {
    let card = Card::issue(world, DAY_100).await;
    world.stop().await;
    assert!(!card.swipe(&authorization("a", 100)).await);
    world.restart().await;
    let failed = async || {
        card.tenant
            .owner
            .retrying(ListSpendsRequest::default())
            .await
            .unwrap()
            .spends
            .pop()
            .filter(|spend| spend.state() == State::Failed)
    };
    assert!(crate::world::eventually(failed).await.note.contains("too late"));
}

async fn an_executor_asks_only_through_its_tools_for_an_agent_that_may_ask(world: &mut World) {
    let (tenant, other) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
    let (ask, asked) = (
        |agent: &str, charge| RequestChargeRequest { agent: agent.into(), charge: Some(charge) },
        spend("1"),
    );
    assert_eq!(tenant.executor.refused(ask("wren", self_paid("1"))).await, Reason::NotAllowed);
    assert_eq!(tenant.executor.refused(ask("no-one", spend("1"))).await, Reason::NotFound);
    assert_eq!(tenant.agent.refused(ask("wren", spend("1"))).await, Reason::NotAllowed);
    let (own, charge) =
        (tenant.agent.ok(asked.clone()).await, tenant.executor.ok(ask("wren", asked)).await);
    assert_ne!(own.id, charge.id);

    let redemption = redeem(&charge);
    let find = GetSpendByAttemptRequest { attempt_id: redemption.attempt_id.clone() };
    tenant.executor.ok(redemption).await;
    assert_eq!(tenant.executor.ok(find.clone()).await.id, charge.id);
    assert_eq!(other.executor.refused(find).await, Reason::NotFound);
    let stranger = tenant
        .owner
        .ok(CreateExecutorRequest { name: "post".into(), tools: vec!["own".into()] })
        .await;
    for (executor, payable) in [
        (&tenant.executor, vec![own.id]),
        (&other.executor, vec![]),
        (&tenant.owner.with(&stranger.key), vec![]),
    ] {
        let listed = executor.ok(ListPayableSpendsRequest::default()).await.spends;
        assert_eq!(listed.into_iter().map(|spend| spend.id).collect::<Vec<_>>(), payable);
    }
}
