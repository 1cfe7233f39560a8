//! Waiting for a spend to be decided.
//!
//! Nothing waits in a process that the ledger does not know: a page that times out is asked for
//! again, of any replica. A step that this replica writes only wakes its watchers sooner.

use std::{collections::HashMap, sync::Arc, time::Duration};

use outlay_api::{
    Result,
    v1::{Spend, WatchSpendRequest},
};
use outlay_rules::{Moment, spend};
use outlay_runtime::{Context, Page};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Author;

/// The longest that a step written by another replica goes unseen.
const POLL: Duration = Duration::from_secs(1);

/// By spend id, which covers the workspace.
#[derive(Default)]
pub struct Watchers(Mutex<HashMap<String, watch::Sender<()>>>);

struct Watcher<'a> {
    watchers: &'a Watchers,
    id: &'a str,
    steps: watch::Receiver<()>,
}

pub async fn page(
    author: Arc<Author>,
    call: Context,
    request: WatchSpendRequest,
) -> Result<Page<WatchSpendRequest>> {
    // Before the read, so that no step falls between the two.
    let mut watcher = author.watchers.add(request.id.trim());
    let spend: Spend = author.step(&call, &request.id, |_, _, _, _: Moment| Ok(None)).await?;
    let next = spend::is_undecided(&spend)
        .then(|| WatchSpendRequest { id: spend.id.clone(), steps_seen: spend.steps });
    if spend.steps > request.steps_seen || next.is_none() {
        return Ok(Page { messages: vec![spend], next });
    }
    drop(tokio::time::timeout(POLL, watcher.steps.changed()).await);
    Ok(Page { messages: Vec::new(), next })
}

impl Watchers {
    pub fn wake(&self, id: &str) {
        if let Some(steps) = self.0.lock().get(id) {
            steps.send_replace(());
        }
    }

    fn add<'a>(&'a self, id: &'a str) -> Watcher<'a> {
        Watcher {
            watchers: self,
            id,
            steps: self.0.lock().entry(id.into()).or_default().subscribe(),
        }
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let mut watched = self.watchers.0.lock();
        // Leave under the lock, so that of watchers who go together one sees that it is the last.
        self.steps = watch::channel(()).1;
        if watched.get(self.id).is_some_and(|steps| steps.receiver_count() == 0) {
            watched.remove(self.id);
        }
    }
}
