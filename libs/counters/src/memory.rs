//! Counters for a single process. `holds.lua` does the same in Redis, and one suite tests both.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use outlay_api::{WorkspaceId, internal::Verdict, time::Micros};
use outlay_rules::{Hold, Room, money::Millionths, policy::MeterId};
use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::{Lease, Load, Operation};

/// About 100 MB. Past it all are forgotten, and those in use are loaded again.
const COUNTERS_MAX: usize = 1_000_000;

#[derive(Default)]
pub struct Memory {
    counters: Mutex<Table>,
    leases: Mutex<HashMap<String, (u64, Instant)>>,
}

#[derive(Default)]
struct Table {
    meters: HashMap<(WorkspaceId, MeterId), HashMap<SmolStr, (Micros, Millionths)>>,
    size: usize,
}

impl Memory {
    pub fn apply(&self, operation: &Operation) -> Verdict {
        let Operation { workspace, load, room, holds } = operation;
        let mut table = self.counters.lock();
        if table.size > COUNTERS_MAX {
            *table = Table::default();
        }
        let mut verdict = Verdict::Fits;
        for (index, hold) in holds.iter().enumerate() {
            if let Some(total) = load.total(index)
                && (matches!(load, Load::All(_)) || table.total(*workspace, hold).is_none())
            {
                table.set(*workspace, hold, total);
            }
            match table.total(*workspace, hold) {
                None => verdict = Verdict::Missing,
                Some(total) if verdict == Verdict::Fits && *total > hold.limit - hold.amount => {
                    verdict = Verdict::Over
                }
                Some(_) => {}
            }
        }
        if *room == Room::Adjust || (*room == Room::Take && verdict == Verdict::Fits) {
            for hold in holds {
                if let Some(total) = table.total(*workspace, hold) {
                    *total = total.saturating_add(hold.amount);
                }
            }
        }
        verdict
    }

    pub fn lease(&self, lease: &Lease, lifetime: Duration) -> bool {
        let (mut leases, now) = (self.leases.lock(), Instant::now());
        leases.retain(|_, (_, end)| *end > now);
        leases.entry(lease.key.clone()).or_insert((lease.holder, now + lifetime)).0 == lease.holder
    }

    pub fn release(&self, lease: &Lease) {
        self.leases.lock().retain(|key, (holder, _)| *key != lease.key || *holder != lease.holder);
    }
}

impl Table {
    /// A counter of another window is as good as missing.
    fn total(&mut self, workspace: WorkspaceId, hold: &Hold) -> Option<&mut Millionths> {
        let (window_start, total) =
            self.meters.get_mut(&(workspace, hold.meter))?.get_mut(&hold.subject)?;
        (*window_start == hold.window_start).then_some(total)
    }

    fn set(&mut self, workspace: WorkspaceId, hold: &Hold, total: Millionths) {
        let counters = self.meters.entry((workspace, hold.meter)).or_default();
        let replaced = counters.insert(hold.subject.clone(), (hold.window_start, total));
        self.size += usize::from(replaced.is_none());
    }
}
