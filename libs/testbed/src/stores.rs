//! Real PostgreSQL and Redis servers, with their default settings.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::daemon::{Daemon, on_free_port};

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub daemon: Daemon,
    port: u16,
    databases: AtomicU32,
    folder: TempDir,
}

pub struct Redis {
    pub daemon: Daemon,
    port: u16,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("outlay-postgres-").tempdir()?;
        if folder.path().metadata()?.uid() == 0 {
            chown(folder.path(), Some(NOBODY), Some(NOBODY))?;
        }
        let settings =
            ["--username=outlay", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
        run(program("initdb", folder.path())?.args(settings))?;
        let (port, daemon) = on_free_port(|port| serve_postgres(folder.path(), port))?;
        Ok(Self { daemon, port, databases: AtomicU32::new(0), folder })
    }

    /// The URL of a new, empty database.
    pub fn create_database(&self) -> Result<String> {
        let name = format!("outlay{}", self.databases.fetch_add(1, Ordering::Relaxed));
        run(client("createdb", self.folder.path(), self.port)?.arg(&name))?;
        Ok(format!("postgres://outlay@127.0.0.1:{}/{name}", self.port))
    }

    /// Starts it again after `daemon.stop`, with the same data and port.
    pub fn restart(&mut self) -> Result<()> {
        self.daemon = serve_postgres(self.folder.path(), self.port)?;
        Ok(())
    }
}

impl Redis {
    pub fn start() -> Result<Self> {
        let (port, daemon) = on_free_port(serve_redis)?;
        Ok(Self { daemon, port })
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Starts it again after `daemon.stop`, empty and on the same port.
    pub fn restart(&mut self) -> Result<()> {
        self.daemon = serve_redis(self.port)?;
        Ok(())
    }
}

fn serve_postgres(folder: &Path, port: u16) -> Result<Daemon> {
    let log = folder.join("log");
    let mut command = program("postgres", folder)?;
    command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-c", "unix_socket_directories="]);
    let mut daemon = Daemon::spawn(
        command.stdout(Stdio::null()).stderr(File::create(&log)?),
        "QUIT",
        Some(folder),
    )?;
    daemon
        .wait_until(|| client("pg_isready", folder, port).and_then(|mut ask| run(&mut ask)).is_ok())
        .with_context(|| {
            format!("PostgreSQL did not start: {}", fs::read_to_string(&log).unwrap_or_default())
        })?;
    Ok(daemon)
}

fn serve_redis(port: u16) -> Result<Daemon> {
    let mut command = Command::new("redis-server");
    command
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
        .stdout(Stdio::null());
    let mut daemon = Daemon::spawn(&mut command, "KILL", None)?;
    let ping = || -> std::io::Result<bool> {
        let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, [0; 5]);
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        stream.write_all(b"PING\r\n")?;
        stream.read_exact(&mut reply).map(|()| &reply == b"+PONG")
    };
    daemon.wait_until(|| ping().unwrap_or(false)).context("Redis did not start")?;
    Ok(daemon)
}

/// One of PostgreSQL's programs, run as the owner of `folder` and with none of the user's settings.
fn program(name: &str, folder: &Path) -> Result<Command> {
    let mut command = Command::new(postgres_folder().join(name));
    let path = std::env::var_os("PATH").unwrap_or_default();
    command
        .env_clear()
        .env("PATH", path)
        .env("LC_ALL", "C")
        .env("PGDATA", folder.join("data"))
        .current_dir(folder);
    if folder.metadata()?.uid() == NOBODY {
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}

fn client(name: &str, folder: &Path, port: u16) -> Result<Command> {
    let mut command = program(name, folder)?;
    command.args(["--host=127.0.0.1", "--username=outlay", &format!("--port={port}")]);
    Ok(command)
}

/// Debian keeps the server's programs off the PATH, where other systems have them.
fn postgres_folder() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max()
        .unwrap_or_default()
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let ran = command
        .output()
        .with_context(|| format!("cannot run {program}; scripts/test installs it"))?;
    ensure!(ran.status.success(), "{program} failed: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(())
}
