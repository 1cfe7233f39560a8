//! Top-ups.

use futures_util::future::join_all;
use outlay_api::{Reason, State, v1::Role};
use serde_json::json;

use crate::{executor::send, stripe::Stripe, tenant::*, world::World};

on_both_stores!(a_balance_grows_only_on_the_signed_paid_event_and_once);

async fn a_balance_grows_only_on_the_signed_paid_event_and_once(world: &mut World) {
    let (tenant, key) = (world.tenant(DAY_100).await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&key, world.operator_key()).unwrap();
    world.operator().ok(credit(&tenant, "first", "1", None)).await;
    let part = format!(
        "checkout: {{ operator_key: {{ file: {:?} }}, success_url: 'https://example.com/done?a=1&b=2' }}",
        key.path()
    );
    let stripe = Stripe::start(&world.url, &tenant, &part).await;
    let mut session = json!({
        "id": "cs_1", "url": "https://example.com/pay", "payment_status": "unpaid", "amount_total": 5000, "currency": "usd",
        "metadata": { "outlay_workspace": tenant.id },
    });
    stripe.api.answer("200 OK", &session.to_string());
    let ask = async |caller: &Caller, value: &str| {
        let (bearer, sum) =
            (format!("Bearer {}", caller.credential), json!({ "value": value, "currency": "USD" }));
        send("POST", &stripe.url("/top-ups"), &[("authorization", &bearer)], &sum.to_string())
            .await
            .unwrap()
    };
    for caller in [&tenant.agent, &tenant.member("m@example.com", Role::Member).await] {
        assert_eq!(ask(caller, "50").await.status, 403);
    }
    assert_eq!(ask(&tenant.owner, "50.001").await.status, 400);
    assert_eq!(ask(&tenant.owner, "50").await.json()["url"], "https://example.com/pay");
    let [sent] = &stripe.api.received()[..] else { panic!("not one call") };
    assert_eq!(sent.call, "POST /v1/checkout/sessions");
    for field in [
        "%5Bunit_amount%5D=5000&",
        "done%3Fa%3D1%26b%3D2&",
        &format!("metadata%5Boutlay_workspace%5D={}", tenant.id),
    ] {
        assert!(sent.body.contains(field), "{}", sent.body);
    }

    assert_eq!(stripe.event("checkout.session.completed", &session).await.status, 200);
    session["payment_status"] = "paid".into();
    stripe.counterfeit("checkout.session.completed", &session).await;
    assert_eq!(tenant.ask("1.01").await.reason(), Reason::InsufficientBalance);

    let kinds = ["checkout.session.async_payment_succeeded", "checkout.session.completed"];
    let answers =
        join_all(kinds.repeat(3).into_iter().map(|kind| stripe.event(kind, &session))).await;
    assert!(answers.iter().all(|answer| answer.status == 200), "{answers:?}");
    assert_eq!(tenant.ask("51.01").await.reason(), Reason::InsufficientBalance);
    assert_eq!(tenant.ask("51").await.state(), State::Authorized);
}
