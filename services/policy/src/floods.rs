//! Refusing a flood before anything is decided or written. The bounds are each replica's own.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use outlay_api::{Reason, Refusal, Result};
use outlay_runtime::batch::QUEUE_MAX;
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Requests to spend fill at most part of each queue, so a block or a settlement always finds room.
pub const REQUESTS_MAX: usize = QUEUE_MAX / 4;
const REQUESTS_PER_WORKSPACE_MAX: usize = REQUESTS_MAX / 2;
/// An agent may use this long of its requests at once, and ten times as long of its denials.
const BURST: Duration = Duration::from_secs(10);
const DENIAL_COST: Duration = Duration::from_millis(50);

pub struct Floods {
    under_way: Semaphore,
    agents: Mutex<HashMap<SmolStr, Debt>>,
}

/// When an agent will have earned back what it has used.
#[derive(Clone, Copy)]
struct Debt {
    requests: Instant,
    denials: Instant,
}

impl Default for Floods {
    fn default() -> Self {
        Self { under_way: Semaphore::new(REQUESTS_PER_WORKSPACE_MAX), agents: Mutex::default() }
    }
}

impl Floods {
    pub fn seat<'a>(&'a self, all: &'a Semaphore) -> Result<[SemaphorePermit<'a>; 2]> {
        self.under_way
            .try_acquire()
            .and_then(|own| Ok([own, all.try_acquire()?]))
            .map_err(|_| Refusal::busy())
    }

    pub fn count_request(&self, agent: &str, per_second: u32) -> Result<()> {
        self.with_debt(agent, |debt, now| {
            let cause = if debt.denials > now + 10 * BURST {
                "has been denied too often. Stop asking for what was denied".into()
            } else if debt.requests > now + BURST {
                format!("may make {per_second} requests a second")
            } else {
                debt.requests = debt.requests.max(now) + Duration::from_secs(1) / per_second.max(1);
                return Ok(());
            };
            Err(Refusal::new(
                Reason::Busy,
                format!("Agent {agent} {cause}. Retry shortly, with the same idempotency key."),
            ))
        })
    }

    pub fn count_denial(&self, agent: &str) {
        self.with_debt(agent, |debt, now| debt.denials = debt.denials.max(now) + DENIAL_COST);
    }

    fn with_debt<T>(&self, agent: &str, change: impl FnOnce(&mut Debt, Instant) -> T) -> T {
        let (mut agents, now) = (self.agents.lock(), Instant::now());
        match agents.get_mut(agent) {
            Some(debt) => change(debt, now),
            None => change(
                agents.entry(agent.into()).or_insert(Debt { requests: now, denials: now }),
                now,
            ),
        }
    }
}
