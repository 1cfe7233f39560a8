//! A time of day for each server, through libfaketime. Their monotonic clocks are left alone.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use rand::{RngExt, rngs::StdRng};

const HOUR_MILLISECONDS: i64 = 3_600_000;
/// A server reads its file once a second, so each has its new time before the first meets the edge.
const LEAD_MILLISECONDS: i64 = 1500;
const SKEW_MILLISECONDS_MAX: i64 = 500;

pub struct Clocks {
    library: PathBuf,
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// How far all are ahead of the real time, in milliseconds. It only grows.
    ahead: i64,
}

/// One server's clock.
pub struct Clock {
    library: PathBuf,
    file: PathBuf,
}

impl Clocks {
    pub fn new(folder: &Path) -> Result<Self> {
        let architectures = fs::read_dir("/usr/lib")?.flatten().map(|entry| entry.path());
        let library = architectures
            .chain(["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from))
            .map(|folder| folder.join("faketime/libfaketimeMT.so.1"))
            .find(|library| library.exists())
            .context("libfaketime is missing; install the package of that name")?;
        Ok(Self { library, folder: folder.into(), files: Vec::new(), ahead: 0 })
    }

    pub fn add(&mut self, name: &str) -> Result<Clock> {
        let file = self.folder.join(format!("{name}.clock"));
        set(&file, self.ahead)?;
        self.files.push(file.clone());
        Ok(Clock { library: self.library.clone(), file })
    }

    /// Jumps to just before the next hour, lets each clock cross it at its own moment, and then
    /// brings them together again, which sets some back.
    pub fn cross_an_edge_apart(&mut self, random: &mut StdRng) -> Result<()> {
        #[expect(clippy::disallowed_methods, reason = "the servers' clocks are offsets from it")]
        let real = i64::try_from(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis())?;
        let soonest = real + self.ahead + LEAD_MILLISECONDS + SKEW_MILLISECONDS_MAX;
        let edge = (soonest / HOUR_MILLISECONDS + 1) * HOUR_MILLISECONDS;
        self.ahead = edge - LEAD_MILLISECONDS - real;
        for file in &self.files {
            let skew = random.random_range(-SKEW_MILLISECONDS_MAX..=SKEW_MILLISECONDS_MAX);
            set(file, self.ahead + skew)?;
        }
        sleep(Duration::from_millis((LEAD_MILLISECONDS + SKEW_MILLISECONDS_MAX).try_into()?));
        self.files.iter().try_for_each(|file| set(file, self.ahead))
    }
}

impl Clock {
    pub fn give_to(&self, command: &mut Command) {
        command
            .env("LD_PRELOAD", &self.library)
            .env("FAKETIME_TIMESTAMP_FILE", &self.file)
            .env("FAKETIME_CACHE_DURATION", "0")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    }

    /// The library makes these as it loads, and a killed process would leave them behind.
    pub fn unlink_shared_memory(process: u32) {
        for name in ["faketime_shm", "sem.faketime_sem"] {
            drop(fs::remove_file(format!("/dev/shm/{name}_{process}")));
        }
    }
}

fn set(file: &Path, ahead: i64) -> Result<()> {
    let draft = file.with_extension("draft");
    fs::write(&draft, format!("+{}.{:03}\n", ahead / 1000, ahead % 1000))?;
    Ok(fs::rename(draft, file)?)
}
