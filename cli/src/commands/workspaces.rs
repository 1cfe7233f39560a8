//! The operator's workspaces.

use anyhow::Result;
use outlay_api::v1::*;

use super::members::invite_lines;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a workspace and invite its owner
    Create {
        name: String,
        #[arg(long, value_name = "EMAIL")]
        owner: String,
    },
    /// List workspaces
    List,
    /// Refuse all of a workspace's agents and withdraw what is open; no member can lift it
    Suspend { id: String },
    /// Lift a suspension
    Resume { id: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let status =
            |listing: &WorkspaceListing| if listing.suspended { "suspended" } else { "active" };
        let told =
            |listing: &WorkspaceListing| vec![format!("{} is {}.", listing.id, status(listing))];
        match self {
            Self::Create { name, owner } => {
                session
                    .run(CreateWorkspaceRequest { name, owner }, |created| {
                        invite_lines(
                            session,
                            format!("Created workspace {}.", created.id),
                            &created.invite,
                        )
                    })
                    .await
            }
            Self::List => {
                let row = |listing: WorkspaceListing| {
                    vec![
                        listing.id.clone(),
                        status(&listing).into(),
                        listing.name,
                        listing.external_id,
                    ]
                };
                session
                    .table(
                        ListWorkspacesRequest::default(),
                        &["ID", "STATUS", "NAME", "EXTERNAL ID"],
                        "No workspaces.",
                        row,
                    )
                    .await
            }
            Self::Suspend { id } => {
                session.run(SuspendWorkspaceRequest { workspace_id: id }, told).await
            }
            Self::Resume { id } => {
                session.run(ResumeWorkspaceRequest { workspace_id: id }, told).await
            }
        }
    }
}
