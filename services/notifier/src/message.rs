//! What is sent. It is made from entries alone, so it has no memo, argument or address to erase.

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{ProveRequest, ReadEntriesRequest},
    json::Form,
    time,
    v1::{Delivery, Spend, Webhook, webhook::Format},
};
use outlay_keys::SigningSecret;
use outlay_rules::{entry, event};
use prost::Message as _;
use serde_json::{Value, json};

use crate::Parts;

pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

/// An event as people and programs are told it.
struct Told {
    text: String,
    link: Option<String>,
    data: Value,
}

/// A message for each delivery, or why it has none.
pub async fn compose(
    parts: &Parts,
    workspace: WorkspaceId,
    webhook: &Webhook,
    card_url: &str,
    deliveries: &[Delivery],
) -> Result<Vec<Result<Message>>> {
    let mut sequences: Vec<_> = deliveries
        .iter()
        .map(|delivery| delivery.sequence)
        .filter(|&sequence| sequence != 0)
        .collect();
    sequences.sort_unstable();
    sequences.dedup();
    let mut entries = Vec::new();
    while !sequences.is_empty() {
        let read = parts
            .ledger
            .call(
                workspace,
                &ReadEntriesRequest { sequences: sequences.clone(), ..Default::default() },
            )
            .await?;
        entries.extend(read.rows.iter().filter_map(|row| entry::decode(&row.entry).ok()));
        sequences.retain(|&sequence| sequence > read.reached);
    }
    let mut messages = Vec::new();
    for delivery in deliveries {
        let spend = entries
            .iter()
            .find(|entry| entry.sequence == delivery.sequence)
            .and_then(|entry| entry::step(entry)?.spend.as_deref());
        let told = tell(parts, workspace, card_url, delivery, spend).await;
        messages.push(told.map(|told| write(parts, workspace, webhook, delivery, told)));
    }
    Ok(messages)
}

async fn tell(
    parts: &Parts,
    workspace: WorkspaceId,
    card_url: &str,
    delivery: &Delivery,
    spend: Option<&Spend>,
) -> Result<Told> {
    let mut data = json!({ "workspaceId": workspace.to_string() });
    let (text, link) = match (delivery.event.as_str(), spend) {
        (event::TEST, _) => ("This is a test from Outlay.".into(), None),
        (event::CHECKPOINT, _) => {
            let checkpoint = parts
                .ledger
                .call(workspace, &ProveRequest::default())
                .await?
                .checkpoint
                .unwrap_or_default();
            data["checkpoint"] = checkpoint.note.as_str().into();
            (checkpoint.note, None)
        }
        (event, Some(spend)) => {
            let json = Form::of("Spend")?.to_string(&spend.encode_to_vec())?;
            data["sequence"] = delivery.sequence.to_string().into();
            data["spend"] = serde_json::from_str(&json).map_err(Refusal::internal)?;
            (
                event::sentence(event, spend),
                (event == event::PENDING).then(|| card_url.replace("{id}", &spend.id)),
            )
        }
        _ => {
            return Err(Refusal::internal(format!(
                "entry {} of {workspace} is not a step",
                delivery.sequence
            )));
        }
    };
    if let Some(link) = &link {
        data["cardUrl"] = link.as_str().into();
    }
    Ok(Told { text, link, data })
}

fn write(
    parts: &Parts,
    workspace: WorkspaceId,
    webhook: &Webhook,
    delivery: &Delivery,
    Told { text, link, data }: Told,
) -> Message {
    let json = vec![("content-type", "application/json".into())];
    match webhook.format() {
        Format::Standard | Format::Unspecified => {
            let body = json!({ "type": delivery.event, "timestamp": delivery.event_time.unwrap_or_default().to_string(), "data": data }).to_string();
            let now = parts.clock.now();
            let former = webhook
                .former_secret_end_time
                .filter(|&end| now < time::micros(end))
                .map(|_| &webhook.former_secret_id);
            let secrets: Vec<_> = [&webhook.secret_id]
                .into_iter()
                .chain(former)
                .flat_map(|id| parts.keys.signing_secrets(workspace, id))
                .collect();
            Message {
                headers: [json, SigningSecret::headers(&secrets, &delivery.id, now, &body).into()]
                    .concat(),
                body,
            }
        }
        // As plain text, an agent's words can neither mention anyone nor become a link.
        Format::Slack => {
            let mut blocks = vec![
                json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } }),
            ];
            blocks.extend(link.map(|link| json!({ "type": "section", "text": { "type": "mrkdwn", "text": format!("<{}|Open the card>", link.replace('&', "&amp;")) } })));
            Message { headers: json, body: json!({ "text": format!("Outlay: {}", delivery.event), "blocks": blocks, "unfurl_links": false }).to_string() }
        }
        Format::Ntfy => {
            let mut headers = vec![
                ("content-type", "text/plain; charset=utf-8".into()),
                ("title", format!("Outlay: {}", delivery.event)),
            ];
            headers.extend(link.map(|link| ("click", link)));
            Message { headers, body: text }
        }
    }
}
