//! Injects one fault after another, and times the recovery from each.

use std::{
    ops::Range,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use tokio::runtime::Handle;

use crate::{
    site::{Fault, Site},
    workload::Workload,
};

const HOLD_MILLISECONDS: Range<u64> = 100..500;
/// Between faults, so that the next one meets calls in flight.
const CALM: Duration = Duration::from_millis(400);
/// Service that is not back by then is taken to be gone, and the faults stop.
const PATIENCE: Duration = Duration::from_secs(20);
const PROGRESS_EVERY: usize = 25;

pub struct Plan {
    pub kinds: Vec<Fault>,
    pub faults: usize,
    pub operations: u64,
}

pub struct Injected {
    pub kind: Fault,
    /// From the fault's end until every workspace had approved a spend through every gateway.
    pub recovery: Duration,
}

pub fn run(
    plan: &Plan,
    site: &mut dyn Site,
    workload: &Workload,
    random: &mut StdRng,
) -> Result<Vec<Injected>> {
    let (mut injected, mut deck, began) = (Vec::new(), Vec::new(), Instant::now());
    while injected.len() < plan.faults || workload.operations() < plan.operations {
        sleep(CALM);
        // Dealt from a shuffled deck, so that even a short run meets every kind.
        if deck.is_empty() {
            deck.clone_from(&plan.kinds);
            deck.shuffle(random);
        }
        let kind = deck.pop().context("there is no fault to inject")?;
        let hold = Duration::from_millis(random.random_range(HOLD_MILLISECONDS));
        site.inject(kind, hold, random).with_context(|| format!("cannot inject {kind}"))?;
        let recovery = Handle::current().block_on(workload.time_recovery(PATIENCE));
        injected.push(Injected { kind, recovery });
        if recovery >= PATIENCE {
            break;
        } else if injected.len() % PROGRESS_EVERY == 0 {
            let (faults, operations) = (injected.len(), workload.operations());
            eprintln!("{:.0?}: {faults} faults, {operations} operations", began.elapsed());
        }
    }
    Ok(injected)
}
