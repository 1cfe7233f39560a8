//! `outlay up` on SQLite.

use std::{
    fs,
    path::{Path, PathBuf},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rand::rngs::StdRng;

use super::{Entrance, Fault, Site, disk::Disk, replica::Replica, wait_for_bite};
use crate::proxy::Mode;

/// What SQLite says of ENOSPC: in its log, and in that log's index.
const FULL: [&str; 2] = ["disk is full", "disk I/O error"];
/// Lets the clients of a link that was cut notice it.
const SWITCH: Duration = Duration::from_millis(50);

pub struct Single {
    server: Replica,
    disk: Disk,
    log: PathBuf,
    operator_key: String,
}

impl Single {
    pub fn start(binary: &Path, logs: &Path) -> Result<Self> {
        let (disk, log) = (Disk::mount()?, logs.join("up.log"));
        let mut command = disk.command(binary);
        command.args(["up", "--data"]).arg(disk.path().join("data"));
        let mut server = Replica::start(command, log.clone())?;
        // Two, so that half the calls can go to a second process.
        server.link()?;
        server.link()?;
        let key = server.process().announcement["operatorKey"].as_str();
        let operator_key = key.context("outlay announced no operator key")?.into();
        Ok(Self { server, disk, log, operator_key })
    }

    /// SQLite first writes over its old log, so this waits until it has met the end of the disk.
    fn fill_disk_for(&self, hold: Duration) -> Result<()> {
        let complaints = || -> Result<usize> {
            let log = fs::read_to_string(&self.log)?;
            Ok(FULL.iter().map(|words| log.matches(words).count()).sum())
        };
        let before = complaints()?;
        self.disk.fill()?;
        wait_for_bite(|| Ok(complaints()? > before))?;
        sleep(hold);
        self.disk.make_room()
    }

    /// It may refuse to start. If it starts, it takes half the calls and is then killed.
    fn run_second_process_for(&self, hold: Duration) -> Result<()> {
        let Ok(mut second) = self.server.twin() else {
            let log = fs::read_to_string(&self.log)?;
            let refusal = log.lines().rfind(|line| line.to_lowercase().starts_with("error"));
            println!(
                "A second process was refused: {}",
                refusal.context("it died without a word")?
            );
            return Ok(());
        };
        let link = &self.server.links[0];
        let switch_to = |url| {
            link.set(Mode::Cut);
            sleep(SWITCH);
            link.aim(url)
        };
        switch_to(&second.url)?;
        sleep(hold);
        second.daemon.stop("KILL")?;
        switch_to(&self.server.process().url)
    }
}

impl Site for Single {
    fn entrance(&self) -> Entrance {
        let urls = self.server.links.iter().map(|link| link.url()).collect();
        Entrance { urls, operator_key: self.operator_key.clone() }
    }

    fn inject(&mut self, fault: Fault, hold: Duration, _: &mut StdRng) -> Result<()> {
        match fault {
            Fault::UpKilled => self.server.kill_for(hold),
            Fault::DiskFull => self.fill_disk_for(hold),
            Fault::SecondProcess => self.run_second_process_for(4 * hold),
            _ => bail!("it cannot go with --sqlite"),
        }
    }
}
