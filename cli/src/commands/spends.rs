//! A spend's steps after its request.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use outlay_api::{State, v1::*, word};

use super::{
    arguments::{one_of, quantity},
    request::{Payment, Request},
};
use crate::{output::instant, session::Session};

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
        #[arg(long, allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
        amount: Option<String>,
        /// What was delivered, such as '35 pieces' [default: what was asked for]
        #[arg(long = "quantity", value_name = "QUANTITY", value_parser = quantity)]
        quantities: Vec<Quantity>,
        /// The money moved although the spend had failed, expired, or been cancelled or withdrawn
        #[arg(long)]
        late: bool,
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
    /// Record that some of a payment came back (executor)
    Refund {
        id: String,
        #[arg(long, allow_hyphen_values = true)]
        amount: String,
        /// Names this refund: a retry with it adds nothing
        #[arg(long, value_name = "IDEMPOTENCY_KEY")]
        key: String,
    },
    /// Say what became of a payment whose outcome is unknown; with no id, list those (admin)
    Reconcile {
        id: Option<String>,
        /// The money moved
        #[arg(long, requires = "id")]
        paid: bool,
        /// No money moved
        #[arg(long, requires = "id", conflicts_with = "paid")]
        not_paid: bool,
        /// How much did [default: the whole amount]
        #[arg(long, requires = "paid", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
        amount: Option<String>,
        /// How you know
        #[arg(long, value_name = "TEXT", requires = "id")]
        note: Option<String>,
    },
    /// Record a payment that no one requested; it counts, and blocks the agent (executor)
    RecordCharge {
        /// The agent whose budgets it counts against
        #[arg(long, value_name = "NAME")]
        agent: String,
        /// Names this charge: a retry with it adds nothing
        #[arg(long, value_name = "IDEMPOTENCY_KEY")]
        key: String,
        #[command(flatten)]
        payment: Box<Payment>,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Request(request) => return request.run(session).await,
            Self::Get { id } => session.run(GetSpendRequest { id }, lines).await,
            Self::Cancel { id } => {
                session.run(CancelSpendRequest { id, only_pending: false }, lines).await
            }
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
            Self::Settle { id, amount, quantities, late, attempt } => {
                let amount = amount.unwrap_or_default();
                let attempt_id = attempt.unwrap_or_default();
                session
                    .run(SettleSpendRequest { id, amount, attempt_id, quantities, late }, lines)
                    .await
            }
            Self::Fail { id, note, attempt } => {
                let (note, attempt_id) = (note.unwrap_or_default(), attempt.unwrap_or_default());
                session.run(FailSpendRequest { id, note, attempt_id }, lines).await
            }
            Self::Refund { id, amount, key } => {
                session.run(RefundSpendRequest { id, amount, idempotency_key: key }, lines).await
            }
            Self::Reconcile { id: None, .. } => {
                list(session, State::Redeemed.into(), None, "No outcome is unknown.").await
            }
            Self::Reconcile { id: Some(id), paid, not_paid, amount, note } => {
                let (amount, note) = (amount.unwrap_or_default(), note.unwrap_or_default());
                session
                    .run(
                        ReconcileSpendRequest {
                            id,
                            paid: (paid || not_paid).then_some(paid),
                            amount,
                            note,
                        },
                        lines,
                    )
                    .await
            }
            Self::RecordCharge { agent, key, payment } => {
                session
                    .run(
                        RecordChargeRequest { agent, charge: Some(payment.into_request(key)) },
                        lines,
                    )
                    .await
            }
            Self::List { state, agent } => {
                list(session, state.unwrap_or_default(), agent, "No such spends.").await
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(session: &Session, state: i32, agent: Option<String>, empty: &str) -> Result<()> {
    let row = |spend: Spend| {
        let flag = if spend.flagged { ", flagged" } else { "" };
        let (state, asked) = (word(spend.state().as_str_name()) + flag, instant(spend.create_time));
        let sum = spend.settled_amount.or(spend.amount).unwrap_or_default();
        vec![spend.id, asked, state, sum.to_string(), spend.agent, spend.tool, spend.payee]
    };
    let request =
        ListSpendsRequest { state, agent: agent.unwrap_or_default(), ..Default::default() };
    session
        .table(request, &["ID", "ASKED", "STATE", "AMOUNT", "AGENT", "TOOL", "PAYEE"], empty, row)
        .await
}

pub fn card_url(spend: &Spend) -> &str {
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
    let quantities =
        if spend.settled_amount.is_some() { &spend.settled_quantities } else { &spend.quantities };
    let alerts = spend.alerts.iter().map(|cap| format!("{}% of {}", cap.alert_percent, cap.rule));
    let fields = [
        ("id", spend.id.clone()),
        ("reason", format!("{}{repeat}", spend.reason().as_str_name())),
        ("destination", spend.destination.clone()),
        ("agent", spend.agent.clone()),
        ("tool", spend.tool.clone()),
        ("approved by", approvers.collect::<Vec<_>>().join(", ")),
        ("note", spend.note.clone()),
        ("asked for", if paid == &spend.amount { String::new() } else { sum(&spend.amount) }),
        ("for", quantities.iter().map(Quantity::to_string).collect::<Vec<_>>().join(", ")),
        ("refunded", sum(&spend.refunded_amount)),
        ("alert", alerts.collect::<Vec<_>>().join("; ")),
        ("grant", spend.grant_id.clone()),
        ("expires", instant(spend.expire_time)),
        ("card", card_url(spend).into()),
        ("reference", spend.reference.clone()),
        ("arguments", spend.arguments.clone()),
        ("preview", spend.preview.clone()),
        ("agent says", spend.memo.clone()),
    ];
    let to = if spend.payee.is_empty() { String::new() } else { format!(" to {}", spend.payee) };
    let heading = format!("{}: {}{to}", word(spend.state().as_str_name()), sum(paid));
    let fields = fields
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("  {name:<12} {value}"));
    [heading, format!("  {}", spend.message)].into_iter().chain(fields).collect()
}
