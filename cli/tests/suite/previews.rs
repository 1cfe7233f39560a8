//! Resolvers: Outlay asks a tool's own endpoint what the arguments resolve to.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use outlay_api::{Reason, State, v1::*};
use serde_json::{Value, json};

use crate::{tenant::*, world::*};

use crate::stand_in::StandIn;

const TWO: &str = r#"{"to":["a","b"]}"#;
const THREE: &str = r#"{"to":["a","b","c"]}"#;

fn resolver(url: &str) -> SetResolverRequest {
    SetResolverRequest { tool: "pay".into(), url: url.into() }
}

/// A workspace whose tool `pay` has a resolver, and the resolver's secret.
async fn with_resolver(world: &mut World) -> (Tenant, StandIn, String) {
    world.policy.egress.allow_egress = vec!["127.0.0.1/32".parse().unwrap()];
    world.restart().await;
    let (tenant, endpoint) = (world.tenant(REVIEW_ABOVE_10).await, StandIn::start().await);
    endpoint.answer("200 OK", TWO);
    let secret = tenant.owner.ok(resolver(&endpoint.url)).await.secret;
    (tenant, endpoint, secret)
}

async fn the_resolver_has_the_only_word_at_the_click_and_at_redeem(world: &mut World) {
    let (tenant, endpoint, _) = with_resolver(world).await;
    let request = spend("30");
    let card = tenant.agent.ok(request.clone()).await;
    assert_eq!(card.preview, TWO, "leaving the preview out is no way round it");
    let lie = RequestSpendRequest { preview: "[]".into(), ..spend("1") };
    assert_eq!(tenant.agent.refused(lie).await, Reason::PreviewChanged, "nor is passing another");

    endpoint.answer("200 OK", THREE);
    assert_eq!(tenant.agent.ok(request).await.preview, TWO, "a retry is no conflict");
    let refusal =
        tenant.owner.refusal(ApproveSpendRequest { preview: TWO.into(), ..approve(&card) }).await;
    assert!(
        refusal.reason() == Reason::PreviewChanged
            && refusal.message.contains("changed since it was asked")
    );
    endpoint.answer("200 OK", r#"{ "to": ["a", "b"] }"#);
    tenant.owner.ok(approve(&card)).await;

    endpoint.answer("200 OK", THREE);
    assert_eq!(
        tenant.executor.refused(RedeemSpendRequest { preview: TWO.into(), ..redeem(&card) }).await,
        Reason::PreviewChanged
    );
    endpoint.answer("200 OK", TWO);
    assert_eq!(tenant.executor.ok(redeem(&card)).await.preview, TWO);
}

async fn a_resolver_that_fails_lets_nothing_through(world: &mut World) {
    let (tenant, endpoint, _) = with_resolver(world).await;
    let (card, elsewhere) = (tenant.ask("30").await, StandIn::start().await);
    elsewhere.answer("200 OK", TWO);
    let (redirect, huge) = (
        format!("307 Temporary Redirect\r\nlocation: {}", elsewhere.url),
        format!("{TWO}{}", " ".repeat(300_000)),
    );
    for (status, body) in [
        ("500 Oops", TWO),
        ("200 OK", ""),
        ("200 OK", "<html>"),
        (&redirect, TWO),
        ("200 OK", &huge),
    ] {
        endpoint.answer(status, body);
        let refusal = tenant.owner.refusal(approve(&card)).await;
        assert!(
            refusal.reason() == Reason::PreviewChanged
                && refusal.message.contains("changed since it was asked"),
            "{refusal}"
        );
        assert_eq!(tenant.agent.refused(spend("1")).await, Reason::PreviewUnavailable);
    }
    endpoint.hang();
    assert_eq!(tenant.owner.refused(approve(&card)).await, Reason::PreviewChanged);
    assert!(elsewhere.received().is_empty());
    assert_eq!(tenant.steps().await, [State::Pending]);

    tenant.owner.ok(RemoveResolverRequest { tool: "pay".into() }).await;
    tenant.owner.ok(ApproveSpendRequest { preview: TWO.into(), ..approve(&card) }).await;
}

async fn a_resolver_gets_the_signed_action_and_only_when_it_matters(world: &mut World) {
    let (tenant, endpoint, secret) = with_resolver(world).await;
    let card = tenant
        .agent
        .ok(RequestSpendRequest { arguments: r#"{"audience":7}"#.into(), ..spend("30") })
        .await;
    tenant.agent.ok(RequestSpendRequest { payee: "Stranger".into(), ..spend("1") }).await;
    tenant.member("ana@example.com", Role::Approver).await.refused(approve(&card)).await;
    tenant.owner.ok(decline(&card)).await;

    let [call] = &endpoint.received()[..] else { panic!("it must be called once") };
    let body: Value = serde_json::from_str(&call.body).unwrap();
    assert_eq!(
        [&body["arguments"], &body["spendId"], &body["workspaceId"]],
        [&json!({ "audience": 7 }), &json!(card.id), &json!(tenant.id)]
    );
    let key =
        hmac::Key::new(hmac::HMAC_SHA256, &STANDARD.decode(&secret["whsec_".len()..]).unwrap());
    let signed = format!(
        "{}.{}.{}",
        call.headers["webhook-id"], call.headers["webhook-timestamp"], call.body
    );
    assert_eq!(
        call.headers["webhook-signature"],
        format!("v1,{}", STANDARD.encode(hmac::sign(&key, signed.as_bytes())))
    );
    assert!(!format!("{:?}", tenant.ledger().await).contains(&secret));
}

async fn a_resolver_cannot_be_internal_unless_the_operator_allows_it(world: &mut World) {
    let (tenant, endpoint, _) = with_resolver(world).await;
    let by_name = endpoint.url.replace("127.0.0.1", "localhost");
    tenant.owner.ok(resolver(&by_name)).await;
    tenant.ask("1").await;

    world.policy.egress.allow_egress = vec!["127.0.0.2/32".parse().unwrap()];
    world.restart().await;
    let tenant = tenant.through(&world.url);
    assert_eq!(tenant.owner.refused(resolver(&endpoint.url)).await, Reason::InvalidInput);
    for url in [by_name.clone(), by_name.replace("http:", "https:")] {
        tenant.owner.ok(resolver(&url)).await;
        let refusal = tenant.agent.refusal(spend("1")).await;
        assert!(refusal.message.contains("public address"), "{refusal}");
    }
    assert_eq!(endpoint.received().len(), 1);
}

on_both_stores!(
    the_resolver_has_the_only_word_at_the_click_and_at_redeem,
    a_resolver_that_fails_lets_nothing_through,
    a_resolver_gets_the_signed_action_and_only_when_it_matters,
    a_resolver_cannot_be_internal_unless_the_operator_allows_it,
);
