//! Prints what a run did and what the checker found.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::{
    check::{Tally, Verdict},
    schedule::Injected,
    site::Fault,
    workload::Workload,
};

const EXAMPLES_MAX: usize = 3;

/// Whether every promise held. A run that never met what it is to judge is an error.
pub fn print(workload: &Workload, injected: &[Injected], verdict: &Verdict) -> Result<bool> {
    let (answered, retries) = workload.counts();
    println!("\n{} operations answered, and {retries} tries repeated", workload.operations());
    for (operation, count) in answered {
        println!("  {:<24}{count:>9}", format!("{operation:?}"));
    }

    let worst = |kind: Option<Fault>| {
        let chosen = injected.iter().filter(|fault| kind.is_none_or(|kind| kind == fault.kind));
        chosen.map(|fault| fault.recovery).max().unwrap_or_default().as_millis()
    };
    println!("\n{} faults; the worst recovery took {} ms", injected.len(), worst(None));
    let mut kinds = BTreeMap::<_, usize>::new();
    injected.iter().for_each(|fault| *kinds.entry(fault.kind).or_default() += 1);
    for (kind, count) in kinds {
        println!("  {:<24}{count:>9}{:>9} ms", kind.to_string(), worst(Some(kind)));
    }

    let Tally { entries, authorized, denied, settled, blocks, window_edges } = verdict.tally;
    println!(
        "\n{entries} entries: {authorized} authorized, {denied} denied by a cap, {settled} settled, \
         {blocks} blocks, {window_edges} edges of a window"
    );
    for (violation, cases) in &verdict.violations.0 {
        println!("VIOLATION {violation:?}: {} times", cases.len());
        cases.iter().take(EXAMPLES_MAX).for_each(|case| println!("  {case}"));
    }
    if !verdict.violations.0.is_empty() {
        return Ok(false);
    }
    ensure!(
        denied > 0 && settled > 0 && blocks > 0,
        "the run met too little; give it more operations"
    );
    let moved_clocks = injected.iter().any(|fault| fault.kind == Fault::ClocksApart);
    ensure!(window_edges > 0 || !moved_clocks, "libfaketime did not move the servers' clocks");
    println!("No violation.");
    Ok(true)
}
