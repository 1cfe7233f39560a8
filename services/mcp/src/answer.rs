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

/// `resume` is how to go on once a pending spend is approved. `has_asked` is whether this call was the request.
pub fn spend(spend: Spend, resume: &str, has_asked: bool) -> Result<Answer> {
    let whole = to_json("Spend", &spend)?;
    let mut data: Value = SPEND_FIELDS
        .into_iter()
        .filter_map(|field| Some((field, whole.get(field)?.clone())))
        .collect();
    let url = spend.card.as_ref().map(|card| card.url.as_str()).unwrap_or_default();
    let is_first_answer = has_asked && !spend.replayed;
    let next = match spend.state() {
        _ if spend.dry_run => "Nothing may be paid on a dry run.".into(),
        State::Pending => format!("Give the user this link, where a person decides: {url} Do not pay, and do not ask again with another key. {resume}"),
        State::Authorized if spend.self_paid && is_first_answer => "Pay exactly this amount to this destination, once.".into(),
        State::Authorized if spend.self_paid => "If you have already paid it, stop: it is done. Only if you have not, pay this amount to this destination, once.".into(),
        State::Authorized if spend.arguments.contains(r#""awaited":true"#) => "Repeat the call_paid_tool call that asked for it, with the same key.".into(),
        State::Authorized => "Outlay's executor pays it. Do not pay it yourself.".into(),
        State::Redeemed | State::Settled => "Do not pay it, or ask for it, again. A paid call's response is not kept.".into(),
        State::Cancelled => "Do not pay it.".into(),
        State::Denied if spend.reason() == Reason::ToolNotGranted => "Do not pay. list_budgets names your tools; if you misnamed one, ask again with a new key.".into(),
        State::Failed => "Tell the user before you try again.".into(),
        _ => "Do not pay. Tell the user why. A really cheaper purchase may be asked for with a new key; do not split or reword this one to get round the rule.".into(),
    };
    let note = if spend.note.is_empty() {
        String::new()
    } else {
        format!(" The note on it says: {:?}.", spend.note)
    };
    let sum = spend.amount.clone().unwrap_or_default();
    let (would, id) = if spend.dry_run {
        ("Would be ", String::new())
    } else {
        ("", format!(", id {}", spend.id))
    };
    let text = format!(
        "{would}{} ({}): {sum} to {:?} at {:?}{id}. {}{note}\nNext: {next}",
        spend.state().as_str_name(),
        word(spend.reason().as_str_name()),
        spend.payee,
        spend.destination,
        spend.message
    );
    data["next"] = next.into();
    if !url.is_empty() {
        data["approvalUrl"] = url.into();
    }
    Ok(Answer {
        new_card: spend.card.filter(|_| is_first_answer).map(|card| *card),
        ..new(text, data, false)
    })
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
