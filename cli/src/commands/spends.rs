//! Asking to spend, and each later step.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use outlay_api::{State, v1::*, word};
use outlay_client::Client;

use super::arguments::one_of;
use crate::{output::instant, session::Session};

const DENIED: u8 = 3;
const PENDING: u8 = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask to spend, as the agent in OUTLAY_AGENT_KEY; exits 0 if authorized, 3 if not, 4 if pending
    Request(Box<Request>),
    /// Show a spend
    Get { id: String },
    /// List spends, the most recently changed first
    List {
        #[arg(long, ignore_case = true, value_parser = one_of(State::as_str_name))]
        state: Option<i32>,
        #[arg(long)]
        agent: Option<String>,
    },
    /// Give up a pending or authorized spend
    Cancel { id: String },
    /// Claim an authorized spend, once, and print the action to pay (executor)
    Redeem {
        id: String,
        /// The preview, freshly resolved, if the spend has one
        #[arg(long, value_name = "JSON")]
        preview: Option<String>,
        /// Name this attempt in 16 or more bytes, so that it can be repeated if its answer is lost [default: random]
        #[arg(long, value_name = "ID")]
        attempt: Option<String>,
    },
    /// Record what was paid (executor; or, with OUTLAY_TOKEN unset, an agent with self-settle)
    Settle {
        id: String,
        /// [default: the whole amount]
        #[arg(long, allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        amount: Option<String>,
        /// The attempt that redeemed it; with it, a repeat succeeds
        #[arg(long, value_name = "ID")]
        attempt: Option<String>,
    },
    /// Record that no money moved (executor; or, with OUTLAY_TOKEN unset, an agent with self-settle)
    Fail {
        id: String,
        /// What went wrong
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// The attempt that redeemed it; with it, a repeat succeeds
        #[arg(long, value_name = "ID")]
        attempt: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Request {
    /// A plain decimal, such as 4.50
    #[arg(long, allow_hyphen_values = true)]
    amount: String,
    /// An ISO 4217 code, such as USD
    #[arg(long)]
    currency: String,
    #[arg(long, value_name = "NAME")]
    payee: String,
    #[arg(long)]
    tool: String,
    /// Names this spend for ever: a retry with it gets the same spend
    #[arg(long, value_name = "IDEMPOTENCY_KEY", required_unless_present = "dry_run")]
    key: Option<String>,
    /// Where the money goes [default: the payee's only destination]
    #[arg(long, value_name = "D")]
    destination: Option<String>,
    /// The tool's arguments
    #[arg(long = "args", value_name = "JSON")]
    arguments: Option<String>,
    /// What the arguments resolve to now; approving and redeeming need the same
    #[arg(long, value_name = "JSON")]
    preview: Option<String>,
    /// Why, for the approver
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    memo: Option<String>,
    /// An invoice or order number
    #[arg(long, value_name = "R")]
    reference: Option<String>,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    /// If it is pending, wait until it is decided or expires
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Request(request) => return request.run(session).await,
            Self::Get { id } => session.run(GetSpendRequest { id }, lines).await,
            Self::Cancel { id } => session.run(CancelSpendRequest { id }, lines).await,
            Self::Redeem { id, preview, attempt } => {
                let attempt_id =
                    attempt.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()));
                session
                    .run(
                        RedeemSpendRequest { id, attempt_id, preview: preview.unwrap_or_default() },
                        lines,
                    )
                    .await
            }
            Self::Settle { id, amount, attempt } => {
                let (amount, attempt_id) =
                    (amount.unwrap_or_default(), attempt.unwrap_or_default());
                session.run(SettleSpendRequest { id, amount, attempt_id }, lines).await
            }
            Self::Fail { id, note, attempt } => {
                let (note, attempt_id) = (note.unwrap_or_default(), attempt.unwrap_or_default());
                session.run(FailSpendRequest { id, note, attempt_id }, lines).await
            }
            Self::List { state, agent } => {
                let request = ListSpendsRequest {
                    state: state.unwrap_or_default(),
                    agent: agent.unwrap_or_default(),
                    ..Default::default()
                };
                let row = |spend: Spend| {
                    let (state, asked) =
                        (word(spend.state().as_str_name()), instant(spend.create_time));
                    vec![
                        spend.id,
                        asked,
                        state,
                        spend.settled_amount.or(spend.amount).unwrap_or_default().to_string(),
                        spend.agent,
                        spend.tool,
                        spend.payee,
                    ]
                };
                let header = ["ID", "ASKED", "STATE", "AMOUNT", "AGENT", "TOOL", "PAYEE"];
                session.table(request, &header, "No such spends.", row).await
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Request {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let client = session.agent_client()?;
        let request = RequestSpendRequest {
            idempotency_key: self.key.unwrap_or_default(),
            tool: self.tool,
            amount: Some(Money { value: self.amount, currency: self.currency }),
            payee: self.payee,
            destination: self.destination.unwrap_or_default(),
            arguments: self.arguments.unwrap_or_default(),
            preview: self.preview.unwrap_or_default(),
            memo: self.memo.unwrap_or_default(),
            reference: self.reference.unwrap_or_default(),
            dry_run: self.dry_run,
            in_app: false,
        };
        let mut spend = client.call(request).await?;
        if self.wait && spend.state() == State::Pending {
            session.output.note(&format!(
                "Waiting for a person to decide {}: {}",
                spend.id,
                card_url(&spend)
            ));
            spend = wait(&client, spend).await?;
        }
        session.print::<RequestSpendRequest>(&spend, &lines(&spend))?;
        // A replay may find any state. Only those in which the money may move, or has, are a yes.
        Ok(match spend.state() {
            State::Authorized | State::Redeemed | State::Settled => ExitCode::SUCCESS,
            State::Pending => PENDING.into(),
            _ => DENIED.into(),
        })
    }
}

