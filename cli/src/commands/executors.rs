//! The programs that move the money.

use anyhow::Result;
use outlay_api::v1::*;

use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an executor and print its key, once
    #[command(override_usage = "outlay executor create <NAME> --tool <TOOL>...")]
    Create {
        name: String,
        /// A tool that it pays for; repeat for more
        #[arg(long = "tool", value_name = "TOOL", required = true, num_args = 1.., value_delimiter = ',')]
        tools: Vec<String>,
    },
    /// Replace an executor's key
    RotateKey { name: String },
    /// Remove an executor; new spends through tools that no other serves become self-paid
    Remove { name: String },
    /// List executors
    List,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { name, tools } => {
                session.run(CreateExecutorRequest { name, tools }, key_lines).await
            }
            Self::RotateKey { name } => {
                session.run(RotateExecutorKeyRequest { name }, key_lines).await
            }
            Self::Remove { name } => {
                session
                    .run(RemoveExecutorRequest { name }, |executor| {
                        vec![format!("Removed executor {}.", executor.name)]
                    })
                    .await
            }
            Self::List => {
                let row = |executor: Executor| vec![executor.name, executor.tools.join(", ")];
                let empty = "No executors, so every spend is self-paid.";
                session.table(ListExecutorsRequest::default(), &["NAME", "TOOLS"], empty, row).await
            }
        }
    }
}

fn key_lines(issued: &ExecutorKey) -> Vec<String> {
    let name = issued.executor.as_ref().map_or("", |executor| &executor.name);
    // No `export`: pasted here, it would replace the token of whoever made the key.
    let heading = format!(
        "The key of executor {name}, for that program's environment. It is shown only now:"
    );
    vec![heading, String::new(), format!("  OUTLAY_TOKEN={}", issued.key)]
}
