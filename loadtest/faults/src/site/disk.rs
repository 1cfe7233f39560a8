//! A disk that can really be filled, without root: a tmpfs in a user namespace.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use outlay_testbed::{Daemon, Outlay};
use tempfile::TempDir;

use super::output_of;

const SIZE: &str = "4g";
/// The process keeps the namespace, and so the data, while the server is dead.
const MOUNT: &str =
    r#"mount -t tmpfs -o "size=$1" tmpfs "$0" && : >"$0/ready" && exec sleep infinity"#;
/// A tmpfs cannot shrink below what it holds, and that grows meanwhile. A ballast takes the rest.
const SHRUNK: &str = r#"$(($(du -sk "$0" | cut -f1) + 16384))k"#;

pub struct Disk {
    keeper: Daemon,
    mount_point: TempDir,
}

impl Disk {
    pub fn mount() -> Result<Self> {
        let mount_point = TempDir::with_prefix("outlay-disk-")?;
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", MOUNT]);
        let keeper = Daemon::spawn(unshare.arg(mount_point.path()).arg(SIZE), "KILL", None)?;
        let mut disk = Self { keeper, mount_point };
        let ready = disk.seen_from_outside("ready");
        disk.keeper.wait_until(|| ready.exists()).context("a full disk needs user namespaces")?;
        Ok(disk)
    }

    /// Where the programs of `command` find it.
    pub fn path(&self) -> &Path {
        self.mount_point.path()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Outlay::command("nsenter".as_ref());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["--user", "--mount", "--preserve-credentials", "--target"]);
        command.arg(self.keeper.id().to_string()).arg(program.as_ref());
        command
    }

    pub fn fill(&self) -> Result<()> {
        self.resize(SHRUNK)?;
        let mut ballast = File::create(self.seen_from_outside("ballast"))?;
        let written = io::copy(&mut io::repeat(0).take(64 << 20), &mut ballast);
        ensure!(
            written.is_err_and(|error| error.kind() == ErrorKind::StorageFull),
            "it did not fill"
        );
        Ok(())
    }

    pub fn make_room(&self) -> Result<()> {
        fs::remove_file(self.seen_from_outside("ballast"))?;
        self.resize(SIZE)
    }

    fn resize(&self, size: &str) -> Result<()> {
        // The options in force name a user from outside the namespace, so they cannot be given again.
        let remount = format!(r#"mount --options-mode ignore -o "remount,size={size}" "$0""#);
        output_of(self.command("sh").args(["-c", &remount]).arg(self.path())).map(drop)
    }

    fn seen_from_outside(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.keeper.id(), self.path().display()).into()
    }
}
