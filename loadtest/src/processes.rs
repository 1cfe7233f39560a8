//! What processes have used, as Linux tells it.

use std::fs;

/// Linux counts time in hundredths of a second.
const TICK_MICROS: u64 = 10_000;

/// A name, and a process id.
pub type Process = (&'static str, u32);

/// The CPU time of a process, with that of its children, as PostgreSQL's sessions are.
pub fn cpu_micros(&(name, id): &Process) -> u64 {
    let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
    // The generator's children are the contenders.
    let ids = children
        .split_whitespace()
        .filter(|_| name != "generator")
        .map(String::from)
        .chain([id.to_string()]);
    let ticks = |id: String| {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11);
        fields
            .take(if name == "generator" { 2 } else { 4 })
            .filter_map(|ticks| ticks.parse::<u64>().ok())
            .sum::<u64>()
    };
    ids.map(ticks).sum::<u64>() * TICK_MICROS
}

pub fn resident_megabytes(&(_, id): &Process) -> u64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| {
            line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<u64>().ok()
        })
        .unwrap_or_default()
        / 1000
}
