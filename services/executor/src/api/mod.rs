//! The HTTP rail, for paid APIs, and the door at which an agent calls one.

mod pay;
mod tool;

use http::StatusCode;
use outlay_api::{
    Reason, Refusal, Result, Rpc, State, json,
    v1::{GetSpendRequest, RequestSpendRequest, Spend},
};
use outlay_rules::text::quoted;
use prost::Message;
use serde::{Deserialize, Serialize};
pub use tool::{Tool, ToolFile};

use crate::{
    Executor, rail,
    web::{self, Incoming, Reply},
};

pub const PREFIX: &str = "/tools/";

/// A spend's arguments: all of a call that the agent chooses.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Call {
    method: String,
    /// With its query.
    path: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    content_type: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    body: String,
    /// The agent wants the response, so the call is made only while it waits.
    #[serde(default)]
    awaited: bool,
}

pub fn is_awaited(spend: &Spend) -> bool {
    serde_json::from_str(&spend.arguments).is_ok_and(|call: Call| call.awaited)
}

/// Asks with the agent's own key, at the configured price, and pays if that is authorized.
pub async fn call(executor: &Executor, request: &Incoming) -> Result<Reply> {
    let agent = web::as_caller(&executor.payer.client, request)?;
    let target = request
        .uri()
        .path_and_query()
        .and_then(|target| target.as_str().strip_prefix(PREFIX))
        .unwrap_or_default();
    let (name, path) = target.split_once('/').unwrap_or((target, ""));
    let unknown =
        || Refusal::new(Reason::NotFound, format!("This executor has no tool {}.", quoted(name)));
    let tool = executor.tool(name).ok_or_else(unknown)?;
    let call = Call {
        method: request.method().to_string(),
        path: format!("/{path}"),
        content_type: web::header(request, "content-type")?.into(),
        body: str::from_utf8(request.body())
            .map_err(|_| Refusal::invalid("body", "it is not UTF-8"))?
            .into(),
        awaited: true,
    };
    tool.admit(&call)?;
    let key = web::header(request, "idempotency-key")?;
    if key.is_empty() {
        return Err(Refusal::invalid(
            "idempotency-key",
            "this header is missing; send a new one for each call, and the same one to retry",
        ));
    }
    let asked = RequestSpendRequest {
        idempotency_key: key.into(),
        tool: tool.name.clone(),
        amount: Some(tool.price.clone()),
        payee: tool.payee.clone(),
        destination: tool.origin.clone(),
        arguments: serde_json::to_string(&call).map_err(Refusal::internal)?,
        memo: web::header(request, "outlay-memo")?.into(),
        ..Default::default()
    };
    let spend = agent.call(asked).await?;
    let (spend, status) = match spend.state() {
        State::Authorized => match executor.payer.pay(tool, &spend.id, rail::new_attempt()).await {
            Ok((spend, Ok(response))) => return Ok(label(response, &spend, "api")),
            Ok((spend, Err(note))) => {
                let is_unknown = spend.state() == State::Redeemed;
                (
                    Spend { note, ..spend },
                    if is_unknown { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY },
                )
            }
            // A repeat of this call got there first, or the spend was withdrawn.
            Err(refusal) if refusal.reason() == Reason::WrongState => {
                not_made(agent.call(GetSpendRequest { id: spend.id }).await?)
            }
            Err(refusal) => return Err(refusal),
        },
        _ => not_made(spend),
    };
    let body = json::write_response(&RequestSpendRequest::METHOD, &spend.encode_to_vec())?;
    Ok(label(web::reply(status, body), &spend, "outlay"))
}

fn not_made(spend: Spend) -> (Spend, StatusCode) {
    let status = match spend.state() {
        State::Pending => StatusCode::PAYMENT_REQUIRED,
        State::Redeemed | State::Settled | State::Failed => StatusCode::CONFLICT,
        _ => StatusCode::FORBIDDEN,
    };
    (spend, status)
}

fn label(reply: Reply, spend: &Spend, source: &str) -> Reply {
    [
        ("outlay-spend", spend.id.as_str()),
        ("outlay-state", spend.state().as_str_name()),
        ("outlay-source", source),
    ]
    .into_iter()
    .fold(reply, |reply, (name, value)| web::with_header(reply, name, value))
}
