//! A bound on open streams, of which one workspace can take only a share.

use std::{collections::HashMap, sync::Arc};

use outlay_api::{Reason, Refusal, Result, WorkspaceId};
use parking_lot::Mutex;

/// Each open stream polls, and keeps a call open behind the gateway.
const STREAMS_MAX: usize = 4096;
const STREAMS_PER_WORKSPACE_MAX: usize = 1024;

#[derive(Default)]
pub struct Streams(Mutex<(usize, HashMap<WorkspaceId, usize>)>);

pub struct Seat(Arc<Streams>, WorkspaceId);

impl Streams {
    pub fn seat(self: &Arc<Self>, workspace: WorkspaceId) -> Result<Seat> {
        let (all, each) = &mut *self.0.lock();
        if *all >= STREAMS_MAX || each.get(&workspace) >= Some(&STREAMS_PER_WORKSPACE_MAX) {
            return Err(Refusal::new(
                Reason::Busy,
                "Too many streams are open. Close some, or retry shortly.",
            ));
        }
        (*all, *each.entry(workspace).or_default()) =
            (*all + 1, each.get(&workspace).map_or(1, |open| open + 1));
        Ok(Seat(Arc::clone(self), workspace))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let (all, each) = &mut *self.0.0.lock();
        *all -= 1;
        if let Some(open @ 2..) = each.remove(&self.1) {
            each.insert(self.1, open - 1);
        }
    }
}
