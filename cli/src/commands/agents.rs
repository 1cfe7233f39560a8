//! The programs that propose spends.

use anyhow::Result;
use outlay_api::v1::*;

use super::{files::Import, shown_once};
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an agent and print its key, once
    #[command(override_usage = "outlay agent create <NAME> --tool <TOOL>... [OPTIONS]")]
    Create {
        name: String,
        /// A tool that it may spend through; repeat for more
        #[arg(long = "tool", value_name = "TOOL", required = true, num_args = 1.., value_delimiter = ',')]
        tools: Vec<String>,
        /// The member whom it acts for [default: you]
        #[arg(long, value_name = "EMAIL")]
        sponsor: Option<String>,
        /// Its team, for team caps
        #[arg(long)]
        team: Option<String>,
        /// Let it report what its self-paid spends really cost
        #[arg(long)]
        self_settle: bool,
    },
    /// Change an agent; what is left out stays as it is
    Update {
        name: String,
        /// The tools that replace those granted
        #[arg(long = "tool", value_name = "TOOL", num_args = 1.., value_delimiter = ',')]
        tools: Vec<String>,
        /// The member whom it acts for
        #[arg(long, value_name = "EMAIL")]
        sponsor: Option<String>,
        /// Its team; "" for none
        #[arg(long)]
        team: Option<String>,
        /// Whether it may report what its self-paid spends really cost
        #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        self_settle: Option<bool>,
    },
    /// Refuse an agent's calls, and withdraw its cards and the spends not yet redeemed
    Block { name: String },
    /// Let an agent ask again; nothing that was withdrawn comes back
    Unblock { name: String },
    /// Replace an agent's key
    RotateKey { name: String },
    /// Create or update agents, all or none; columns: name, tools, and optionally sponsor, team, self_settle
    Import(Import),
    /// List agents
    List,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let did = |verb| move |agent: &Agent| vec![format!("{verb} agent {}.", agent.name)];
        match self {
            Self::Create { name, tools, sponsor, team, self_settle } => {
                let (sponsor, team) = (sponsor.unwrap_or_default(), team.unwrap_or_default());
                session
                    .run(
                        CreateAgentRequest { name, tools, sponsor, team, self_settle },
                        agent_key_lines,
                    )
                    .await
            }
            Self::Update { name, tools, sponsor, team, self_settle } => {
                let sponsor = sponsor.unwrap_or_default();
                session
                    .run(
                        UpdateAgentRequest { name, tools, sponsor, team, self_settle },
                        did("Updated"),
                    )
                    .await
            }
            Self::Block { name } => session.run(BlockAgentRequest { name }, did("Blocked")).await,
            Self::Unblock { name } => {
                session.run(UnblockAgentRequest { name }, did("Unblocked")).await
            }
            Self::RotateKey { name } => {
                session.run(RotateAgentKeyRequest { name }, agent_key_lines).await
            }
            Self::Import(import) => {
                import.run(session, |csv, dry_run| ImportAgentsRequest { csv, dry_run }).await
            }
            Self::List => {
                let row = |agent: Agent| {
                    let status = match (agent.blocked, agent.self_settle) {
                        (true, _) => "blocked",
                        (false, true) => "active, self-settles",
                        (false, false) => "active",
                    };
                    vec![
                        agent.name,
                        agent.sponsor,
                        agent.team,
                        agent.tools.join(", "),
                        status.into(),
                    ]
                };
                let header = ["NAME", "SPONSOR", "TEAM", "TOOLS", "STATUS"];
                let empty = "No agents. Try `outlay init`.";
                session.table(ListAgentsRequest::default(), &header, empty, row).await
            }
        }
    }
}

pub fn agent_key_lines(issued: &AgentKey) -> Vec<String> {
    let name = issued.agent.as_ref().map_or("", |agent| &agent.name);
    shown_once(
        format!("The key of agent {name}. It is shown only now:"),
        "OUTLAY_AGENT_KEY",
        &issued.key,
    )
}
