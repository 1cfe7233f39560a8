//! A real, temporary `outlay up`, for your tests.

use std::{
    error::Error,
    ffi::OsStr,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use outlay_api::{Result, v1::*};
use tempfile::TempDir;

use crate::{AdminClient, AgentClient, Client, ExecutorClient};

/// It stops, and its data goes, when it is dropped.
pub struct TestServer {
    pub url: String,
    pub owner: AdminClient,
    client: Client,
    _process: Process,
}

struct Process {
    child: Child,
    _data: TempDir,
}

impl TestServer {
    /// Starts `binary` on a free loopback port, and applies a policy.
    pub async fn start(binary: impl AsRef<OsStr>, policy: &str) -> Result<Self, Box<dyn Error>> {
        let (data, mut command) = (TempDir::new()?, Command::new(binary));
        // None of the developer's settings, which may name real stores.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
            .args([
                "up",
                "--json",
                "--listen",
                "127.0.0.1:0",
                "--allow-egress",
                "127.0.0.1/32",
                "--data",
            ])
            .arg(data.path());
        let mut process = Process { child: command.stdout(Stdio::piped()).spawn()?, _data: data };
        let line = process.child.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        let ready: serde_json::Value =
            serde_json::from_str(&line.ok_or("outlay ended before it was ready")??)?;
        let [url, invite] =
            ["url", "invite"].map(|field| ready[field].as_str().unwrap_or_default());
        let client = Client::new(url, invite)?;
        let owner = AdminClient::new(
            client.with_credential(&client.call(LoginRequest::default()).await?.token)?,
        );
        owner.call(ApplyPolicyRequest { source: policy.into(), base_version: None }).await?;
        Ok(Self { url: url.into(), owner, client, _process: process })
    }

    pub async fn agent(&self, name: &str, tool: &str) -> Result<AgentClient> {
        let request = CreateAgentRequest {
            name: name.into(),
            tools: vec![tool.into()],
            ..Default::default()
        };
        self.client.with_credential(&self.owner.call(request).await?.key).map(AgentClient::new)
    }

    pub async fn executor(&self, name: &str, tool: &str) -> Result<ExecutorClient> {
        let request = CreateExecutorRequest { name: name.into(), tools: vec![tool.into()] };
        self.client.with_credential(&self.owner.call(request).await?.key).map(ExecutorClient::new)
    }

    pub async fn payee(&self, name: &str, destination: &str) -> Result<Payee> {
        self.owner
            .call(AddPayeeRequest {
                name: name.into(),
                destinations: vec![destination.into()],
                ..Default::default()
            })
            .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}
