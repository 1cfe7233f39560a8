//! One round: confirm some workspaces' jobs, commit them in one statement, and only then answer.

use std::sync::Arc;

use foldhash::HashSet;
use futures_util::future::{join, try_join};
use outlay_api::{
    Refusal, Result, SpendId, WorkspaceId,
    internal::{
        AppendRequest, AppendResponse, ReadTotalsRequest, ReadTotalsResponse,
        append_response::Outcome,
    },
    time::Micros,
};
use outlay_rules::{References, entry};
use outlay_runtime::{
    Clock,
    batch::{Answer, answer},
    metrics,
};
use prost::Message;
use tokio::time::{Duration, timeout};

use crate::{
    book::{self, Book, Known, Staged},
    index::Indexer,
    load::load,
    store::{self, Append, Failure, Store},
};

/// Past the database's own limit, so it has gone silent. Waiting on would hold up every later batch.
const STATEMENT_DEADLINE: Duration = Duration::from_secs(9);

#[derive(Clone)]
pub struct Parts {
    pub store: Store,
    pub clock: Clock,
    pub indexer: Arc<Indexer>,
}

pub enum Job {
    Append(AppendRequest, Answer<Result<AppendResponse>>),
    Read(ReadTotalsRequest, Answer<Result<ReadTotalsResponse>>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    /// Its book is missing, or may be behind the database.
    #[default]
    Unloaded,
    /// It was in a batch that the database refused, and may be the cause.
    Suspect,
    Current,
}

/// One workspace's part in a round. The jobs that it comes back with are to be run again.
pub struct Turn {
    pub workspace: WorkspaceId,
    pub book: Option<Book>,
    pub standing: Standing,
    pub jobs: Vec<Job>,
    pub met_repeat: bool,
}

/// A turn's answers, which wait for the commit.
struct Prepared {
    staged: Staged,
    reads: Vec<ReadTotalsResponse>,
    appends: Vec<AppendResponse>,
}

/// What the database made of a turn.
#[derive(Clone)]
enum Fate {
    Confirmed,
    /// Another replica has written.
    Overtaken,
    RepeatedStep,
    /// The database said no, so nothing was committed.
    Rejected(Refusal),
    /// It may or may not have been committed.
    Unknown(Refusal),
}

/// `wary` looks for repeated steps first, at the price of one more read.
pub async fn run(parts: Parts, mut turns: Vec<Turn>, wary: bool) -> Vec<Turn> {
    match turns.as_mut_slice() {
        [turn] if turn.standing == Standing::Unloaded => {
            turn.load(&parts.store, &parts.clock).await
        }
        turns => commit(&parts, turns, wary).await,
    }
    for turn in &mut turns {
        if let Some(snapshot) = turn.book.as_mut().and_then(Book::take_snapshot) {
            let (store, workspace) = (parts.store.clone(), turn.workspace);
            // A snapshot that is lost only makes the next load slower.
            tokio::spawn(
                async move { store.save_snapshot(workspace, &snapshot.encode_to_vec()).await },
            );
        }
    }
    turns
}

async fn commit(Parts { store, clock, indexer }: &Parts, turns: &mut [Turn], wary: bool) {
    let mut known = match look_up(store, turns, wary).await {
        Ok(known) => known,
        Err(refusal) => return turns.iter_mut().for_each(|turn| turn.refuse(&refusal)),
    };
    let (alone, now) = (turns.len() == 1, clock.now());
    let mut prepared = Vec::new();
    for turn in turns {
        match turn.prepare(now, &mut known) {
            Ok(answers) => prepared.push((turn, answers)),
            Err(refusal) => {
                turn.refuse(&refusal);
                (turn.book, turn.standing) = (None, Standing::Unloaded);
            }
        }
    }

    // A turn that writes nothing is confirmed by reading its head instead of moving it.
    let (mut appends, mut readers) = (Vec::new(), Vec::new());
    for (turn, Prepared { staged, .. }) in &mut prepared {
        match &turn.book {
            Some(book) if !staged.entries.is_empty() => appends.push(Append {
                workspace: turn.workspace,
                previous_hash: book.head.hash.clone(),
                head: staged.head.clone(),
                rows: std::mem::take(&mut staged.rows),
            }),
            _ => readers.push(turn.workspace),
        }
    }
    let silent = |late| {
        let refusal = store::unavailable(late);
        (Err(Failure::Unknown(refusal.clone())), Err(refusal))
    };
    let timer = (!appends.is_empty()).then(|| metrics::COMMIT_SECONDS.start_timer());
    let (moved, heads) =
        timeout(STATEMENT_DEADLINE, join(store.append(appends), store.heads(&readers)))
            .await
            .unwrap_or_else(silent);
    drop(timer);
    let moved = moved.map(HashSet::from_iter).map_err(|failure| Fate::of(failure, wary));

    for (turn, answers) in prepared {
        let was_current = if answers.staged.entries.is_empty() {
            let known = turn.book.as_ref().map(|book| book.head.hash.as_slice());
            let stored = heads
                .as_ref()
                .map(|heads| heads.get(&turn.workspace).map_or(&[][..], |head| &head.hash));
            stored.map(|hash| Some(hash) == known).map_err(|refusal| Fate::Unknown(refusal.clone()))
        } else {
            moved.as_ref().map(|moved| moved.contains(&turn.workspace)).map_err(Fate::clone)
        };
        let fate = match was_current {
            Ok(true) => Fate::Confirmed,
            Ok(false) => Fate::Overtaken,
            Err(fate) => fate,
        };
        if matches!(fate, Fate::Confirmed) {
            indexer.note(turn.workspace, &answers.staged.entries, &answers.staged.leaves);
        }
        turn.conclude(answers, fate, alone);
    }
}

/// Most rounds have nothing to look up. What is found holds until the commit, or the head has moved.
async fn look_up(store: &Store, turns: &[Turn], wary: bool) -> Result<Known> {
    let (mut spends, mut references) = (Vec::new(), Vec::new());
    for (turn, job) in turns.iter().flat_map(|turn| turn.jobs.iter().map(move |job| (turn, job))) {
        if let Job::Append(request, _) = job
            && let Some(step) = book::first_step(request)
        {
            let spend = entry::spend(step)?;
            spends.extend(wary.then(|| spend.id.parse::<SpendId>()).transpose()?);
            references.extend(
                References::key(turn.workspace, spend).filter(|_| !request.assumptions.is_empty()),
            );
        }
    }
    let (steps, references) =
        try_join(store.taken_steps(&spends), store.references(&references)).await?;
    Ok(Known { steps: steps.into_iter().collect(), references })
}

impl Turn {
    pub fn unloaded(workspace: WorkspaceId) -> Self {
        Self {
            workspace,
            book: None,
            standing: Standing::Unloaded,
            jobs: Vec::new(),
            met_repeat: false,
        }
    }

