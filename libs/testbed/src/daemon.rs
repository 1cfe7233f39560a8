//! A child process that cannot outlive its parent.

use std::{
    net::TcpListener,
    path::Path,
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

const START_DEADLINE: Duration = Duration::from_secs(60);
/// Waits for its input to close, which happens however the parent dies. A static is never dropped,
/// so `Drop` alone would leave servers behind.
const WATCHDOG: &str =
    r#"trap '' INT; read -r _; kill -s "$1" "$2"; [ -z "$3" ] || { sleep 1; rm -rf "$3"; }"#;

pub struct Daemon {
    child: Child,
    watchdog: Child,
    signal: &'static str,
}

impl Daemon {
    /// `signal` ends it at once. `scratch` is a folder to remove if the parent dies.
    pub fn spawn(
        command: &mut Command,
        signal: &'static str,
        scratch: Option<&Path>,
    ) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let child = command
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot run {program}; scripts/test installs it"))?;
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG, "watchdog", signal, &child.id().to_string()])
            .args(scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, watchdog, signal })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, such as "TERM" or "KILL", and waits for the process to end.
    pub fn stop(&mut self, signal: &str) -> Result<ExitStatus> {
        // First, so that it can never signal an id that has been given to another process.
        self.watchdog.kill()?;
        self.watchdog.wait()?;
        if self.child.try_wait()?.is_none() {
            let sent = Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, signal, &self.id().to_string()])
                .status()?;
            ensure!(sent.success(), "cannot signal process {}", self.id());
        }
        Ok(self.child.wait()?)
    }

    pub(crate) fn stdout(&mut self) -> Result<ChildStdout> {
        self.child.stdout.take().context("the output is not piped")
    }

    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + START_DEADLINE;
        while !is_ready() {
            if let Some(status) = self.child.try_wait()? {
                bail!("it ended with {status}");
            }
            ensure!(Instant::now() < deadline, "it did not start in time");
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.stop(self.signal));
    }
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Starts a server on a free port. Another process may take the port first, so it tries a few.
pub fn on_free_port<T>(mut start: impl FnMut(u16) -> Result<T>) -> Result<(u16, T)> {
    let mut attempt = || {
        let port = free_port()?;
        Ok((port, start(port)?))
    };
    attempt().or_else(|_: anyhow::Error| attempt()).or_else(|_| attempt())
}
