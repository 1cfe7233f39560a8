//! Replays one workspace's entries in order, and judges each on those before it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use outlay_api::{
    Reason, State,
    v1::{
        Change, Record, Step,
        change::{Action, Subject},
        entry::Fact,
    },
};

use super::{
    Verdict, Violation,
    caps::{self, Hour, Sums},
};
use crate::{
    history::{Cents, Limits, Standing},
    workload::CAPPED_TOOL,
};

#[derive(Default)]
pub struct Ledger {
    pub spends: HashMap<String, Story>,
    /// By version.
    pub policies: BTreeMap<i64, Limits>,
    pub agents: HashMap<String, Blocks>,
    sequence: i64,
    time: (i64, i32),
    sums: Sums,
}

pub struct Story {
    pub agent: String,
    pub arguments: String,
    pub steps: Vec<Standing>,
    pub attempt_digest: Vec<u8>,
    asked: i64,
    /// What it counts for in the caps, and in which window.
    counted: Option<(Hour, Cents)>,
}

#[derive(Default)]
pub struct Blocks {
    pub count: usize,
    is_blocked: bool,
    last: i64,
}

impl Ledger {
    pub fn replay(&mut self, record: Record, verdict: &mut Verdict) -> Result<()> {
        let entry = record.entry.context("a record has no entry")?;
        let time =
            entry.time.map(|time| (time.seconds, time.nanos)).context("an entry has no time")?;
        ensure!(
            entry.sequence == self.sequence + 1,
            "entry {} follows {}",
            entry.sequence,
            self.sequence
        );
        ensure!(time >= self.time, "the time goes back at entry {}", entry.sequence);
        let hour_before = self.hour();
        (self.sequence, self.time) = (entry.sequence, time);
        verdict.tally.entries += 1;
        verdict.tally.window_edges += u64::from(self.sequence > 1 && self.hour() != hour_before);
        match entry.fact.context("an entry has no fact")? {
            Fact::Change(change) => self.change(*change, verdict),
            Fact::Step(step) => {
                self.step(step, record.details.unwrap_or_default().arguments, verdict)
            }
        }
    }

    fn change(&mut self, change: Change, verdict: &mut Verdict) -> Result<()> {
        match (change.action(), change.subject) {
            (_, Some(Subject::Policy(policy))) => {
                self.policies.insert(self.sequence, caps::limits(&policy)?);
            }
            (Action::Blocked, Some(Subject::Agent(agent))) => {
                let blocks = self.agents.entry(agent.name).or_default();
                *blocks = Blocks { count: blocks.count + 1, is_blocked: true, last: self.sequence };
                verdict.tally.blocks += 1;
            }
            (Action::Unblocked, Some(Subject::Agent(agent))) => {
                self.agents.entry(agent.name).or_default().is_blocked = false;
            }
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, step: Step, arguments: String, verdict: &mut Verdict) -> Result<()> {
        let spend = step.spend.context("a step has no spend")?;
        let (standing, hour, sequence) = (Standing::of(&spend)?, self.hour(), self.sequence);
        let (Standing { state, amount, settled }, agent) = (standing, &spend.agent);
        let mut violate = |violation, what: &str| {
            let case = format!("entry {sequence}, step {} of {}: {what}", step.number, spend.id);
            verdict.violations.add(violation, case);
        };
        let story = self.spends.entry(spend.id.clone()).or_insert_with(|| Story {
            agent: agent.clone(),
            arguments,
            steps: Vec::new(),
            attempt_digest: Vec::new(),
            asked: sequence,
            counted: None,
        });

        let before = story.steps.last().map(|last| last.state);
        if usize::try_from(step.number) != Ok(story.steps.len() + 1) || !may_follow(before, state) {
            violate(Violation::PaidTwice, &format!("{state:?} after {before:?}"));
            return Ok(());
        }
        story.steps.push(standing);
        if state == State::Redeemed {
            story.attempt_digest = step.attempt_digest.into();
        }

        // Nothing that was asked for before a block comes back after the unblock.
        let blocks = self.agents.get(agent);
        if matches!(state, State::Pending | State::Authorized | State::Redeemed)
            && blocks.is_some_and(|blocks| blocks.is_blocked || blocks.last > story.asked)
        {
            violate(
                Violation::AuthorizedAfterBlock,
                &format!("{state:?} after {agent} was blocked"),
            );
        }

        if spend.tool != CAPPED_TOOL {
            return Ok(());
        }
        let (_, &limits) = self.policies.last_key_value().context("a spend has no policy")?;
        let full = self.sums.full_cap(limits, agent, hour, amount);
        match state {
            State::Denied if full.is_none() || spend.reason() != Reason::OverCap => {
                violate(Violation::DeniedWithRoom, &spend.message)
            }
            State::Denied => verdict.tally.denied += 1,
            State::Authorized => {
                full.into_iter().for_each(|cap| violate(Violation::CapPassed, &cap));
                self.sums.add(agent, hour, amount, 1);
                story.counted = Some((hour, amount));
                verdict.tally.authorized += 1;
            }
            State::Pending | State::Redeemed => {}
            State::Settled => {
                let ((hour, held), paid) =
                    story.counted.zip(settled).context("nothing was settled")?;
                self.sums.add(agent, hour, paid - held, 0);
                verdict.tally.settled += 1;
            }
            _ => story
                .counted
                .take()
                .into_iter()
                .for_each(|(hour, held)| self.sums.add(agent, hour, -held, -1)),
        }
        Ok(())
    }

    fn hour(&self) -> Hour {
        self.time.0.div_euclid(3600)
    }
}

/// The documented states, less the steps that the workload never takes.
fn may_follow(before: Option<State>, after: State) -> bool {
    use State::*;
    matches!(
        (before, after),
        (None, Denied | Pending | Authorized)
            | (Some(Pending), Authorized | Declined)
            | (Some(Pending | Authorized), Expired | Withdrawn | Cancelled)
            | (Some(Authorized), Redeemed)
            | (Some(Redeemed), Settled | Failed)
    )
}
