//! The notifier, against endpoints on loopback.

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use outlay_api::{
    Reason,
    time::{DAY, HOUR, MINUTE},
    v1::{delivery::Status, webhook::Format, *},
};
use serde_json::Value;

use crate::{
    stand_in::{Received, StandIn},
    tenant::*,
    world::*,
};

async fn hook(tenant: &Tenant, format: Format, events: &[&str]) -> (StandIn, String, String) {
    let endpoint = StandIn::start().await;
    endpoint.answer("204 No Content", "");
    let request = CreateWebhookRequest {
        url: format!("{}/T0/private", endpoint.url),
        format: format.into(),
        events: events.iter().map(|&event| event.into()).collect(),
    };
    let created = tenant.owner.ok(request).await;
    (endpoint, created.webhook.unwrap().id, created.secret)
}

async fn received(endpoint: &StandIn, count: usize) -> Vec<Received> {
    eventually(async || Some(endpoint.received()).filter(|received| received.len() >= count)).await
}

/// The newest delivery, once it has had so many attempts.
async fn logged(tenant: &Tenant, webhook_id: &str, attempts: i32) -> Delivery {
    let request = ListDeliveriesRequest { webhook_id: webhook_id.into(), ..Default::default() };
    eventually(async || {
        tenant
            .owner
            .ok(request.clone())
            .await
            .deliveries
            .first()
            .filter(|delivery| delivery.attempts == attempts)
            .cloned()
    })
    .await
}

fn json(message: &Received) -> Value {
    serde_json::from_str(&message.body).unwrap()
}

fn is_signed(message: &Received, secret: &str) -> bool {
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(&STANDARD.decode(&secret[6..]).unwrap()).unwrap();
    let mac = mac.chain_update(format!(
        "{}.{}.{}",
        message.headers["webhook-id"], message.headers["webhook-timestamp"], message.body
    ));
    let expected = format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
    message.headers["webhook-signature"].split(' ').any(|signature| signature == expected)
}

async fn cards_outcomes_alerts_and_checkpoints_go_out_signed(world: &mut World) {
    world.allow_loopback_egress().await;
    let tenant = world.tenant("caps: [{ scope: agent, per: day, limit: 100 USD, alert_at: [50%] }]\nreview: [{ above: 10 USD }]").await;
    tenant.ask("1").await;
    let (endpoint, _, secret) = hook(&tenant, Format::Standard, &[]).await;
    received(&endpoint, 1).await;
    let card = tenant.agent.ok(RequestSpendRequest { memo: "for Zoë".into(), ..spend("60") }).await;
    tenant.owner.ok(approve(&card)).await;
    tenant.executor.ok(redeem(&card)).await;
    tenant.executor.ok(settle(&card, "")).await;
    tenant.executor.ok(refund(&card, "1", "r")).await;
    tenant.ask("50").await;
    received(&endpoint, 8).await;
    world.pass(5 * MINUTE);

    let mut messages = received(&endpoint, 9).await;
    messages.sort_by_key(|message| message.headers["webhook-id"].clone());
    let events: Vec<_> = messages
        .iter()
        .map(|message| json(message)["type"].as_str().unwrap().replace("spend.", ""))
        .collect();
    assert_eq!(
        events,
        [
            "ledger.checkpoint",
            "pending",
            "approved",
            "cap.alert",
            "redeemed",
            "settled",
            "refunded",
            "denied",
            "ledger.checkpoint"
        ]
    );
    assert!(
        messages.iter().all(|message| is_signed(message, &secret) && !message.body.contains("Zoë"))
    );
    assert_eq!(json(&messages[1])["data"]["cardUrl"], card.card.unwrap().url);
    let export = tenant.export(Default::default()).await;
    let checkpoint = json(&messages[8])["data"]["checkpoint"].as_str().unwrap().to_owned();
    assert_eq!(checkpoint, tenant.checkpoint().await.note);
    assert!(
        !format!("{export} {:?}", tenant.owner.ok(ListWebhooksRequest::default()).await)
            .contains("private")
    );
}