    async fn load(&mut self, store: &Store, clock: &Clock) {
        let loaded = load(store, self.workspace, self.book.take()).await;
        match loaded.and_then(|mut book| book.totals.advance(clock.now()).map(|()| book)) {
            Ok(book) => {
                // The load began after these reads arrived, so it answers them.
                for job in std::mem::take(&mut self.jobs) {
                    match job {
                        Job::Read(request, to) => answer(to, Ok(book.read(&request))),
                        Job::Append(..) => self.jobs.push(job),
                    }
                }
                (self.book, self.standing) = (Some(book), Standing::Current);
            }
            Err(refusal) => self.refuse(&refusal),
        }
    }

    fn prepare(&mut self, now: Micros, known: &mut Known) -> Result<Prepared> {
        let book = self.book.as_mut().ok_or_else(|| Refusal::internal("a turn has no book"))?;
        book.totals.advance(now)?;
        let mut prepared =
            Prepared { staged: book.begin(), reads: Vec::new(), appends: Vec::new() };
        // Reads go first, so that they see only what is committed.
        for job in &self.jobs {
            if let Job::Read(request, _) = job {
                prepared.reads.push(book.read(request));
            }
        }
        for job in &self.jobs {
            if let Job::Append(request, _) = job {
                prepared.appends.push(book.stage(&mut prepared.staged, request, known)?);
            }
        }
        Ok(prepared)
    }

    fn conclude(&mut self, prepared: Prepared, fate: Fate, alone: bool) {
        let Some(book) = &mut self.book else { return };
        if !matches!(fate, Fate::Confirmed) && book.abandon(&prepared.staged).is_err() {
            (self.book, self.standing) = (None, Standing::Unloaded);
            return;
        }
        match fate {
            Fate::Confirmed => {
                if book.commit(prepared.staged).is_err() {
                    self.book = None;
                }
                let is_current = self.book.as_ref().is_some_and(Book::is_counted);
                self.standing = if is_current { Standing::Current } else { Standing::Unloaded };
                self.met_repeat =
                    prepared.appends.iter().any(|response| response.outcome() == Outcome::Taken);
                let mut reads = prepared.reads.into_iter();
                let mut appends = prepared.appends.into_iter();
                let lost = || Refusal::internal("a job has no answer");
                for job in self.jobs.drain(..) {
                    match job {
                        Job::Append(_, to) => answer(to, appends.next().ok_or_else(lost)),
                        Job::Read(_, to) => answer(to, reads.next().ok_or_else(lost)),
                    }
                }
            }
            Fate::Overtaken => self.standing = Standing::Unloaded,
            Fate::RepeatedStep => self.met_repeat = true,
            Fate::Rejected(_) if !alone => self.standing = Standing::Suspect,
            Fate::Rejected(refusal) => {
                self.standing = Standing::Suspect;
                self.refuse(&refusal);
            }
            // If it was committed after all, the next round finds that the head has moved.
            Fate::Unknown(refusal) => self.refuse(&refusal),
        }
    }

    fn refuse(&mut self, refusal: &Refusal) {
        self.jobs.drain(..).for_each(|job| job.refuse(refusal.clone()));
    }
}

impl Job {
    pub fn is_awaited(&self) -> bool {
        match self {
            Self::Append(_, to) => !to.is_closed(),
            Self::Read(_, to) => !to.is_closed(),
        }
    }

    pub fn refuse(self, refusal: Refusal) {
        match self {
            Self::Append(_, to) => answer(to, Err(refusal)),
            Self::Read(_, to) => answer(to, Err(refusal)),
        }
    }
}

impl Fate {
    fn of(failure: Failure, was_wary: bool) -> Self {
        match failure {
            Failure::Repeat if !was_wary => Self::RepeatedStep,
            Failure::Repeat => {
                Self::Rejected(store::unavailable("it has an entry that its head does not count"))
            }
            Failure::Rejected(refusal) => Self::Rejected(refusal),
            Failure::Unknown(refusal) => Self::Unknown(refusal),
        }
    }
}
