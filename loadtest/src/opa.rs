//! OPA as a contender: an amount limit and a payee list, with no state and no decision log.

use std::{
    net::TcpStream,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use outlay_testbed::{Daemon, on_free_port};
use tempfile::TempDir;

use crate::{
    drive::Caller,
    wire::Wire,
    workload::{Ask, PAYEE, TOOL},
};

pub struct Opa {
    pub daemon: Daemon,
    url: String,
    _folder: TempDir,
}

pub struct Client(Wire);

impl Opa {
    pub fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        let rule = format!(
            "package spend\n\ndefault allow := false\n\nallow if {{\n  input.cents <= 500\n  input.payee in {{{PAYEE:?}, \"Example Data Co\"}}\n}}\n"
        );
        std::fs::write(folder.path().join("spend.rego"), rule)?;
        let (port, daemon) = on_free_port(|port| {
            let mut command = Command::new("opa");
            command.args([
                "run",
                "-s",
                "--h2c",
                "--skip-version-check",
                "--log-level=error",
                &format!("--addr=127.0.0.1:{port}"),
                "spend.rego",
            ]);
            let mut daemon =
                Daemon::spawn(command.current_dir(&folder).stdout(Stdio::null()), "KILL", None)?;
            daemon.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok()).map(|()| daemon)
        })
        .context("OPA did not start; put `opa` on PATH, as from conda-forge")?;
        Ok(Self {
            daemon,
            url: format!("http://127.0.0.1:{port}/v1/data/spend/allow"),
            _folder: folder,
        })
    }

    pub async fn callers(&self, count: usize) -> Result<Vec<Client>> {
        let wire = Wire::connect(&self.url, "application/json").await?;
        Ok((0..count).map(|index| Client(wire.for_caller(index))).collect())
    }
}

impl Caller for Client {
    async fn decide(&mut self, Ask { agent, key, cents, arguments }: Ask) -> Result<u64> {
        let arguments = serde_json::to_string(&arguments)?;
        let body = format!(
            r#"{{"input":{{"agent":"agent-{agent}","key":"{key}","tool":"{TOOL}","cents":{cents},"payee":"{PAYEE}","arguments":{arguments}}}}}"#
        );
        let answer = self.0.post(None, body.into()).await?;
        ensure!(
            answer.trim_ascii() == br#"{"result":true}"#,
            "a wrong answer: {}",
            answer.escape_ascii()
        );
        Ok(1)
    }
}
