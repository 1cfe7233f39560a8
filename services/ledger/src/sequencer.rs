//! Decides what goes into each batch.
//!
//! A workspace is in one round at a time, which is what orders its entries. One that must be loaded,
//! or whose batch failed, gets a round to itself, so that it holds up no other.

use std::{collections::VecDeque, panic::AssertUnwindSafe, time::Duration};

use foldhash::HashMap;
use futures_util::FutureExt;
use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{AppendRequest, AppendResponse, ReadTotalsRequest, ReadTotalsResponse},
};
use outlay_runtime::batch::QUEUE_MAX;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::Instant,
};

use crate::{
    book::{self, Book},
    round::{self, Job, Parts, Standing, Turn},
    store,
};

/// One batch is staged while the other commits.
const BATCHES_MAX: usize = 2;
const BATCH_JOBS_MAX: usize = 256;
/// Leaves most of the store's connections to batches and reads.
const LONE_ROUNDS_MAX: usize = 6;
/// A workspace that cannot be served fills only its own share of the queue.
const WAITING_JOBS_MAX: usize = QUEUE_MAX / 4;
const WORKSPACES_MAX: usize = 20_000;
/// Shorter than a link's deadline, so that the caller hears the cause.
const WAIT_MAX: Duration = Duration::from_secs(8);
/// A repeated step fails its whole batch. After one, batches look for repeats first for this long.
const WARY_FOR: Duration = Duration::from_secs(2);

pub struct Sequencer {
    inbox: mpsc::Sender<(WorkspaceId, Job)>,
}

#[derive(Default)]
struct Slot {
    book: Option<Book>,
    standing: Standing,
    waiting: VecDeque<Job>,
    in_round: bool,
    last_round: u64,
}

struct Scheduler {
    parts: Parts,
    slots: HashMap<WorkspaceId, Slot>,
    /// Workspaces that have jobs and are in no round: those fit for a batch, and the others.
    ready: VecDeque<WorkspaceId>,
    ready_alone: VecDeque<WorkspaceId>,
    batches: JoinSet<Vec<Turn>>,
    lone_rounds: JoinSet<Vec<Turn>>,
    rounds: u64,
    wary_until: Instant,
}

impl Sequencer {
    pub fn spawn(parts: Parts) -> Self {
        let (inbox, arrivals) = mpsc::channel(QUEUE_MAX);
        let scheduler = Scheduler {
            parts,
            slots: HashMap::default(),
            ready: VecDeque::new(),
            ready_alone: VecDeque::new(),
            batches: JoinSet::new(),
            lone_rounds: JoinSet::new(),
            rounds: 0,
            wary_until: Instant::now(),
        };
        tokio::spawn(scheduler.run(arrivals));
        Self { inbox }
    }

    pub async fn append(
        &self,
        workspace: WorkspaceId,
        request: AppendRequest,
    ) -> Result<AppendResponse> {
        book::check_form(&request)?;
        let (answer, answered) = oneshot::channel();
        self.wait(workspace, Job::Append(request, answer), answered).await
    }

    /// The counters and version, as a read of the database begun after this call confirms them.
    pub async fn read(
        &self,
        workspace: WorkspaceId,
        request: ReadTotalsRequest,
    ) -> Result<ReadTotalsResponse> {
        let (answer, answered) = oneshot::channel();
        self.wait(workspace, Job::Read(request, answer), answered).await
    }

    async fn wait<T>(
        &self,
        workspace: WorkspaceId,
        job: Job,
        answered: oneshot::Receiver<Result<T>>,
    ) -> Result<T> {
        self.inbox.try_send((workspace, job)).map_err(|_| Refusal::busy())?;
        match tokio::time::timeout(WAIT_MAX, answered).await {
            Ok(answer) => answer.map_err(|_| Refusal::internal("a round lost a job"))?,
            Err(_) => Err(store::unavailable("no answer came in time")),
        }
    }
}

