//! The commands that are clients of the public API. None holds a rule.

mod agents;
mod approvals;
mod arguments;
mod executors;
mod files;
mod grants;
mod incidents;
mod init;
mod ledger;
mod members;
mod payees;
mod plans;
mod policy;
mod rehearsals;
mod request;
mod resolvers;
pub mod sessions;
mod spends;
mod tokens;
mod usage;
mod webhooks;
mod workspaces;

use std::process::ExitCode;

use anyhow::Result;
use outlay_api::v1::{FreezeWorkspaceRequest, UnfreezeWorkspaceRequest};

use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Get a token: for an invite, or through the browser
    Login(sessions::Login),
    /// Open the console in a browser, signed in
    Console(sessions::Console),
    /// See and end sessions
    #[command(subcommand)]
    Session(sessions::Command),
    /// Give an empty workspace a first agent, a first payee and small caps
    Init(init::Init),
    /// Ask to spend, and follow or finish a spend
    #[command(subcommand)]
    Spend(spends::Command),
    /// Serve an agent's tools over MCP, on standard input and output
    Mcp {
        /// The executor through which it calls paid tools
        #[arg(long, env = "OUTLAY_EXECUTOR_URL", value_name = "URL")]
        executor_url: Option<String>,
    },
    /// See and decide the spends that wait for a person
    #[command(subcommand)]
    Approval(approvals::Command),
    /// Approve routine spends to a payee beforehand
    #[command(subcommand)]
    Grant(grants::Command),
    /// Stop every agent, and withdraw all cards, grants and spends not yet redeemed
    Freeze,
    /// Let agents ask again; nothing that was withdrawn comes back
    Unfreeze,
    /// Show every cap: used, held, left and next reset
    Usage(usage::Usage),
    /// Read, export and verify who allowed what
    #[command(subcommand)]
    Ledger(Box<ledger::Command>),
    /// Apply, show and rehearse the caps and review rules
    #[command(subcommand)]
    Policy(policy::Command),
    /// Flag spends that were mistakes, and keep them from coming back
    #[command(subcommand)]
    Incident(incidents::Command),
    /// Manage the programs that propose spends
    #[command(subcommand)]
    Agent(agents::Command),
    /// Manage the programs that move the money
    #[command(subcommand)]
    Executor(executors::Command),
    /// Manage who may be paid
    #[command(subcommand)]
    Payee(payees::Command),
    /// Manage the endpoints that resolve tools' previews
    #[command(subcommand)]
    Resolver(resolvers::Command),
    /// Send events to your own endpoints, Slack or ntfy
    #[command(subcommand)]
    Webhook(webhooks::Command),
    /// Manage people and their roles
    #[command(subcommand)]
    Member(members::Command),
    /// Create, list and suspend tenants (operator)
    #[command(subcommand)]
    Workspace(workspaces::Command),
    /// Manage caps that workspaces cannot lift (operator)
    #[command(subcommand)]
    Plan(plans::Command),
    /// Add to a workspace's prepaid balance (operator)
    Credit(plans::AddCredit),
    /// Make a short-lived token for a member, agent or executor (operator)
    Token(tokens::Token),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Spend(command) => return command.run(session).await,
            Self::Login(command) => command.run(session).await,
            Self::Console(command) => command.run(session).await,
            Self::Session(command) => command.run(session).await,
            Self::Mcp { executor_url } => {
                let executor =
                    executor_url.as_deref().map(outlay_mcp::ExecutorDoor::new).transpose()?;
                outlay_mcp::serve_stdio(session.agent_client()?, session.agent_key()?, executor)
                    .await
            }
            Self::Init(command) => command.run(session).await,
            Self::Approval(command) => command.run(session).await,
            Self::Grant(command) => command.run(session).await,
            Self::Resolver(command) => command.run(session).await,
            Self::Freeze => {
                session
                    .run(FreezeWorkspaceRequest {}, |_| {
                        vec!["Frozen. Every agent is refused until `outlay unfreeze`.".into()]
                    })
                    .await
            }
            Self::Unfreeze => {
                session
                    .run(UnfreezeWorkspaceRequest {}, |workspace| {
                        vec![
                            if workspace.suspended {
                                "Unfrozen, but the operator has suspended it."
                            } else {
                                "Agents may ask again."
                            }
                            .into(),
                        ]
                    })
                    .await
            }
            Self::Usage(command) => command.run(session).await,
            Self::Ledger(command) => command.run(session).await,
            Self::Policy(command) => command.run(session).await,
            Self::Agent(command) => command.run(session).await,
            Self::Executor(command) => command.run(session).await,
            Self::Payee(command) => command.run(session).await,
            Self::Webhook(command) => command.run(session).await,
            Self::Member(command) => command.run(session).await,
            Self::Workspace(command) => command.run(session).await,
            Self::Incident(command) => command.run(session).await,
            Self::Plan(command) => command.run(session).await,
            Self::Credit(command) => command.run(session).await,
            Self::Token(command) => command.run(session).await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A secret, as the line that puts it to use.
fn shown_once(heading: String, variable: &str, secret: &str) -> Vec<String> {
    vec![heading, String::new(), format!("  export {variable}={secret}")]
}
