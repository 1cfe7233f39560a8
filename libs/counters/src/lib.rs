//! The first of the two locks: holds and leases, in Redis or in memory.
//!
//! Nothing here is the truth. The ledger confirms each verdict, and a counter that is missing or
//! wrong is loaded from it, so losing every counter loses nothing.

mod memory;
mod redis;

use std::time::Duration;

use outlay_api::{Result, WorkspaceId, internal::Verdict, time::Micros};
use outlay_rules::{Hold, Room, money::Millionths};

pub enum Counters {
    Memory(memory::Memory),
    Redis(redis::Redis),
}

/// The ledger's totals for an operation's holds, in the same order.
#[derive(Clone, Debug, Default)]
pub enum Load {
    #[default]
    Nothing,
    /// Sets only the counters that are missing: the others also count holds still on their way.
    Missing(Vec<Millionths>),
    All(Vec<Millionths>),
}

/// One atomic operation on some of a workspace's counters.
#[derive(Debug)]
pub struct Operation {
    pub workspace: WorkspaceId,
    /// Done first.
    pub load: Load,
    pub room: Room,
    pub holds: Vec<Hold>,
}

/// The sole right to act on something, until it is released or its time runs out.
pub struct Lease {
    key: String,
    holder: u64,
}

impl Counters {
    pub fn in_memory() -> Self {
        Self::Memory(memory::Memory::default())
    }

    pub async fn connect(redis_url: &str) -> anyhow::Result<Self> {
        redis::Redis::connect(redis_url).await.map(Self::Redis)
    }

    /// Takes or checks the holds in all their caps or in none, or adjusts the counters that exist.
    pub async fn apply(&self, operation: Operation) -> Result<Verdict> {
        match self {
            Self::Memory(memory) => Ok(memory.apply(&operation)),
            Self::Redis(redis) => redis.apply(operation).await,
        }
    }

    /// The time of an entry that is known to have been committed. It outlasts Outlay's processes, so
    /// it shows a database that was restored while they were stopped.
    pub async fn witnessed(&self, workspace: WorkspaceId) -> Result<Micros> {
        if let Self::Redis(redis) = self { redis.witnessed(workspace).await } else { Ok(0) }
    }

    pub async fn witness(&self, workspace: WorkspaceId, time: Micros) -> Result<()> {
        if let Self::Redis(redis) = self { redis.witness(workspace, time).await } else { Ok(()) }
    }

    /// Whether they can be reached and written to.
    pub async fn is_ready(&self) -> bool {
        self.witness(WorkspaceId::NONE, 0).await.is_ok()
    }

    /// `None` if someone else has the lease.
    pub async fn lease(
        &self,
        workspace: WorkspaceId,
        name: &str,
        lifetime: Duration,
    ) -> Result<Option<Lease>> {
        let lease =
            Lease { key: format!("outlay:{{{workspace}}}:lease:{name}"), holder: rand::random() };
        let granted = match self {
            Self::Memory(memory) => memory.lease(&lease, lifetime),
            Self::Redis(redis) => redis.lease(&lease, lifetime).await?,
        };
        Ok(granted.then_some(lease))
    }

    /// A lease that cannot be released runs out by itself, so there is no error to act on.
    pub async fn release(&self, lease: Lease) {
        match self {
            Self::Memory(memory) => memory.release(&lease),
            Self::Redis(redis) => drop(redis.release(&lease).await),
        }
    }
}

impl Load {
    fn total(&self, index: usize) -> Option<Millionths> {
        match self {
            Self::Nothing => None,
            Self::Missing(totals) | Self::All(totals) => totals.get(index).copied(),
        }
    }
}
