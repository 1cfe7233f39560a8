//! A stand-in for Stripe: its API, and its signed events.

use hmac::{Hmac, KeyInit, Mac};
use outlay_api::time::SECOND;
use outlay_runtime::Clock;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::{
    executor::{Answer, Executor, SECRET, send},
    stand_in::StandIn,
    tenant::Tenant,
};

pub struct Stripe {
    pub api: StandIn,
    /// Events go to each in turn, so nothing can rest on what one remembers.
    pub executors: [Executor; 2],
    sent: std::cell::Cell<usize>,
}

impl Stripe {
    /// `part` is a line of the file's `stripe` section.
    pub async fn start(gateway: &str, tenant: &Tenant, part: &str) -> Self {
        let api = StandIn::start().await;
        let config = format!(
            "stripe:\n  origin: {}\n  api_key: {{ env: SECRET }}\n  webhook_secrets: [{{ env: SECRET }}]\n  {part}",
            api.origin()
        );
        let start = || Executor::start(gateway, tenant, &config);
        Self { api, executors: tokio::join!(start(), start()).into(), sent: 0.into() }
    }

    pub async fn event(&self, kind: &str, object: &Value) -> Answer {
        self.post(&event(kind, object), SECRET, 0).await
    }

    /// Checks that the event is refused when it is forged or stale, and ignored from a connected account.
    pub async fn counterfeit(&self, kind: &str, object: &Value) {
        let mut event = event(kind, object);
        for (secret, age) in [("whsec_guessed", 0), (SECRET, 330), (SECRET, -330)] {
            assert_eq!(self.post(&event, secret, age).await.status, 400);
        }
        assert_eq!(
            send("POST", &self.url("/stripe"), &[], &event.to_string()).await.unwrap().status,
            400
        );
        event["account"] = "acct_1".into();
        assert_eq!(self.post(&event, SECRET, 0).await.body, "{}");
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.executors[self.sent.replace(self.sent.get() + 1) % 2].process.url)
    }

    async fn post(&self, event: &Value, secret: &str, age: i64) -> Answer {
        let (body, time) = (format!("{event:#}"), Clock::default().now() / SECOND - age);
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
            .unwrap()
            .chain_update(format!("{time}.{body}"));
        let signature = format!("t={time},v1={}", hex::encode(mac.finalize().into_bytes()));
        send("POST", &self.url("/stripe"), &[("stripe-signature", &signature)], &body)
            .await
            .unwrap()
    }
}

fn event(kind: &str, object: &Value) -> Value {
    json!({ "id": "evt_1", "object": "event", "type": kind, "data": { "object": object } })
}
