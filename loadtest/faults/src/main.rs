//! Runs a workload against real processes while it injects faults, and then judges what happened.

mod check;
mod history;
mod proxy;
mod report;
mod schedule;
mod site;
mod workload;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use rand::{SeedableRng, rngs::StdRng};
use tokio::runtime::Runtime;

use crate::{
    site::{Cluster, Fault, Single, Site},
    workload::Workload,
};

/// Runs a workload under faults on private loopback servers. It exits 1 on a violation, and 2 if the
/// run itself fails.
#[derive(Parser)]
struct Options {
    /// The server [default: the `outlay` beside this program]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Fixes the order of faults and each client's choices, though not their timing [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Go on until this many calls have been answered
    #[arg(long, default_value_t = 2000)]
    operations: u64,
    /// And until this many faults have ended [default: one of each kind]
    #[arg(long)]
    faults: Option<usize>,
    /// Inject only these kinds
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    only: Vec<Fault>,
    /// How many clients call at once
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..=1024))]
    clients: u16,
    /// Run `outlay up` on SQLite, not replicas on PostgreSQL and Redis
    #[arg(long)]
    sqlite: bool,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Whether every promise held.
fn run(options: &Options) -> Result<bool> {
    let binary =
        options.binary.clone().unwrap_or(std::env::current_exe()?.with_file_name("outlay"));
    let binary = binary.canonicalize().with_context(|| format!("no {}", binary.display()))?;
    let possible = Fault::value_variants().iter().filter(|kind| kind.is_sqlite() == options.sqlite);
    let kinds: Vec<_> =
        possible.filter(|kind| options.only.is_empty() || options.only.contains(kind)).collect();
    ensure!(
        options.only.iter().all(|kind| kinds.contains(&kind)),
        "--only names a fault of the other mode; add or drop --sqlite"
    );
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    println!("seed {seed}");
    let mut random = StdRng::seed_from_u64(seed);

    let runtime = Runtime::new()?;
    let _context = runtime.enter();
    let logs = tempfile::Builder::new().prefix("outlay-faults-").tempdir()?;
    let mut site: Box<dyn Site> = if options.sqlite {
        Box::new(Single::start(&binary, logs.path())?)
    } else {
        Box::new(Cluster::start(&binary, logs.path())?)
    };
    let outcome = (|| {
        let workload = runtime.block_on(Workload::set_up(site.entrance()))?;
        let clients = workload.start(options.clients, &mut random);
        let plan = schedule::Plan {
            faults: options.faults.unwrap_or(kinds.len()),
            kinds: kinds.into_iter().copied().collect(),
            operations: options.operations,
        };
        let injected = schedule::run(&plan, &mut *site, &workload, &mut random)?;
        runtime.block_on(workload.stop(clients))?;
        let verdict = runtime.block_on(check::judge(&workload, &injected, &binary));
        report::print(&workload, &injected, &verdict)
    })();
    if !matches!(outcome, Ok(true)) {
        eprintln!("The servers' logs are in {}", logs.keep().display());
    }
    outcome
}
