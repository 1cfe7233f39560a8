//! What the clients of one workspace saw.

use std::time::Instant;

use anyhow::{Context, Result};
use outlay_api::{
    Refusal, State,
    v1::{Money, Spend},
};

pub type Cents = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Request,
    Replay,
    Approve,
    Decline,
    Redeem,
    Settle,
    Fail,
    Cancel,
    Block,
    Unblock,
    ReadUsage,
    EditPolicy,
}

#[derive(Default)]
pub struct History {
    pub answers: Vec<Answer>,
    pub blocks: Vec<Block>,
    /// The version that each edit was given, and what it set.
    pub policies: Vec<(i64, Limits)>,
    /// Refusals that neither a race nor a fault explains.
    pub surprises: Vec<(Operation, Refusal)>,
}

/// What a client set out to buy. Its number is its idempotency key, and is in its arguments.
#[derive(Clone, Copy)]
pub struct Order {
    pub number: u64,
    pub agent: usize,
    pub amount: Cents,
}

/// A spend, as a call returned it.
pub struct Answer {
    pub operation: Operation,
    pub order: Order,
    /// For a redeem, who tried. A client that gets this answer pays.
    pub attempt: Option<u128>,
    pub id: String,
    pub steps: i32,
    pub standing: Standing,
    pub replayed: bool,
    /// When its first try left.
    pub sent: Instant,
    pub received: Instant,
}

/// What an answer and the ledger must agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub state: State,
    pub amount: Cents,
    pub settled: Option<Cents>,
}

/// From a block's return until the unblock was first sent.
pub struct Block {
    pub agent: usize,
    pub from: Instant,
    pub until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub workspace_total: Cents,
    pub agent_hour: Cents,
    pub workspace_hour_count: i64,
}

impl Order {
    pub fn arguments(&self) -> String {
        format!(r#"{{"order":{}}}"#, self.number)
    }
}

impl Standing {
    pub fn of(spend: &Spend) -> Result<Self> {
        let read = |money: &Money| cents(&money.value);
        Ok(Self {
            state: spend.state(),
            amount: read(spend.amount.as_ref().context("a spend has no amount")?)?,
            settled: spend.settled_amount.as_ref().map(read).transpose()?,
        })
    }
}

pub fn attempt_id(attempt: u128) -> String {
    format!("{attempt:032x}")
}

pub fn decimal(cents: Cents) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

/// The workload asks only for whole cents.
pub fn cents(decimal: &str) -> Result<Cents> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let cents = format!("{whole}{fraction:0<2}").parse().ok().filter(|_| fraction.len() <= 2);
    cents.with_context(|| format!("{decimal:?} is not a number of cents"))
}