/// The card is in the ledger, so the wait outlasts a restart of the server.
async fn wait(client: &Client, mut spend: Spend) -> Result<Spend> {
    while spend.state() == State::Pending {
        let watch = WatchSpendRequest { id: spend.id.clone(), steps_seen: spend.steps };
        match async { client.stream(watch).await?.next().await }.await {
            Ok(Some(later)) => spend = later,
            Err(refusal) if !refusal.is_retryable() => return Err(refusal.into()),
            _ => tokio::time::sleep(RETRY_PAUSE).await,
        }
    }
    Ok(spend)
}

fn card_url(spend: &Spend) -> &str {
    spend.card.as_ref().map_or("", |card| &card.url)
}

/// A spend, for a person. The agent's own words come last, and are labelled as its own.
pub fn lines(spend: &Spend) -> Vec<String> {
    let sum = |money: &Option<Money>| money.as_ref().map(Money::to_string).unwrap_or_default();
    let approvers = spend
        .approvals
        .iter()
        .map(|approval| format!("{} ({})", approval.email, word(approval.role().as_str_name())));
    let repeat = if spend.replayed { "; a repeat of an earlier request" } else { "" };
    let paid = if spend.settled_amount.is_some() { &spend.settled_amount } else { &spend.amount };
    let fields = [
        ("id", spend.id.clone()),
        ("reason", format!("{}{repeat}", spend.reason().as_str_name())),
        ("destination", spend.destination.clone()),
        ("agent", spend.agent.clone()),
        ("tool", spend.tool.clone()),
        ("approved by", approvers.collect::<Vec<_>>().join(", ")),
        ("note", spend.note.clone()),
        ("asked for", if paid == &spend.amount { String::new() } else { sum(&spend.amount) }),
        ("grant", spend.grant_id.clone()),
        ("expires", instant(spend.expire_time)),
        ("card", card_url(spend).into()),
        ("reference", spend.reference.clone()),
        ("arguments", spend.arguments.clone()),
        ("preview", spend.preview.clone()),
        ("agent says", spend.memo.clone()),
    ];
    let heading =
        format!("{}: {} to {}", word(spend.state().as_str_name()), sum(paid), spend.payee);
    let fields = fields
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("  {name:<12} {value}"));
    [heading, format!("  {}", spend.message)].into_iter().chain(fields).collect()
}
