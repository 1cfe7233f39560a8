//! Outlay's own processes.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::Daemon;

/// One `outlay up` or `outlay serve`, ready for calls.
pub struct Outlay {
    pub daemon: Daemon,
    pub url: String,
    /// The line that it printed when it was ready.
    pub announcement: Value,
    again: Command,
}

/// Replicas of the four services.
pub struct Cluster {
    pub gateways: Vec<Outlay>,
    pub approvals: Vec<Outlay>,
    pub policies: Vec<Outlay>,
    pub ledgers: Vec<Outlay>,
    pub operator_key: String,
}

#[derive(Clone, Copy)]
pub enum Wiring {
    /// Each replica knows all those of the next service, as in production.
    Shared,
    /// Each knows only its own, so that replicas race for one workspace at every level.
    Apart,
}

impl Outlay {
    /// The binary, with none of the user's settings.
    pub fn command(binary: &Path) -> Command {
        let mut command = Command::new(binary);
        command.env_clear();
        command
    }

    /// Runs a command that serves, on a free port unless `OUTLAY_LISTEN` is set.
    pub fn start(command: &mut Command) -> Result<Self> {
        if !command.get_envs().any(|(name, _)| name == "OUTLAY_LISTEN") {
            command.env("OUTLAY_LISTEN", "127.0.0.1:0");
        }
        let mut again = Self::command(command.get_program().as_ref());
        again
            .args(command.get_args())
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut daemon = Daemon::spawn(command.arg("--json").stdout(Stdio::piped()), "KILL", None)?;
        let line = BufReader::new(daemon.stdout()?)
            .lines()
            .next()
            .context("outlay ended before it was ready")??;
        let announcement: Value = serde_json::from_str(&line)?;
        let url = announcement["url"].as_str().context("outlay announced no URL")?.into();
        Ok(Self { daemon, url, announcement, again })
    }

    /// Stops it, and starts it again at the same address.
    pub fn restart(&mut self) -> Result<()> {
        anyhow::ensure!(self.daemon.stop("TERM")?.success(), "it did not stop cleanly");
        let address = self.url.rsplit('/').next().unwrap_or_default();
        *self = Self::start(self.again.env("OUTLAY_LISTEN", address))?;
        Ok(())
    }
}

impl Cluster {
    /// `environment` names the root key and the stores, and is given to every process.
    pub fn start(
        binary: &Path,
        environment: &[(&str, &str)],
        replicas: usize,
        wiring: Wiring,
    ) -> Result<Self> {
        let command = || {
            let mut command = Outlay::command(binary);
            command.envs(environment.iter().copied());
            command
        };
        let serve = |role: &str, links: &[(&str, &[Outlay])]| {
            let replica = |index: usize| {
                let mut command = command();
                for (flag, peers) in links {
                    let peers = match wiring {
                        Wiring::Shared => peers,
                        Wiring::Apart => &peers[index..=index],
                    };
                    let urls: Vec<_> = peers.iter().map(|peer| peer.url.as_str()).collect();
                    command.env(flag, urls.join(","));
                }
                Outlay::start(command.args(["serve", role]))
            };
            // At the same moment, as an orchestrator starts them.
            std::thread::scope(|scope| {
                let starting: Vec<_> =
                    (0..replicas).map(|index| scope.spawn(move || replica(index))).collect();
                starting
                    .into_iter()
                    .map(|thread| thread.join().ok().context("a start panicked")?)
                    .collect::<Result<Vec<_>>>()
            })
        };
        let ledgers = serve("ledger", &[])?;
        let policies = serve("policy", &[("OUTLAY_LEDGER_URL", &ledgers)])?;
        let approvals = serve("approval", &[("OUTLAY_POLICY_URL", &policies)])?;
        let gateways = serve(
            "gateway",
            &[("OUTLAY_POLICY_URL", &policies), ("OUTLAY_APPROVAL_URL", &approvals)],
        )?;
        let operator_key =
            String::from_utf8(command().arg("operator-key").output()?.stdout)?.trim().into();
        Ok(Self { gateways, approvals, policies, ledgers, operator_key })
    }
}
