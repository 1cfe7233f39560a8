//! A bound on open streams, of which one workspace can take only a share.

use std::{collections::HashMap, sync::Arc};

use outlay_api::{Reason, Refusal, Result, WorkspaceId};
use parking_lot::Mutex;

/// Each open stream polls, and keeps a call open behind the gateway.
const STREAMS_MAX: usize = 4096;
const STREAMS_PER_WORKSPACE_MAX: usize = 1024;

#[derive(Default)]
pub struct Streams(Mutex<Open>);

#[derive(Default)]
struct Open {
    total: usize,
    by_workspace: HashMap<WorkspaceId, usize>,
}

pub struct Seat {
    streams: Arc<Streams>,
    workspace: WorkspaceId,
}

impl Streams {
    pub fn seat(self: &Arc<Self>, workspace: WorkspaceId) -> Result<Seat> {
        let mut open = self.0.lock();
        let own = open.by_workspace.get(&workspace).copied().unwrap_or_default();
        if open.total >= STREAMS_MAX || own >= STREAMS_PER_WORKSPACE_MAX {
            return Err(Refusal::new(
                Reason::Busy,
                "Too many streams are open. Close some, or retry shortly.",
            ));
        }
        open.total += 1;
        open.by_workspace.insert(workspace, own + 1);
        Ok(Seat { streams: Arc::clone(self), workspace })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.streams.0.lock();
        open.total -= 1;
        if let Some(own @ 2..) = open.by_workspace.remove(&self.workspace) {
            open.by_workspace.insert(self.workspace, own - 1);
        }
    }
}
