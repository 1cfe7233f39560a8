//! The notifier: it follows ledgers and delivers their events, at least once.
//!
//! Its queue is in the ledger's database, and each of its writes may be repeated, so any number of
//! replicas may run.

mod follow;
mod message;
mod send;

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use outlay_api::{WorkspaceId, internal::ListOutboxesRequest};
use outlay_egress::Egress;
use outlay_keys::Keys;
use outlay_runtime::{Clock, Link};
use parking_lot::Mutex;
use tokio::time::Instant;

const POLL: Duration = Duration::from_millis(200);
/// Looking for work takes at most this share of the time, however many workspaces there are.
const REST_FACTOR: u32 = 20;
/// How many workspaces are followed at one time, and how many webhooks are sent to.
const TASKS_MAX: usize = 256;

pub struct Parts {
    pub ledger: Link,
    pub policy: Link,
    pub keys: Arc<Keys>,
    pub clock: Clock,
    pub egress: Egress,
}

struct Notifier {
    parts: Parts,
    /// Each by its workspace, and its webhook if it sends.
    tasks: Mutex<HashSet<(WorkspaceId, String)>>,
}

/// Runs until it is dropped. What was being sent is then sent again.
pub async fn run(parts: Parts) {
    let notifier = Arc::new(Notifier { parts, tasks: Mutex::default() });
    loop {
        let start = Instant::now();
        // A failure has been logged where it happened, and the next pass tries again.
        let mut outboxes = notifier
            .parts
            .ledger
            .call(WorkspaceId::NONE, &ListOutboxesRequest {})
            .await
            .unwrap_or_default()
            .outboxes;
        // In no fixed order, so that when tasks run short every workspace still gets a turn.
        rand::seq::SliceRandom::shuffle(outboxes.as_mut_slice(), &mut rand::rng());
        for outbox in outboxes {
            notifier.spawn(
                (WorkspaceId(outbox.workspace), String::new()),
                follow::outbox(Arc::clone(&notifier), outbox),
            );
        }
        tokio::time::sleep((REST_FACTOR * start.elapsed()).clamp(POLL, 10 * POLL)).await;
    }
}

impl Notifier {
    /// Starts a task, unless that one is running or too many are.
    fn spawn(
        self: &Arc<Self>,
        key: (WorkspaceId, String),
        task: impl Future<Output = outlay_api::Result<()>> + Send + 'static,
    ) {
        let mut tasks = self.tasks.lock();
        let alike =
            tasks.iter().filter(|(_, webhook)| webhook.is_empty() == key.1.is_empty()).count();
        if alike < TASKS_MAX && tasks.insert(key.clone()) {
            let notifier = Arc::clone(self);
            tokio::spawn(async move {
                drop(tokio::spawn(task).await);
                notifier.tasks.lock().remove(&key);
            });
        }
    }
}
