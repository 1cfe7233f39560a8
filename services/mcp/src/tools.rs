//! The tools. Their descriptions are written for a model.

use std::time::Duration;

use outlay_api::{Refusal, Result, v1::*};
use outlay_client::{AgentClient, money};
use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    answer::{self, Answer},
    paid_call::{ExecutorDoor, PaidCall},
};

/// Inside the minute after which MCP clients give up.
const WAIT_SECONDS_MAX: u64 = 50;
const CHECK_LATER: &str = "Later, call get_spend with this id.";

pub struct Caller<'a> {
    pub agent: AgentClient,
    pub key: &'a str,
    pub executor: Option<&'a ExecutorDoor>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    /// Your own name for this one purchase, such as "flyers-2027-03". Use the same key to retry, and a new one only for a different purchase.
    idempotency_key: String,
    /// The exact amount as a decimal string, such as "4.50". Never a JSON number.
    amount: String,
    /// An ISO 4217 code, such as "USD".
    currency: String,
    /// Who is paid, as list_payees spells it. Leave it out only for a tool that pays no one.
    #[serde(default)]
    payee: String,
    /// One of your tools, as list_budgets names them.
    tool: String,
    /// The account to pay. Leave it out to use the payee's listed one; any other goes to a person.
    #[serde(default)]
    destination: String,
    /// What is being bought, as the payment tool needs it.
    arguments: Option<serde_json::Map<String, Value>>,
    /// How many of what, if a budget counts that, such as {"pieces": "37"}.
    #[serde(default)]
    quantities: std::collections::BTreeMap<String, String>,
    /// Why, in a sentence, for the person who may have to approve it.
    #[serde(default)]
    memo: String,
    /// The invoice or order number, if there is one.
    #[serde(default)]
    reference: String,
    /// Only ask what would happen. Nothing is recorded, and nothing may be paid.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    /// The spend's id, which starts with "spd_".
    id: String,
    /// If it is pending, wait up to this many seconds, at most 50, for a person to decide.
    #[serde(default)]
    wait_seconds: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cancel {
    /// The pending spend's id.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Budgets {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Payees {
    /// Only those whose name contains this.
    #[serde(default)]
    query: String,
}

pub fn list(has_executor: bool) -> Vec<Tool> {
    let mut tools = vec![
        tool::<Request>(
            "request_spend",
            "Ask for leave to spend money. Call it before every payment. The answer is AUTHORIZED, DENIED, or PENDING with a link for a person, and says what to do next. It is safe to repeat with the same key.",
            false,
        ),
        tool::<Check>(
            "get_spend",
            "See where a spend stands now, as after a person was sent its link. It says what to do next.",
            true,
        ),
        tool::<Cancel>(
            "cancel_spend",
            "Take back a spend that is still pending and is no longer wanted.",
            false,
        ),
        tool::<Budgets>(
            "list_budgets",
            "See your payment tools, each limit on your spending, how much is left of it, and when it resets. Look before you plan a purchase.",
            true,
        ),
        tool::<Payees>(
            "list_payees",
            "See whom you may pay, and their accounts. Anyone else is denied or goes to a person.",
            true,
        ),
    ];
    tools.extend(has_executor.then(|| {
        tool::<PaidCall>(
            "call_paid_tool",
            "Call a paid HTTP API. Outlay checks the price against your budgets, adds the API's credential and returns its response, so do not call request_spend as well. If the answer is PENDING, repeat exactly this call once a person has approved.",
            false,
        )
    }));
    tools
}

