//! The policy file, and how full its caps are.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use outlay_api::{v1, word};

use crate::{output::instant, session::Session};

/// The gateway takes no larger request, so there is no point in reading on.
const FILE_BYTES_MAX: u64 = 1024 * 1024;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Replace the policy with a YAML file's; "-" reads standard input
    Apply {
        file: PathBuf,
        /// Refuse unless this is the version in force
        #[arg(long, value_name = "VERSION")]
        base_version: Option<i64>,
    },
    /// Print the policy in force
    Show,
}

#[derive(clap::Args)]
pub struct Usage {
    /// Only the caps that bind this agent
    #[arg(long)]
    agent: Option<String>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let output = session.output;
        match self {
            Self::Apply { file, base_version } => {
                let request = v1::ApplyPolicyRequest { source: read_text(&file)?, base_version };
                let lines = |applied: &v1::PolicyVersion| {
                    applied
                        .warnings
                        .iter()
                        .for_each(|warning| output.note(&format!("warning: {warning}")));
                    vec![format!("Version {} of the policy is in force.", applied.version)]
                };
                session.run(request, lines).await
            }
            Self::Show => {
                let policy = session.client()?.call(v1::GetPolicyRequest {}).await?;
                if output.json {
                    return session.print::<v1::GetPolicyRequest>(&policy, &[]);
                }
                output.note(&format!("Version {}, applied by {}:", policy.version, policy.author));
                Ok(output.file(&policy.source)?)
            }
        }
    }
}

impl Usage {
    pub async fn run(self, session: &Session) -> Result<()> {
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
            vec![rule, usage.used, usage.held, usage.left, instant(usage.reset_time)]
        };
        let empty = "No cap binds anything, so every spend is denied. Try `outlay init`.";
        session.table(request, &["CAP", "USED", "HELD", "LEFT", "RESETS"], empty, row).await
    }
}

fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = match file.to_str() {
        Some("-") => io::stdin().take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes),
        _ => {
            File::open(file).and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        }
    };
    let size = read.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(u64::try_from(size)? <= FILE_BYTES_MAX, "{} is larger than 1 MiB", file.display());
    String::from_utf8(bytes)
        .with_context(|| format!("{} is not UTF-8; save it as UTF-8", file.display()))
}
