//! The flags that choose entries.

use outlay_api::{
    Reason, State,
    time::{self, Micros},
    v1::{EntryFilter, entry_filter::Kind},
};

use crate::commands::arguments::{one_of, past};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// From this time: 2027-01-31T09:00:00Z, 2027-01-31 (UTC), or 2h for two hours ago
    #[arg(long, value_name = "T", value_parser = past)]
    since: Option<Micros>,
    /// Up to, and not including, this time
    #[arg(long, value_name = "T", value_parser = past)]
    until: Option<Micros>,
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[arg(long, value_name = "NAME")]
    payee: Option<String>,
    /// Spends of the agents that this member sponsored
    #[arg(long, value_name = "EMAIL")]
    sponsor: Option<String>,
    /// Spends that this member approved, granted or declined
    #[arg(long, value_name = "EMAIL")]
    approver: Option<String>,
    /// Entries that this member caused
    #[arg(long, value_name = "EMAIL")]
    actor: Option<String>,
    #[arg(long)]
    tool: Option<String>,
    #[arg(long, value_name = "D")]
    destination: Option<String>,
    /// Steps that leave a spend in this state
    #[arg(long, ignore_case = true, value_parser = one_of(State::as_str_name))]
    state: Option<i32>,
    /// Steps with this reason, such as over_cap
    #[arg(long, value_parser = reason)]
    reason: Option<Reason>,
    #[arg(long, value_name = "CODE")]
    currency: Option<String>,
    #[arg(long, value_name = "AMOUNT")]
    min_amount: Option<String>,
    #[arg(long, value_name = "AMOUNT")]
    max_amount: Option<String>,
    /// Spends that moved money beyond what was held
    #[arg(long)]
    flagged: bool,
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = one_of(Kind::as_str_name))]
    only: Option<i32>,
}

impl From<Filter> for Option<EntryFilter> {
    fn from(flags: Filter) -> Self {
        Some(EntryFilter {
            since_time: flags.since.map(time::timestamp),
            until_time: flags.until.map(time::timestamp),
            agent: flags.agent.unwrap_or_default(),
            payee: flags.payee.unwrap_or_default(),
            sponsor: flags.sponsor.unwrap_or_default(),
            approver: flags.approver.unwrap_or_default(),
            actor: flags.actor.unwrap_or_default(),
            tool: flags.tool.unwrap_or_default(),
            destination: flags.destination.unwrap_or_default(),
            state: flags.state.unwrap_or_default(),
            reason: flags.reason.unwrap_or_default().into(),
            currency: flags.currency.unwrap_or_default(),
            min_amount: flags.min_amount.unwrap_or_default(),
            max_amount: flags.max_amount.unwrap_or_default(),
            flagged: flags.flagged,
            only: flags.only.unwrap_or_default(),
            spend_id: String::new(),
        })
    }
}

fn reason(text: &str) -> Result<Reason, &'static str> {
    Reason::from_str_name(&text.trim().replace([' ', '-'], "_").to_uppercase())
        .ok_or("it is not a reason; `outlay ledger totals --by reason` shows those that occur")
}
