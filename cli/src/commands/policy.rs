//! The policy file and its versions.

use std::{env, fs, path::PathBuf, process};

use anyhow::{Context, Result, bail, ensure};
use outlay_api::v1::{get_policy_request::Which, *};
use outlay_rules::admin::policy::diff;

use super::{files::read_text, rehearsals};
use crate::{output::instant, session::Session};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Replace the policy with a YAML file's; "-" reads standard input
    Apply {
        file: PathBuf,
        /// Refuse unless this is the version in force
        #[arg(long, value_name = "VERSION")]
        base_version: Option<i64>,
    },
    /// Open the policy in $EDITOR, and apply it unless someone has changed it meanwhile
    Edit,
    /// Print the policy in force
    Show {
        /// A version's number, `proposed` or `shadow`, in its place
        #[arg(value_parser = which)]
        version: Option<Which>,
    },
    /// List the versions that have been in force
    History,
    /// Show how one policy differs from another
    Diff {
        /// A version's number, `proposed`, `shadow` or a file
        from: String,
        /// The same. With only one given, it is compared with the policy in force
        to: Option<String>,
    },
    /// Apply an earlier version again, as a new one
    Rollback { version: i64 },
    /// Put in force a looser policy that someone else has proposed
    Confirm { version: i64 },
    #[command(flatten)]
    Rehearse(rehearsals::Command),
    /// Print the policy file's JSON Schema, for editors (offline)
    Schema,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let output = session.output;
        match self {
            Self::Apply { file, base_version } => {
                apply(session, read_text(&file)?, base_version).await
            }
            Self::Edit => edit(session).await,
            Self::Show { version } => {
                let policy = get(session, version).await?;
                if output.json {
                    return session.print::<GetPolicyRequest>(&policy, &[]);
                }
                output.note(&format!("Version {}, by {}:", policy.version, policy.author));
                policy.loosens.iter().for_each(|way| output.note(&format!("  {way}")));
                Ok(output.file(&policy.source)?)
            }
            Self::History => {
                let row = |policy: PolicyVersion| {
                    vec![
                        policy.version.to_string(),
                        instant(policy.create_time),
                        policy.author,
                        policy.confirmer,
                    ]
                };
                let header = ["VERSION", "APPLIED", "BY", "CONFIRMED BY"];
                session
                    .table(
                        ListPolicyVersionsRequest::default(),
                        &header,
                        "No policy has been applied.",
                        row,
                    )
                    .await
            }
            Self::Diff { from, to } => {
                let (from, to) = to.map_or((None, from.clone()), |to| (Some(from), to));
                let old = source(session, from.as_deref()).await?;
                let new = source(session, Some(&to)).await?;
                let diff = diff(&old, &new, [from.as_deref().unwrap_or("in force"), &to]);
                Ok(if output.json {
                    output.either(&serde_json::json!({ "diff": diff }), &[])
                } else {
                    output.file(&diff)
                }?)
            }
            Self::Rollback { version } => {
                let in_force = get(session, None).await?.version;
                apply(
                    session,
                    get(session, Some(Which::Version(version))).await?.source,
                    Some(in_force),
                )
                .await
            }
            Self::Confirm { version } => {
                announce(session, &session.client()?.call(ConfirmPolicyRequest { version }).await?)
            }
            Self::Rehearse(command) => command.run(session).await,
            Self::Schema => {
                Ok(output.file(&format!("{:#}\n", outlay_rules::policy::file::schema()))?)
            }
        }
    }
}

pub async fn get(session: &Session, which: Option<Which>) -> Result<PolicyVersion> {
    Ok(session.client()?.call(GetPolicyRequest { which }).await?)
}

async fn apply(session: &Session, source: String, base_version: Option<i64>) -> Result<()> {
    announce(session, &session.client()?.call(ApplyPolicyRequest { source, base_version }).await?)
}

/// A policy that is only proposed is a failure, so that no script takes it to be in force.
fn announce(session: &Session, policy: &PolicyVersion) -> Result<()> {
    let (version, is_in_force) = (policy.version, policy.loosens.is_empty());
    let lines = if is_in_force {
        vec![format!("Version {version} of the policy is in force.")]
    } else {
        policy.loosens.clone()
    };
    session.print::<GetPolicyRequest>(policy, &lines)?;
    if !session.output.json {
        policy
            .warnings
            .iter()
            .for_each(|warning| session.output.note(&format!("warning: {warning}")));
    }
    ensure!(
        is_in_force,
        "it is looser, so it is proposed and not in force. Another admin must read `outlay policy diff proposed`, \
         then run `outlay policy confirm {version}`"
    );
    Ok(())
}

async fn edit(session: &Session) -> Result<()> {
    let policy = get(session, None).await?;
    let file = tempfile::Builder::new().prefix("outlay-policy-").suffix(".yaml").tempfile()?;
    fs::write(&file, &policy.source)?;
    // The variable may hold flags too, so a shell splits it. The path is passed apart from it.
    let editor = env::var("VISUAL").or(env::var("EDITOR")).unwrap_or_else(|_| "vi".into());
    let ended = process::Command::new("sh")
        .args(["-c", &format!("{editor} \"$0\"")])
        .arg(file.path())
        .status()?;
    if !ended.success() {
        bail!("{editor} ended with {ended}, so nothing was applied");
    }
    let applied =
        async { apply(session, read_text(file.path())?, Some(policy.version)).await }.await;
    applied.or_else(|error| {
        session.output.note(&format!("Your edit is kept in {}.", file.keep()?.1.display()));
        Err(error)
    })
}

/// The text of a version or a file; by default, of the policy in force.
async fn source(session: &Session, name: Option<&str>) -> Result<String> {
    match name.map(|name| (name, which(name))) {
        Some((file, Err(_))) => read_text(file.as_ref()),
        named => Ok(get(session, named.and_then(|(_, which)| which.ok())).await?.source),
    }
}

fn which(text: &str) -> Result<Which> {
    match text {
        "proposed" => Ok(Which::Proposed(true)),
        "shadow" => Ok(Which::Shadow(true)),
        _ => text
            .parse()
            .map(Which::Version)
            .ok()
            .context("give a version's number, `proposed` or `shadow`"),
    }
}
