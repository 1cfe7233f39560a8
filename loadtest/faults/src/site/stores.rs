//! The faults of PostgreSQL and Redis, which are caused with their own clients.

use std::{
    fs,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use anyhow::{Result, ensure};
use outlay_testbed::{Daemon, Postgres};
use rand::{rngs::StdRng, seq::IndexedRandom};
use tempfile::TempDir;

use super::{output_of, wait_for_bite};
use crate::proxy::free_port;

pub struct Database {
    server: Postgres,
    pub url: String,
}

/// Unlike the testbed's, it has a folder to keep a snapshot in.
pub struct Redis {
    daemon: Daemon,
    port: u16,
    folder: TempDir,
}

impl Database {
    pub fn start() -> Result<Self> {
        let server = Postgres::start()?;
        let database = Self { url: server.create_database()?, server };
        // Bounds the log that a restart replays, so that the fault is short.
        database.set("max_wal_size", "128MB")?;
        Ok(database)
    }

    /// An immediate shutdown, after which it recovers as from a crash.
    pub fn crash_for(&mut self, hold: Duration) -> Result<()> {
        self.server.daemon.stop("QUIT")?;
        sleep(hold);
        self.server.restart()
    }

    pub fn refuse_writes_for(&self, hold: Duration) -> Result<()> {
        self.set("default_transaction_read_only", "on")?;
        sleep(hold);
        self.set("default_transaction_read_only", "off")
    }

    fn set(&self, setting: &str, value: &str) -> Result<()> {
        let alter = format!("ALTER SYSTEM SET {setting} = '{value}'");
        let mut psql = Command::new("psql");
        psql.args(["-X", "-v", "ON_ERROR_STOP=1", "-c", &alter, "-c", "SELECT pg_reload_conf()"]);
        output_of(psql.arg(&self.url)).map(drop)
    }
}

impl Redis {
    pub fn start() -> Result<Self> {
        let (folder, port) = (TempDir::with_prefix("outlay-redis-")?, free_port()?);
        Ok(Self { daemon: serve(&folder, port)?, port, folder })
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn kill_for(&mut self, hold: Duration) -> Result<()> {
        self.daemon.stop("KILL")?;
        sleep(hold);
        self.daemon = serve(&self.folder, self.port)?;
        Ok(())
    }

    /// Takes a snapshot, lets the counters move on, and starts again from the snapshot.
    pub fn go_back(&mut self, age: Duration) -> Result<()> {
        self.order(&["SAVE"])?;
        sleep(age);
        self.kill_for(Duration::ZERO)?;
        Ok(fs::remove_file(self.folder.path().join("dump.rdb"))?)
    }

    pub fn flush(&self) -> Result<()> {
        self.order(&["FLUSHALL"])?;
        self.order(&["SCRIPT", "FLUSH"])
    }

    pub fn run_out_of_memory_for(&self, hold: Duration) -> Result<()> {
        self.order(&["CONFIG", "RESETSTAT"])?;
        self.order(&["CONFIG", "SET", "maxmemory", "1"])?;
        wait_for_bite(|| Ok(ask(self.port, &["INFO", "errorstats"])?.contains("OOM")))?;
        sleep(hold);
        self.order(&["CONFIG", "SET", "maxmemory", "0"])
    }

    pub fn lose_a_key(&self, random: &mut StdRng) -> Result<()> {
        wait_for_bite(|| {
            let keys = ask(self.port, &["KEYS", "*counters*"])?;
            let keys: Vec<_> = keys.lines().collect();
            keys.choose(random).map_or(Ok(false), |key| Ok(ask(self.port, &["DEL", key])? == "1"))
        })
    }

    fn order(&self, words: &[&str]) -> Result<()> {
        let reply = ask(self.port, words)?;
        ensure!(reply == "OK", "Redis answered {words:?} with {reply}");
        Ok(())
    }
}

fn serve(folder: &TempDir, port: u16) -> Result<Daemon> {
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]);
    command.current_dir(folder).stdout(Stdio::null());
    let mut daemon = Daemon::spawn(&mut command, "KILL", Some(folder.path()))?;
    daemon.wait_until(|| ask(port, &["PING"]).is_ok_and(|reply| reply == "PONG"))?;
    Ok(daemon)
}

fn ask(port: u16, words: &[&str]) -> Result<String> {
    output_of(
        Command::new("redis-cli").args(["-h", "127.0.0.1", "-p", &port.to_string()]).args(words),
    )
}
