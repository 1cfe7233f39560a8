//! Real PostgreSQL and Redis servers, with their default settings.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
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
    pub port: u16,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        let folder = private_folder()?;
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

    /// Another server with a copy of this one's data as it is now. A standby goes on following it.
    pub fn copy(&self, as_standby: bool) -> Result<Self> {
        let folder = private_folder()?;
        let mut backup = client("pg_basebackup", folder.path(), self.port)?;
        run(backup
            .args(["--checkpoint=fast", "--no-sync", "-D", "data"])
            .args(as_standby.then_some("--write-recovery-conf")))?;
        let (port, daemon) = on_free_port(|port| serve_postgres(folder.path(), port))?;
        Ok(Self {
            daemon,
            port,
            databases: AtomicU32::new(self.databases.load(Ordering::Relaxed)),
            folder,
        })
    }

    /// Stops, and starts again at the address of a server that has gone, as a failover or a restore does.
    pub fn take_over_from(&mut self, gone: &Self) -> Result<()> {
        self.daemon.stop("INT")?;
        drop(fs::remove_file(self.folder.path().join("data/standby.signal")));
        self.port = gone.port;
        self.restart()
    }

    /// Gives it a file in its data folder, which only it can read.
    pub fn install(&self, name: &str, text: &str) -> Result<()> {
        let file = self.folder.path().join("data").join(name);
        let owner = self.folder.path().metadata()?;
        fs::write(&file, text)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600))?;
        Ok(chown(&file, Some(owner.uid()), None)?)
    }

    /// Runs one of PostgreSQL's client programs against it.
    pub fn run_client(&self, name: &str, arguments: &[&str]) -> Result<()> {
        run(client(name, self.folder.path(), self.port)?.args(arguments))
    }

    /// Starts it again after `daemon.stop`, with the same data and port.
    pub fn restart(&mut self) -> Result<()> {
        self.daemon = serve_postgres(self.folder.path(), self.port)?;
        Ok(())
    }
}

impl Redis {
    pub fn start() -> Result<Self> {
        Self::start_with("")
    }

    /// With more lines in its configuration file. A line `sentinel …` makes it a sentinel.
    pub fn start_with(settings: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("redis.conf"), settings)?;
        let (port, daemon) = on_free_port(|port| serve_redis(folder.path(), port))?;
        Ok(Self { daemon, port, folder })
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Starts it again after `daemon.stop`, empty and on the same port.
    pub fn restart(&mut self) -> Result<()> {
        self.daemon = serve_redis(self.folder.path(), self.port)?;
        Ok(())
    }
}

fn private_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("outlay-postgres-").tempdir()?;
    if folder.path().metadata()?.uid() == 0 {
        chown(folder.path(), Some(NOBODY), Some(NOBODY))?;
    }
    Ok(folder)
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

fn serve_redis(folder: &Path, port: u16) -> Result<Daemon> {
    // Another server that speaks the protocol, such as `valkey-server`, can take its place.
    let mut command =
        Command::new(std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()));
    let is_sentinel = fs::read_to_string(folder.join("redis.conf"))?.contains("sentinel ");
    command.current_dir(folder).arg("redis.conf").args(is_sentinel.then_some("--sentinel"));
    command
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
        .stdout(Stdio::null());
    let mut daemon = Daemon::spawn(&mut command, "KILL", Some(folder))?;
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
