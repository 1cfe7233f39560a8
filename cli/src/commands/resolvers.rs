//! The endpoints that resolve tools' previews.

use anyhow::Result;
use outlay_api::v1::*;

use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register a tool's resolver, and print the secret that signs the calls to it
    Set {
        tool: String,
        /// Where Outlay posts the action; the JSON that it answers is the preview
        #[arg(long)]
        url: String,
    },
    /// Remove a tool's resolver
    Remove { tool: String },
    /// List resolvers
    List,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Set { tool, url } => {
                let heading = format!(
                    "Calls to the resolver of {tool} are signed with this. It is shown only now:"
                );
                session
                    .run(SetResolverRequest { tool, url }, |set| {
                        vec![heading, String::new(), format!("  {}", set.secret)]
                    })
                    .await
            }
            Self::Remove { tool } => {
                session
                    .run(RemoveResolverRequest { tool }, |resolver| {
                        vec![format!("Removed the resolver of {}.", resolver.tool)]
                    })
                    .await
            }
            Self::List => {
                let row = |resolver: Resolver| vec![resolver.tool, resolver.url];
                session
                    .table(ListResolversRequest::default(), &["TOOL", "URL"], "No resolvers.", row)
                    .await
            }
        }
    }
}
