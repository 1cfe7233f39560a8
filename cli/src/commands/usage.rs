//! How full the caps are.

use anyhow::Result;
use outlay_api::{v1, word};

use super::files::Import;
use crate::{output::instant, session::Session};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Usage {
    /// Only the caps that bind this agent
    #[arg(long)]
    agent: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Count payments made before Outlay; columns: agent, tool, amount, currency, date, and
    /// optionally payee, destination, reference, quantities
    Import(Import),
}

impl Usage {
    pub async fn run(self, session: &Session) -> Result<()> {
        if let Some(Command::Import(import)) = self.command {
            return import
                .run(session, |csv, dry_run| v1::ImportUsageRequest { csv, dry_run })
                .await;
        }
        let request =
            v1::ListUsageRequest { agent: self.agent.unwrap_or_default(), ..Default::default() };
        let row = |usage: v1::Usage| {
            let mut rule = usage.rule.clone();
            if usage.scope() == v1::Scope::Member {
                rule += &format!(" ({} {})", word(usage.scope().as_str_name()), usage.name);
            }
            if usage.per() == v1::Window::Spend {
                return vec![rule];
            }
            let alert = if usage.alert_percent > 0 {
                format!("past {}%", usage.alert_percent)
            } else {
                String::new()
            };
            vec![rule, usage.used, usage.held, usage.left, instant(usage.reset_time), alert]
        };
        let empty = "No cap binds anything, so every spend is denied. Try `outlay init`.";
        session
            .table(request, &["CAP", "USED", "HELD", "LEFT", "RESETS", "ALERT"], empty, row)
            .await
    }
}
