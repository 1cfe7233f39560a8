//! The two locks: a proposal stands only if the counters and the ledger agree on it.

use std::time::Duration;

use outlay_api::{
    Refusal, Result,
    internal::{AppendRequest, AppendResponse, Counter, Verdict, append_response::Outcome},
    time::Micros,
    v1::{Details, Entry},
};
use outlay_counters::{Load, Operation};
use outlay_rules::{Draft, Hold, Moment, Proposal, Room, entry, spend::Resolved};
use outlay_runtime::{Clock, metrics};

use crate::{Author, workspace::Workspace};

/// Loading takes one round and a correction another. More means that the totals are in a race.
const ROUNDS_MAX: u32 = 8;
const ATTEMPTS_MAX: u32 = 16;
/// So many attempts go at once. Later ones wait a random time, to break a tie.
const EAGER_ATTEMPTS: u32 = 4;
const PAUSE_MAX: Duration = Duration::from_millis(40);

pub enum Proposed {
    Confirmed(Confirmed),
    /// Something that the decision read has changed. Decide again.
    Stale,
    /// Someone else took that step of that spend.
    Taken,
    Refused(Refusal),
}

pub struct Confirmed {
    pub entries: Vec<Written>,
    pub commit: Commit,
}

#[derive(Clone, Copy)]
pub struct Commit {
    /// The workspace's last change, which is the proposal's own if it ends with one.
    pub sequence: i64,
    pub time: Micros,
}

/// An entry as it was committed.
pub struct Written {
    pub entry: Entry,
    pub details: Details,
}

/// Counts the attempts at one command, and keeps what each has learnt for the next.
pub struct Attempts<'a> {
    clock: &'a Clock,
    made: u32,
    /// How far the ledger's clock is ahead of this one. Its time is the one that counts.
    skew: Micros,
    readings: Vec<Counter>,
    pub resolved: Option<Resolved>,
}

impl<'a> Attempts<'a> {
    pub fn new(clock: &'a Clock) -> Self {
        Self { clock, made: 0, skew: 0, readings: Vec::new(), resolved: None }
    }

    /// Begins another attempt, or gives up with "busy", which leaves an idempotency key unused.
    pub async fn begin(&mut self) -> Result<()> {
        self.made += 1;
        if self.made > ATTEMPTS_MAX {
            return Err(Refusal::busy());
        } else if self.made > EAGER_ATTEMPTS {
            tokio::time::sleep(rand::random_range(Duration::ZERO..PAUSE_MAX)).await;
        }
        Ok(())
    }

    pub fn now(&self) -> Micros {
        self.clock.now() + self.skew
    }

    pub fn moment(&self) -> Moment<'_> {
        Moment { now: self.now(), readings: &self.readings, resolved: self.resolved.as_ref() }
    }
}

impl Author {
    pub async fn propose(
        &self,
        workspace: &Workspace,
        proposal: Proposal,
        attempts: &mut Attempts<'_>,
    ) -> Result<Proposed> {
        let Proposal { drafts, version, valid, room, holds, assumptions, dry_run } = proposal;
        let keys = &self.parts.keys;
        let seal = |draft: Draft| {
            draft.seal(
                rand::random(),
                |terms| keys.mint_ticket(workspace.id, terms),
                |action| keys.fingerprint(action),
            )
        };
        let (drafts, details): (_, Vec<_>) = drafts.into_iter().map(seal).unzip();
        let (valid_from, valid_until) = (valid.start, valid.end);
        let mut request = AppendRequest {
            drafts,
            version,
            valid_from,
            valid_until,
            verdict: 0,
            dry_run,
            assumptions,
            witnessed: self.witnessed(workspace).await,
            records_loss: false,
        };
        let response = self.agree(workspace, &mut request, room, &holds).await?;

        if response.outcome() != Outcome::Confirmed {
            if room == Room::Take && request.verdict() == Verdict::Fits {
                let returned = holds.into_iter().map(|hold| Hold { amount: -hold.amount, ..hold });
                self.adjust(workspace, returned.collect()).await;
            }
            if response.outcome() == Outcome::Taken {
                return Ok(Proposed::Taken);
            }
            if response.outcome() == Outcome::Rewound {
                Box::pin(self.freeze_after_loss(workspace)).await?;
            }
            attempts.skew = response.time - attempts.clock.now();
            attempts.readings.extend(response.readings);
            return Ok(response.refusal.map_or(Proposed::Stale, Proposed::Refused));
        }

        if !dry_run {
            self.witness(workspace, response.time);
        }
        if room == Room::Adjust && !holds.is_empty() {
            self.adjust(workspace, holds).await;
        }
        // It is committed, so failing to catch up must not hide the answer. The next call tries again.
        drop(self.catch_up(workspace, response.version).await);
        let findings = response.findings.unwrap_or_default();
        let entries = request.drafts.into_iter().zip(details).map(|(draft, details)| {
            let mut entry = draft.entry.unwrap_or_default();
            entry::stamp(&mut entry, response.time, &findings);
            if let Some((step, spend)) = entry::step(&entry)
                .filter(|_| !dry_run)
                .and_then(|step| Some((step, step.spend.as_ref()?)))
            {
                metrics::STEPS
                    .with_label_values(&[spend.state().as_str_name(), spend.reason().as_str_name()])
                    .inc();
                if step.number > 1 {
                    self.watchers.wake(&spend.id);
                }
            }
            Written { entry, details }
        });
        Ok(Proposed::Confirmed(Confirmed {
            entries: entries.collect(),
            commit: Commit { sequence: response.version, time: response.time },
        }))
    }

    /// Asks the counters and then the ledger, and loads the one from the other until they agree.
    /// A hold whose entry is lost on the way is left: the first denial that it would cause clears it.
    async fn agree(
        &self,
        workspace: &Workspace,
        request: &mut AppendRequest,
        room: Room,
        holds: &[Hold],
    ) -> Result<AppendResponse> {
        let mut load = Load::Nothing;
        for _ in 0..ROUNDS_MAX {
            if room != Room::Adjust {
                let operation =
                    Operation { workspace: workspace.id, load, room, holds: holds.to_vec() };
                request.set_verdict(self.parts.counters.apply(operation).await?);
            }
            let response = self.parts.ledger.call(workspace.id, request).await?;
            load = match (response.outcome(), request.verdict()) {
                (Outcome::Disagreed, Verdict::Missing) => Load::Missing(response.totals),
                (Outcome::Disagreed, _) => {
                    metrics::CORRECTIONS.inc();
                    Load::All(response.totals)
                }
                (Outcome::Unspecified, _) => return Err(Refusal::internal("an unknown outcome")),
                _ => return Ok(response),
            };
        }
        Err(Refusal::busy())
    }

    /// If this is lost the counters drift, until the ledger disagrees with them.
    async fn adjust(&self, workspace: &Workspace, holds: Vec<Hold>) {
        let operation =
            Operation { workspace: workspace.id, load: Load::Nothing, room: Room::Adjust, holds };
        drop(self.parts.counters.apply(operation).await);
    }
}
