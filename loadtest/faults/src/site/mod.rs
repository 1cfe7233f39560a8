//! The servers under test, and what can be done to them.

mod clocks;
mod cluster;
mod disk;
mod replica;
mod single;
mod stores;

use std::{
    fmt,
    fs::File,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
pub use cluster::Cluster;
use rand::rngs::StdRng;
pub use single::Single;

/// How long a fault may wait for the traffic that it is to hit.
const BITE_DEADLINE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    GatewayKilled,
    ApprovalKilled,
    PolicyKilled,
    LedgerKilled,
    PostgresRestarted,
    PostgresReadOnly,
    CommitReplyLost,
    RedisKilled,
    RedisFlushed,
    RedisOutOfMemory,
    RedisKeyMissing,
    RedisRestored,
    LinksCut,
    LinksDelayed,
    RepliesLost,
    ClocksApart,
    UpKilled,
    DiskFull,
    SecondProcess,
}

/// Where clients come in.
pub struct Entrance {
    pub urls: Vec<String>,
    pub operator_key: String,
}

pub trait Site {
    fn entrance(&self) -> Entrance;

    /// Causes a fault, keeps it for at least `hold`, and ends it.
    fn inject(&mut self, fault: Fault, hold: Duration, random: &mut StdRng) -> Result<()>;
}

impl Fault {
    pub fn is_sqlite(self) -> bool {
        matches!(self, Self::UpKilled | Self::DiskFull | Self::SecondProcess)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// A fault that no call met would be counted and prove nothing.
fn wait_for_bite(mut has_bitten: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + BITE_DEADLINE;
    while !has_bitten()? {
        ensure!(Instant::now() < deadline, "no call met it");
        sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ran = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} failed: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?.trim().into())
}

fn open_log(file: &Path) -> Result<File> {
    Ok(File::options().create(true).append(true).open(file)?)
}