impl Scheduler {
    async fn run(mut self, mut arrivals: mpsc::Receiver<(WorkspaceId, Job)>) {
        let mut arrived = Vec::new();
        loop {
            tokio::select! {
                biased;
                Some(turns) = self.batches.join_next() => self.take_back(turns.unwrap_or_default()),
                Some(turns) = self.lone_rounds.join_next() => self.take_back(turns.unwrap_or_default()),
                count = arrivals.recv_many(&mut arrived, QUEUE_MAX) => if count == 0 { return },
            }
            arrived.extend(std::iter::from_fn(|| arrivals.try_recv().ok()));
            for (workspace, job) in arrived.drain(..) {
                self.enqueue(workspace, job);
            }
            self.start_rounds();
            self.forget_idle();
        }
    }

    fn enqueue(&mut self, workspace: WorkspaceId, job: Job) {
        let slot = self.slots.entry(workspace).or_default();
        if slot.waiting.len() >= WAITING_JOBS_MAX {
            return job.refuse(Refusal::busy());
        }
        slot.waiting.push_back(job);
        if slot.waiting.len() == 1 && !slot.in_round {
            self.mark_ready(workspace);
        }
    }

    fn take_back(&mut self, turns: Vec<Turn>) {
        for turn in turns {
            if turn.met_repeat {
                self.wary_until = Instant::now() + WARY_FOR;
            }
            let slot = self.slots.entry(turn.workspace).or_default();
            (slot.book, slot.standing, slot.in_round) = (turn.book, turn.standing, false);
            turn.jobs.into_iter().rev().for_each(|job| slot.waiting.push_front(job));
            if !slot.waiting.is_empty() {
                self.mark_ready(turn.workspace);
            }
        }
    }

    fn mark_ready(&mut self, workspace: WorkspaceId) {
        let current =
            self.slots.get(&workspace).is_some_and(|slot| slot.standing == Standing::Current);
        if current { &mut self.ready } else { &mut self.ready_alone }.push_back(workspace);
    }

    fn start_rounds(&mut self) {
        while self.lone_rounds.len() < LONE_ROUNDS_MAX
            && let Some(workspace) = self.ready_alone.pop_front()
        {
            let turn = self.turn(workspace);
            let round = self.round(vec![turn]);
            self.lone_rounds.spawn(round);
        }
        while self.batches.len() < BATCHES_MAX && !self.ready.is_empty() {
            let (mut turns, mut jobs) = (Vec::new(), 0);
            while jobs < BATCH_JOBS_MAX
                && let Some(workspace) = self.ready.pop_front()
            {
                jobs += turns.push_mut(self.turn(workspace)).jobs.len();
            }
            let round = self.round(turns);
            self.batches.spawn(round);
        }
    }

    fn turn(&mut self, workspace: WorkspaceId) -> Turn {
        let slot = self.slots.entry(workspace).or_default();
        (slot.in_round, slot.last_round) = (true, self.rounds);
        let jobs = slot.waiting.drain(..slot.waiting.len().min(BATCH_JOBS_MAX));
        let jobs = jobs.filter(Job::is_awaited).collect();
        Turn { workspace, book: slot.book.take(), standing: slot.standing, jobs, met_repeat: false }
    }

    fn round(&mut self, turns: Vec<Turn>) -> impl Future<Output = Vec<Turn>> + use<> {
        self.rounds += 1;
        let workspaces: Vec<_> = turns.iter().map(|turn| turn.workspace).collect();
        let wary = Instant::now() < self.wary_until;
        let round = round::run(self.parts.clone(), turns, wary);
        // After a panic the workspaces come back without their books, and are loaded again.
        let unloaded = |_| workspaces.into_iter().map(Turn::unloaded).collect();
        AssertUnwindSafe(round).catch_unwind().map(|turns| turns.unwrap_or_else(unloaded))
    }

    /// Past the bound, keeps the half that was used most recently.
    fn forget_idle(&mut self) {
        if self.slots.len() > WORKSPACES_MAX {
            let mut rounds: Vec<_> = self.slots.values().map(|slot| slot.last_round).collect();
            let median = *rounds.select_nth_unstable(WORKSPACES_MAX / 2).1;
            self.slots.retain(|_, slot| {
                slot.in_round || !slot.waiting.is_empty() || slot.last_round > median
            });
        }
    }
}
