//! A workspace in memory, which confirms proposals as the ledger does.

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::Findings,
    time::Micros,
    v1::{Details, Entry, Step},
};

use crate::{Config, History, Moment, Proposal, References, Room, Totals, entry};

/// The id under which rehearsed spends are named.
pub const WORKSPACE: WorkspaceId = WorkspaceId(1);
/// Each round learns at least one total, and a spend has few.
const ROUNDS_MAX: usize = 1000;

#[derive(Default)]
pub struct Desk {
    pub config: Config,
    pub totals: Totals,
    history: History,
    references: References,
}

impl Desk {
    /// Takes in a change. A meter that is new starts empty, unless it was being counted already.
    pub fn apply(&mut self, entry: &Entry, details: Details) -> Result<()> {
        self.config.apply(entry, details)?;
        self.follow_policy()
    }

    pub fn follow_policy(&mut self) -> Result<()> {
        self.totals.follow(&self.config.policy)
    }

    /// Counts a step.
    pub fn add(&mut self, step: &Step) -> Result<()> {
        let spend = entry::spend(step)?;
        if let Some(key) = References::key(WORKSPACE, spend) {
            self.references.set(key, &spend.id, spend.state());
        }
        self.totals.add(step)?;
        self.history.add(step, 0, self.totals.time())
    }

    /// Runs a rule until what it assumes is true, and returns its entries as the ledger would write
    /// them, without counting them. There are none if the rule writes nothing.
    pub fn confirm(
        &self,
        rule: impl Fn(&Config, Moment) -> Result<Option<Proposal>>,
    ) -> Result<Vec<(Entry, Details)>> {
        let (now, mut readings): (Micros, _) = (self.totals.time(), Vec::new());
        for _ in 0..ROUNDS_MAX {
            let Some(proposal) =
                rule(&self.config, Moment { now, readings: &readings, resolved: None })?
            else {
                return Ok(Vec::new());
            };
            let sealed = proposal
                .drafts
                .into_iter()
                .map(|draft| draft.seal([0; 16], |_| Vec::new(), <[u8]>::to_vec));
            let mut entries: Vec<_> =
                sealed.map(|(draft, details)| (draft.entry.unwrap_or_default(), details)).collect();
            let mut findings = Findings::default();
            if let Some(step) = entries.first().and_then(|(entry, _)| entry::step(entry)) {
                let spend = entry::spend(step)?;
                if let Some(more) = self.totals.contradict(
                    &proposal.assumptions,
                    self.references.has_another(WORKSPACE, spend),
                ) {
                    readings.extend(more);
                    continue;
                } else if proposal.room != Room::Adjust {
                    findings = self.history.examine(
                        &self.totals,
                        &[],
                        step,
                        self.totals.judge(spend)?,
                    )??;
                }
            }
            entries.iter_mut().for_each(|(entry, _)| entry::stamp(entry, now, &findings));
            return Ok(entries);
        }
        Err(Refusal::internal("a rehearsed decision does not settle"))
    }
}
