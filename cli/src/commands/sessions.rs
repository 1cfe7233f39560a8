//! Signing in and out, and going between the terminal and the browser.

use std::time::Duration;

use anyhow::{Context, Result};
use outlay_api::{v1::*, word};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{arguments::Workspace, tokens::token_lines};
use crate::{
    output::{Output, instant},
    session,
};

const BROWSER_WAIT: Duration = Duration::from_secs(600);
const REQUEST_BYTES_MAX: u64 = 64 * 1024;
const RETURNED: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nGo back to your terminal. You can close this tab.\n";

#[derive(clap::Args)]
pub struct Login {
    /// The one-time code that you were given [default: sign in through the browser]
    invite: Option<String>,
    /// Print a link to open on any machine, and ask for the code that it shows
    #[arg(long, conflicts_with = "invite")]
    no_browser: bool,
}

#[derive(clap::Args)]
pub struct Console {
    /// With the operator key, the member to sign in as
    #[arg(long = "as", value_name = "EMAIL")]
    email: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your sessions and passkeys, or as an owner anyone's
    List { email: Option<String> },
    /// End a session; by default, this one
    End { id: Option<String> },
    /// Remove a lost passkey: someone else's as an owner, or your own with a minted token
    RemovePasskey {
        #[arg(allow_hyphen_values = true)]
        id: String,
    },
}

impl Login {
    pub async fn run(self, session: &session::Session) -> Result<()> {
        let signed_in = match &self.invite {
            // The link of an invite serves as well.
            Some(invite) => {
                session
                    .client_with(invite.rsplit('#').next().unwrap_or(invite))?
                    .call(LoginRequest::default())
                    .await?
            }
            None => self.through_browser(session).await?,
        };
        session.print::<LoginRequest>(&signed_in, &token_lines(&signed_in))
    }

    /// The code is no use without the secret, which never leaves this process but for the server.
    async fn through_browser(&self, session: &session::Session) -> Result<Session> {
        let (client, secret) = (session.client_with("")?, hex::encode(rand::random::<[u8; 32]>()));
        client.call(GetSignInOptionsRequest {}).await?;
        let link = session.link(&format!("cli?challenge={}", hex::encode(Sha256::digest(&secret))));
        let code = if self.no_browser {
            session
                .output
                .note(&format!("Open this, and then paste the code that it shows: {link}"));
            std::io::stdin().lines().next().context("no code was given")??
        } else {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let link = format!("{link}&port={}", listener.local_addr()?.port());
            session.output.note(&format!("Sign in with your browser: {link}"));
            open(&link);
            tokio::time::timeout(BROWSER_WAIT, returned_code(listener))
                .await
                .context("the browser did not come back")??
        };
        Ok(client.call(SignInWithCodeRequest { code, secret }).await?)
    }
}

impl Console {
    pub async fn run(self, session: &session::Session) -> Result<()> {
        let request = CreateSignInCodeRequest {
            email: self.email.unwrap_or_default(),
            workspace_id: self.workspace.id(),
            challenge: String::new(),
        };
        let code = session.client()?.call(request).await?.code;
        open_console(session.output, &session.link(""), &code)
    }
}

impl Command {
    pub async fn run(self, session: &session::Session) -> Result<()> {
        match self {
            Self::List { email } => {
                let lines = |listed: &ListSessionsResponse| {
                    let sessions = listed.sessions.iter().map(|one| {
                        let place = if one.in_browser { "browser" } else { "terminal" };
                        let method = word(one.method().as_str_name());
                        format!(
                            "{}  {place}, by {method}, from {} until {}",
                            one.id,
                            instant(one.create_time),
                            instant(one.expire_time)
                        )
                    });
                    sessions
                        .chain(listed.passkeys.iter().map(|one| {
                            format!(
                                "passkey {}  at {}, from {}",
                                one.id,
                                one.origin,
                                instant(one.create_time)
                            )
                        }))
                        .collect()
                };
                session.run(ListSessionsRequest { email: email.unwrap_or_default() }, lines).await
            }
            Self::End { id } => {
                session
                    .run(EndSessionRequest { id: id.unwrap_or_default() }, |ended| {
                        vec![format!("Ended {}.", ended.id)]
                    })
                    .await
            }
            Self::RemovePasskey { id } => {
                session
                    .run(RemovePasskeyRequest { id, signature: None }, |_| {
                        vec!["Removed the passkey.".into()]
                    })
                    .await
            }
        }
    }
}

/// `root` ends with a slash.
pub fn open_console(output: Output, root: &str, code: &str) -> Result<()> {
    let link = format!("{root}sign-in#code={code}");
    output.either(
        &json!({ "link": link }),
        &[format!("This link signs a browser in, once and within five minutes: {link}")],
    )?;
    if !output.json {
        open(&link);
    }
    Ok(())
}

/// The link has been printed, so having no browser is no fault. Opening one may not return.
fn open(link: &str) {
    let link = link.to_owned();
    let opening = std::thread::spawn(move || webbrowser::open(&link));
    (0..20)
        .take_while(|_| !opening.is_finished())
        .for_each(|_| std::thread::sleep(Duration::from_millis(50)));
}

/// A browser may open connections that it never uses, so each is read by itself.
async fn returned_code(listener: TcpListener) -> Result<String> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(connections.spawn(read_code(accepted?.0))),
            Some(read) = connections.join_next() => if let Ok(Some(code)) = read { return Ok(code) },
        }
    }
}

async fn read_code(mut stream: TcpStream) -> Option<String> {
    let mut lines = BufReader::new((&mut stream).take(REQUEST_BYTES_MAX)).lines();
    let code =
        lines.next_line().await.ok()??.strip_prefix("GET /?code=")?.split(' ').next()?.to_owned();
    while !lines.next_line().await.ok()??.is_empty() {}
    stream.write_all(RETURNED.as_bytes()).await.ok().map(|()| code)
}
