//! What a model is told: the facts, and what to do next.

use outlay_api::{
    Reason, Refusal, Result, State,
    json::{self, Form},
    v1::{Card, Spend},
    word,
};
use prost::Message;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

/// The rest of a spend is what the model sent, or is for people.
const SPEND_FIELDS: [&str; 14] = [
    "id",
    "state",
    "reason",
    "message",
    "amount",
    "payee",
    "destination",
    "selfPaid",
    "settledAmount",
    "cap",
    "expireTime",
    "note",
    "replayed",
    "dryRun",
];

pub struct Answer {
    pub result: CallToolResult,
    /// The card that this call raised, to send a person to.
    pub new_card: Option<Card>,
}

pub fn new(text: String, data: Value, is_error: bool) -> Answer {
    let content = vec![ContentBlock::text(text)];
    let mut result =
        if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = Some(data);
    Answer { result, new_card: None }
}

pub fn to_json(name: &str, message: &impl Message) -> Result<Value> {
    serde_json::from_str(&Form::of(name)?.to_string(&message.encode_to_vec())?)
        .map_err(Refusal::internal)
}

/// `resume` is how to go on once a pending spend is approved.
pub fn spend(spend: Spend, resume: &str) -> Result<Answer> {
    let whole = to_json("Spend", &spend)?;
    let mut data: Value = SPEND_FIELDS
        .into_iter()
        .filter_map(|field| Some((field, whole.get(field)?.clone())))
        .collect();
    let url = spend.card.as_ref().map(|card| card.url.as_str()).unwrap_or_default();
    let next = match spend.state() {
        _ if spend.dry_run => "Nothing may be paid on a dry run.".into(),
        State::Pending => format!("Give the user this link, where a person decides: {url} Do not pay, and do not ask again with another key. {resume}"),
        State::Authorized if spend.self_paid => "Pay exactly this amount to this destination, once.".into(),
        State::Authorized => "Outlay's executor pays it. Do not pay it yourself.".into(),
        State::Redeemed | State::Settled => "Do not pay it, or ask for it, again.".into(),
        State::Failed => "Tell the user before you try again.".into(),
        _ => "Do not pay. Tell the user why; do not split it, reword it or use another key to get round this.".into(),
    };
    let note = if spend.note.is_empty() {
        String::new()
    } else {
        format!(" The note on it says: {:?}.", spend.note)
    };
    let sum = spend.amount.clone().unwrap_or_default();
    let text = format!(
        "{} ({}): {sum} to {:?} at {:?}, id {}. {}{note}\nNext: {next}",
        spend.state().as_str_name(),
        word(spend.reason().as_str_name()),
        spend.payee,
        spend.destination,
        spend.id,
        spend.message
    );
    data["next"] = next.into();
    if !url.is_empty() {
        data["approvalUrl"] = url.into();
    }
    Ok(Answer { new_card: spend.card.filter(|_| !spend.replayed), ..new(text, data, false) })
}

pub fn refused(refusal: &Refusal) -> Answer {
    let next = match refusal.reason() {
        _ if refusal.is_retryable() => {
            "Do not pay. Call again shortly with exactly the same arguments."
        }
        Reason::InvalidInput => "Correct that argument, and call again.",
        Reason::IdempotencyConflict => {
            "If this is really another purchase, use a new key. If not, check the first spend."
        }
        _ => "Do not pay. Tell the user.",
    };
    new(
        format!("{refusal}\nNext: {next}"),
        json!({ "error": json::write_refusal(refusal), "next": next }),
        true,
    )
}
