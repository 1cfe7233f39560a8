//! Checking and reading a webhook.

use http::HeaderMap;
use outlay_api::{Refusal, Result, json::Form, v1::Spend};
use serde_json::Value;

#[derive(Debug)]
pub struct Event {
    /// Such as `spend.pending`.
    pub kind: String,
    pub workspace_id: String,
    pub spend: Option<Spend>,
    pub card_url: Option<String>,
    pub checkpoint: Option<String>,
}

/// `body` is the request's bytes as they came. A message more than five minutes old is refused.
pub fn verify_webhook(secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Event> {
    let verified =
        standardwebhooks::Webhook::new(secret).and_then(|webhook| webhook.verify(body, headers));
    verified.map_err(|error| Refusal::invalid("webhook", error))?;
    let json: Value =
        serde_json::from_slice(body).map_err(|error| Refusal::invalid("body", error))?;
    let text = |value: &Value| value.as_str().map(String::from);
    let (data, form) = (&json["data"], Form::of("Spend")?);
    Ok(Event {
        kind: text(&json["type"]).unwrap_or_default(),
        workspace_id: text(&data["workspaceId"]).unwrap_or_default(),
        spend: data
            .get("spend")
            .map(|spend| form.read_known(spend.clone()))
            .transpose()
            .map_err(|problem| Refusal::invalid("spend", problem))?,
        card_url: text(&data["cardUrl"]),
        checkpoint: text(&data["checkpoint"]),
    })
}
