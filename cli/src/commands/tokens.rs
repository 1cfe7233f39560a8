//! Short-lived tokens that the operator mints, and how any token is shown.

use anyhow::Result;
use jiff::SignedDuration;
use outlay_api::v1::{MintTokenRequest, Session};

use super::{
    arguments::{Workspace, duration},
    shown_once,
};
use crate::{output::instant, session};

#[derive(clap::Args)]
pub struct Token {
    /// The member
    #[arg(required_unless_present_any = ["agent", "executor"])]
    email: Option<String>,
    /// An agent, in place of a member
    #[arg(long, value_name = "NAME", conflicts_with = "email")]
    agent: Option<String>,
    /// An executor, in place of a member
    #[arg(long, value_name = "NAME", conflicts_with_all = ["email", "agent"])]
    executor: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
    /// How long it lasts, up to 1d
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = duration)]
    lifetime: SignedDuration,
}

impl Token {
    pub async fn run(self, session: &session::Session) -> Result<()> {
        let request = MintTokenRequest {
            workspace_id: self.workspace.id(),
            email: self.email.unwrap_or_default(),
            agent: self.agent.unwrap_or_default(),
            lifetime_seconds: self.lifetime.as_secs().try_into().unwrap_or(i32::MAX),
            executor: self.executor.unwrap_or_default(),
            ..Default::default()
        };
        session.run(request, token_lines).await
    }
}

pub fn token_lines(session: &Session) -> Vec<String> {
    let Session { email, agent, executor, token, .. } = session;
    let heading = format!(
        "This token signs in {email}{agent}{executor} until {}. It is not saved:",
        instant(session.expire_time)
    );
    shown_once(heading, if agent.is_empty() { "OUTLAY_TOKEN" } else { "OUTLAY_AGENT_KEY" }, token)
}
