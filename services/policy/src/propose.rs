//! The two locks: a proposal stands only if the counters and the ledger agree on it.

use std::time::Duration;

use outlay_api::{
    Refusal, Result,
    internal::{self, AppendRequest, AppendResponse, Verdict, append_response::Outcome},
    time::Micros,
    v1::{Details, Usage},
};
use outlay_counters::{Load, Operation};
use outlay_rules::{Draft, Hold, Proposal, Room, entry};
use outlay_runtime::Clock;
use prost::Message;

use crate::{Author, workspace::Workspace};

/// Loading takes one round and a correction another. More means that the totals are in a race.
const ROUNDS_MAX: u32 = 8;
const ATTEMPTS_MAX: u32 = 16;
/// So many attempts go at once. Later ones wait a random time, to break a tie.
const EAGER_ATTEMPTS: u32 = 4;
const PAUSE_MAX: Duration = Duration::from_millis(40);

pub enum Proposed {
    Confirmed(Box<Confirmed>),
    /// Something that the decision read has changed. Decide again.
    Stale,
    /// Someone else took that step of that spend.
    Taken,
}

pub struct Confirmed {
    /// As they were committed.
    pub drafts: Vec<Draft>,
    /// The cap that the spend did not fit in.
    pub cap: Option<Usage>,
    pub version: i64,
}

/// Counts the attempts at one command, and keeps the time for them.
pub struct Attempts<'a> {
    clock: &'a Clock,
    made: u32,
    /// How far the ledger's clock is ahead of this one. Its time is the one that counts.
    skew: Micros,
}

impl<'a> Attempts<'a> {
    pub fn new(clock: &'a Clock) -> Self {
        Self { clock, made: 0, skew: 0 }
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
}

impl Author {
    pub async fn propose(
        &self,
        workspace: &Workspace,
        proposal: Proposal,
        attempts: &mut Attempts<'_>,
    ) -> Result<Proposed> {
        let Proposal { drafts, version, valid, room, holds, dry_run } = proposal;
        let (drafts, details): (_, Vec<_>) = drafts.into_iter().map(seal).unzip();
        let mut request = AppendRequest {
            drafts,
            version,
            valid_from: valid.start,
            valid_until: valid.end,
            verdict: 0,
            dry_run,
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
            attempts.skew = response.time - attempts.clock.now();
            return Ok(Proposed::Stale);
        }

        if room == Room::Adjust && !holds.is_empty() {
            self.adjust(workspace, holds).await;
        }
        // It is committed, so failing to catch up must not hide the answer. The next call tries again.
        drop(self.catch_up(workspace, response.version).await);
        let drafts = request.drafts.into_iter().zip(details).map(|(draft, details)| {
            let mut entry = draft.entry.unwrap_or_default();
            entry::stamp(&mut entry, response.time, response.cap.as_ref());
            Draft { entry, details }
        });
        let confirmed =
            Confirmed { drafts: drafts.collect(), cap: response.cap, version: response.version };
        Ok(Proposed::Confirmed(confirmed.into()))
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
                (Outcome::Disagreed, _) => Load::All(response.totals),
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

/// Salts and encodes a draft's details, and hands them back for the answer.
fn seal(Draft { entry, mut details }: Draft) -> (internal::Draft, Details) {
    if details != Details::default() {
        details.salt = rand::random::<[u8; 16]>().to_vec().into();
    }
    (internal::Draft { entry: Some(entry), details: details.encode_to_vec().into() }, details)
}