async fn a_failing_endpoint_is_retried_for_three_days_and_holds_up_no_other(world: &mut World) {
    world.allow_loopback_egress().await;
    let tenant = world.tenant(DAY_100).await;
    let (failing, id, _) = hook(&tenant, Format::Standard, &["spend.denied"]).await;
    failing.answer("302 Found\r\nlocation: /elsewhere", "internal words");
    let (silent, ..) = hook(&tenant, Format::Standard, &["spend.denied"]).await;
    silent.hang();
    let start = world.clock.now();
    tenant.ask("101").await;
    let mut delivery = logged(&tenant, &id, 1).await;
    assert_eq!((delivery.status(), &*delivery.last_outcome), (Status::Waiting, "302 Found"));

    world.restart().await;
    let tenant = tenant.through(&world.url);
    while let Some(next) = delivery.next_attempt_time {
        world.clock.set(outlay_api::time::micros(next));
        delivery = logged(&tenant, &id, delivery.attempts + 1).await;
    }
    assert_eq!(
        (delivery.status(), delivery.attempts, (world.clock.now() - start) / DAY),
        (Status::Failed, 10, 3)
    );
    failing.answer("200 OK", "");
    tenant.owner.ok(RetryDeliveryRequest { webhook_id: id.clone(), id: delivery.id.clone() }).await;
    assert_eq!(logged(&tenant, &id, 1).await.status(), Status::Delivered);
    assert_eq!(
        count(
            failing
                .received()
                .into_iter()
                .map(|message| (message.call, message.headers["webhook-id"].clone())),
            ("POST /hook/T0/private".into(), delivery.id)
        ),
        11
    );
}

async fn a_gone_endpoint_is_stopped_and_a_rotated_secret_overlaps(world: &mut World) {
    world.allow_loopback_egress().await;
    let tenant = world.tenant(DAY_100).await;
    let (endpoint, id, old) = hook(&tenant, Format::Standard, &["spend.denied"]).await;
    let new = tenant
        .owner
        .ok(RotateWebhookSecretRequest { id: id.clone(), immediately: false })
        .await
        .secret;
    for (count, old_signs) in [(1, true), (2, false)] {
        tenant.owner.ok(TestWebhookRequest { id: id.clone() }).await;
        let message = received(&endpoint, count).await.pop().unwrap();
        assert_eq!((is_signed(&message, &new), is_signed(&message, &old)), (true, old_signs));
        logged(&tenant, &id, 1).await;
        world.pass(24 * HOUR);
    }
    endpoint.answer("410 Gone", "");
    tenant.ask("101").await;
    eventually(async || {
        tenant.owner.ok(ListWebhooksRequest::default()).await.webhooks[0].stopped.then_some(())
    })
    .await;
    tenant.ask("102").await;
    endpoint.answer("200 OK", "");
    tenant.owner.ok(UpdateWebhookRequest { id, ..Default::default() }).await;
    tenant.ask("103").await;
    assert_eq!(
        json(&received(&endpoint, 4).await[3])["data"]["spend"]["amount"]["value"],
        "103.00"
    );
}

async fn a_ping_has_the_link_and_an_agent_cannot_mention_anyone(world: &mut World) {
    world.allow_loopback_egress().await;
    let tenant = world.tenant(&format!("unknown_payee: review\n{DAY_100}")).await;
    let ((slack, _, secret), (ntfy, ..)) =
        (hook(&tenant, Format::Slack, &[]).await, hook(&tenant, Format::Ntfy, &[]).await);
    tenant.ask("1").await;
    let card = tenant
        .agent
        .ok(RequestSpendRequest { payee: "<!channel>".into(), ..spend_at("acct_x", "5") })
        .await
        .card
        .unwrap();
    let text = "Agent wren asks to pay 5.00 USD to \"<!channel>\" (unknown payee).";
    let message = json(&received(&slack, 1).await[0]);
    assert_eq!(
        message["blocks"][0]["text"],
        serde_json::json!({ "type": "plain_text", "text": text, "emoji": false })
    );
    assert_eq!(message["blocks"][1]["text"]["text"], format!("<{}|Open the card>", card.url));
    let message = received(&ntfy, 1).await.remove(0);
    assert_eq!((&*message.body, &message.headers["click"], &*secret), (text, &card.url, ""));
}

async fn loopback_is_out_of_reach_unless_the_operator_allows_it(world: &mut World) {
    let (tenant, endpoint) = (world.tenant(DAY_100).await, StandIn::start().await);
    let create = |url: String| CreateWebhookRequest {
        url,
        events: vec!["spend.denied".into()],
        ..Default::default()
    };
    assert_eq!(
        tenant.owner.refused(create(endpoint.url.replace("http", "https"))).await,
        Reason::InvalidInput
    );
    let id = tenant
        .owner
        .ok(create(endpoint.url.replace("http://127.0.0.1", "https://localhost")))
        .await
        .webhook
        .unwrap()
        .id;
    tenant.ask("101").await;
    assert!(logged(&tenant, &id, 1).await.last_outcome.contains("public address"));
    assert!(endpoint.received().is_empty());
}

on_both_stores!(
    cards_outcomes_alerts_and_checkpoints_go_out_signed,
    a_failing_endpoint_is_retried_for_three_days_and_holds_up_no_other,
    a_gone_endpoint_is_stopped_and_a_rotated_secret_overlaps,
    a_ping_has_the_link_and_an_agent_cannot_mention_anyone,
    loopback_is_out_of_reach_unless_the_operator_allows_it,
);