/// `None` if there is no such tool.
pub async fn call(caller: &Caller<'_>, name: &str, arguments: Value) -> Result<Option<Answer>> {
    let agent = &caller.agent;
    match (name, caller.executor) {
        ("request_spend", _) => answer::spend(
            agent.call(RequestSpendRequest::from(read::<Request>(arguments)?)).await?,
            CHECK_LATER,
            true,
        ),
        ("get_spend", _) => check(agent, read(arguments)?).await,
        ("cancel_spend", _) => answer::spend(
            agent
                .call(CancelSpendRequest { id: read::<Cancel>(arguments)?.id, only_pending: true })
                .await?,
            "",
            false,
        ),
        ("list_budgets", _) => budgets(agent, read(arguments)?).await,
        ("list_payees", _) => payees(agent, read(arguments)?).await,
        ("call_paid_tool", Some(executor)) => executor.call(caller.key, read(arguments)?).await,
        _ => return Ok(None),
    }
    .map(Some)
}

impl From<Request> for RequestSpendRequest {
    fn from(request: Request) -> Self {
        let arguments = request.arguments.map(|arguments| Value::from(arguments).to_string());
        let quantities = request.quantities.into_iter();
        Self {
            idempotency_key: request.idempotency_key,
            amount: money(&request.amount, &request.currency),
            payee: request.payee,
            tool: request.tool,
            destination: request.destination,
            arguments: arguments.unwrap_or_default(),
            quantities: quantities.map(|(name, value)| Quantity { name, value }).collect(),
            memo: request.memo,
            reference: request.reference,
            dry_run: request.dry_run,
            ..Self::default()
        }
    }
}

async fn check(agent: &AgentClient, Check { id, wait_seconds }: Check) -> Result<Answer> {
    let spend = agent.call(GetSpendRequest { id }).await?;
    let decided = tokio::time::timeout(
        Duration::from_secs(wait_seconds.min(WAIT_SECONDS_MAX)),
        agent.wait(spend.clone()),
    )
    .await;
    answer::spend(decided.unwrap_or(Ok(spend))?, CHECK_LATER, false)
}

async fn budgets(agent: &AgentClient, _: Budgets) -> Result<Answer> {
    let page = agent.call(ListUsageRequest::default()).await?;
    let line = |cap: &Usage| match (cap.per(), cap.reset_time) {
        (Window::Spend, _) => cap.rule.clone(),
        (_, reset) => format!(
            "{}: {} {} left{}",
            cap.rule,
            cap.left,
            cap.unit,
            reset.map(|time| format!(", resets at {time}")).unwrap_or_default()
        ),
    };
    let more = "There are more. A dry run of request_spend checks them all.";
    let text = lines(
        page.usage.iter().map(line),
        "You have no budget, so every spend is denied.",
        (!page.next_page_token.is_empty()).then_some(more),
    );
    let text = format!("{text}\nYour tools: {}", page.tools.join(", "));
    Ok(answer::new(text, answer::to_json("ListUsageResponse", &page)?, false))
}

async fn payees(agent: &AgentClient, Payees { query }: Payees) -> Result<Answer> {
    let page = agent.call(ListPayeesRequest { query, ..Default::default() }).await?;
    let line = |payee: &Payee| {
        format!(
            "{:?} at {:?}",
            payee.name,
            payee.destinations.iter().map(|listed| &listed.address).collect::<Vec<_>>()
        )
    };
    let text = lines(
        page.payees.iter().map(line),
        "No such payee is listed for you.",
        (!page.next_page_token.is_empty()).then_some("There are more. Narrow the query."),
    );
    Ok(answer::new(text, answer::to_json("ListPayeesResponse", &page)?, false))
}

fn lines(lines: impl Iterator<Item = String>, none: &str, more: Option<&str>) -> String {
    let lines: Vec<_> = lines.chain(more.map(String::from)).collect();
    if lines.is_empty() { none.into() } else { lines.join("\n") }
}

fn tool<T: JsonSchema + 'static>(
    name: &'static str,
    description: &'static str,
    only_reads: bool,
) -> Tool {
    let hints = ToolAnnotations::new().read_only(only_reads).idempotent(true);
    Tool::new(name, description, serde_json::Map::new())
        .with_input_schema::<T>()
        .with_annotations(hints)
}

fn read<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| Refusal::invalid("arguments", error))
}
