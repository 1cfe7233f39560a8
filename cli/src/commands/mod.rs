//! The commands that are clients of the public API. None holds a rule.

mod agents;
mod approvals;
mod init;
mod ledger;
mod members;
mod payees;
mod policy;
mod spends;

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use outlay_api::word;

use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Trade an invite for a token
    Login(members::Login),
    /// Give an empty workspace a first agent, a first payee and small caps
    Init(init::Init),
    /// Ask to spend, and follow or finish a spend
    #[command(subcommand)]
    Spend(spends::Command),
    /// See and decide the spends that wait for a person
    #[command(subcommand)]
    Approval(approvals::Command),
    /// Show every cap: used, held, left and next reset
    Usage(policy::Usage),
    /// Read who allowed what
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Apply or show the caps and review rules
    #[command(subcommand)]
    Policy(policy::Command),
    /// Manage the programs that propose spends
    #[command(subcommand)]
    Agent(agents::AgentCommand),
    /// Manage the programs that move the money
    #[command(subcommand)]
    Executor(agents::ExecutorCommand),
    /// Manage who may be paid
    #[command(subcommand)]
    Payee(payees::Command),
    /// Manage people and their roles
    #[command(subcommand)]
    Member(members::Command),
    /// Create tenants (operator)
    #[command(subcommand)]
    Workspace(members::WorkspaceCommand),
    /// Make a short-lived token for a member (operator)
    Token(members::Token),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Spend(command) => return command.run(session).await,
            Self::Login(command) => command.run(session).await,
            Self::Init(command) => command.run(session).await,
            Self::Approval(command) => command.run(session).await,
            Self::Usage(command) => command.run(session).await,
            Self::Ledger(command) => command.run(session).await,
            Self::Policy(command) => command.run(session).await,
            Self::Agent(command) => command.run(session).await,
            Self::Executor(command) => command.run(session).await,
            Self::Payee(command) => command.run(session).await,
            Self::Member(command) => command.run(session).await,
            Self::Workspace(command) => command.run(session).await,
            Self::Token(command) => command.run(session).await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Reads one of a proto enum's values by its word, so that the help lists them all.
fn one_of<T: TryFrom<i32> + 'static>(
    name: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = i32> {
    let words: Vec<_> = (1..)
        .map_while(|number| T::try_from(number).ok())
        .map(|value| word(name(&value)))
        .collect();
    PossibleValuesParser::new(words.clone()).map(move |chosen| {
        let found = words.iter().zip(1..).find(|(word, _)| word.eq_ignore_ascii_case(&chosen));
        found.map_or(0, |(_, number)| number)
    })
}

/// A length of time such as "15m" or "7d".
fn duration(text: &str) -> Result<jiff::SignedDuration> {
    Ok(text.parse::<jiff::Span>()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?)
}

/// A secret, as the line that puts it to use.
fn shown_once(heading: String, variable: &str, secret: &str) -> Vec<String> {
    vec![heading, String::new(), format!("  export {variable}={secret}")]
}
