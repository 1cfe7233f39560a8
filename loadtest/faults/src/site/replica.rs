//! One replica of a service, which can be killed and started again behind the same links.

use std::{
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result};
use outlay_testbed::Outlay;

use super::{clocks::Clock, open_log};
use crate::proxy::{Mode, Proxy};

pub struct Replica {
    command: Command,
    log: PathBuf,
    process: Outlay,
    /// Every link that leads to it.
    pub links: Vec<Proxy>,
}

impl Replica {
    pub fn start(command: Command, log: PathBuf) -> Result<Self> {
        let process = serve(&command, &log)?;
        Ok(Self { command, log, process, links: Vec::new() })
    }

    /// The URL of a new link to it.
    pub fn link(&mut self) -> Result<String> {
        Ok(self.links.push_mut(Proxy::to(&self.process.url)?).url())
    }

    pub fn kill_for(&mut self, hold: Duration) -> Result<()> {
        self.process.daemon.stop("KILL")?;
        // So that callers are refused, as they would be by the dead process's own port.
        self.links.iter().for_each(|link| link.set(Mode::Cut));
        sleep(hold);
        self.process = serve(&self.command, &self.log)?;
        self.links.iter().try_for_each(|link| link.aim(&self.process.url))
    }

    /// Another process with the same settings.
    pub fn twin(&self) -> Result<Outlay> {
        serve(&self.command, &self.log)
    }

    pub fn process(&self) -> &Outlay {
        &self.process
    }
}

/// Runs a copy, since starting a command changes it.
fn serve(command: &Command, log: &Path) -> Result<Outlay> {
    let mut copy = Outlay::command(command.get_program().as_ref());
    let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
    copy.args(command.get_args()).envs(variables).stderr(open_log(log)?);
    let process = Outlay::start(&mut copy).with_context(|| format!("see {}", log.display()))?;
    Clock::unlink_shared_memory(process.daemon.id());
    Ok(process)
}
