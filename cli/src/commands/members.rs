//! Members, and their invites.

use anyhow::Result;
use outlay_api::{v1::*, word};

use super::{
    arguments::{money, one_of},
    files::Import,
};
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Invite a person
    Add {
        email: String,
        #[arg(long, ignore_case = true, value_parser = one_of(Role::as_str_name))]
        role: i32,
    },
    /// Change a member's role
    SetRole {
        email: String,
        #[arg(ignore_case = true, value_parser = one_of(Role::as_str_name))]
        role: i32,
    },
    /// Change the bounds on what a member may approve; what is left out stays as it is
    SetLimits {
        email: String,
        /// The largest spend that they may approve, such as '500 USD'; repeat for each currency
        #[arg(long = "limit", value_name = "SUM", value_parser = money)]
        approval_limits: Vec<Money>,
        /// A tool whose spends they may approve; repeat for more
        #[arg(long = "tool", value_name = "TOOL", value_delimiter = ',')]
        tools: Vec<String>,
        /// Lift the bound on amounts
        #[arg(long, conflicts_with = "approval_limits")]
        any_amount: bool,
        /// Lift the bound on tools
        #[arg(long, conflicts_with = "tools")]
        any_tool: bool,
    },
    /// Remove a member; the agents that they sponsor are denied until they get another sponsor
    Remove { email: String },
    /// Invite people or set their roles, all or none; columns: email, role
    Import(Import),
    /// List members
    List,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let role = |member: &Member| word(member.role().as_str_name());
        match self {
            Self::Add { email, role } => {
                let heading = format!("Invited {email}.");
                session
                    .run(AddMemberRequest { email, role }, |added| {
                        invite_lines(session, heading, &added.invite)
                    })
                    .await
            }
            Self::SetRole { email, role: new } => {
                let lines = |member: &Member| {
                    vec![format!("{} now has the role {}.", member.email, role(member))]
                };
                session.run(SetMemberRoleRequest { email, role: new }, lines).await
            }
            Self::SetLimits { email, approval_limits, tools, any_amount, any_tool } => {
                let lines = |member: &Member| {
                    vec![format!("{} may approve {}.", member.email, limits(member))]
                };
                session
                    .run(
                        SetMemberLimitsRequest {
                            email,
                            tools,
                            approval_limits,
                            any_tool,
                            any_amount,
                        },
                        lines,
                    )
                    .await
            }
            Self::Remove { email } => {
                session
                    .run(RemoveMemberRequest { email }, |member| {
                        vec![format!("Removed {}.", member.email)]
                    })
                    .await
            }
            Self::Import(import) => {
                import.run(session, |csv, dry_run| ImportMembersRequest { csv, dry_run }).await
            }
            Self::List => {
                let row = |member: Member| {
                    vec![
                        member.email.clone(),
                        role(&member),
                        if member.joined { "signed in" } else { "invited" }.into(),
                        limits(&member),
                    ]
                };
                session
                    .table(
                        ListMembersRequest::default(),
                        &["EMAIL", "ROLE", "STATUS", "APPROVAL LIMITS"],
                        "No members.",
                        row,
                    )
                    .await
            }
        }
    }
}

pub fn invite_lines(session: &Session, heading: String, invite: &str) -> Vec<String> {
    let heading = format!("{heading} Pass on either of these; it works once, within 7 days:");
    vec![
        heading,
        String::new(),
        format!("  {}", session.link(&format!("invite#{invite}"))),
        format!("  outlay login {invite}"),
    ]
}

fn limits(member: &Member) -> String {
    let sums: Vec<_> = member.approval_limits.iter().map(Money::to_string).collect();
    let amount =
        if sums.is_empty() { "any amount".into() } else { format!("up to {}", sums.join(" or ")) };
    let tools = if member.tools.is_empty() { "any tool".into() } else { member.tools.join(", ") };
    format!("{amount}, through {tools}")
}
