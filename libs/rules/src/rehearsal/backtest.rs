//! Replaying a ledger under a draft, running caps included.
//!
//! Where the draft agrees, the spend takes the steps that it really took. Where it does not:
//! - a spend that the draft denies frees its room for later ones;
//! - one that it authorizes counts in full, as if paid;
//! - a card that it raises is taken as approved only if the spend really was authorized.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use foldhash::HashSet;
use outlay_api::{
    Reason, Result, State,
    time::Micros,
    v1::{self, Details, Entry, Spend, Step, change::Subject},
};

use super::desk::Desk;
use crate::{
    Config, Totals,
    admin::policy,
    entry, money,
    policy::Policy,
    spend::{self, Denial},
};

pub struct Backtest {
    desk: Desk,
    draft: v1::Policy,
    period: Period,
    /// Open spends whose real later steps the draft would not have taken.
    diverged: HashSet<String>,
    summary: Summary,
}

/// The decisions to make again. Those before them count as they really went.
pub struct Period {
    pub time: Range<Micros>,
    pub after_sequence: i64,
}

/// A decision that the draft makes otherwise.
pub struct Difference {
    /// The spend as it really was after that decision.
    pub spend: Spend,
    /// `None` where the draft would refuse the call and record nothing.
    pub state: Option<State>,
    pub reason: Reason,
    pub message: String,
}

#[derive(Default)]
pub struct Summary {
    pub decisions: u64,
    /// By the state that they had, and the one that they would have.
    changes: BTreeMap<(State, Option<State>), Changed>,
}

#[derive(Default)]
struct Changed {
    count: u64,
    /// By currency.
    sums: BTreeMap<String, i128>,
}

impl Backtest {
    /// `changes` are all of the workspace's changes, in order. They are read first because the draft
    /// may name members, and so that the caps of every plan that it has had are counted from the start.
    pub fn new(
        source: &str,
        changes: impl IntoIterator<Item = (Entry, Details)>,
        period: Period,
    ) -> Result<Self> {
        let (mut today, mut allowances) = (Config::default(), Vec::new());
        for (entry, details) in changes {
            today.apply(&entry, details)?;
            if matches!(entry::subject(&entry), Some(Subject::Plan(_))) {
                allowances.push(today.policy.allowance.clone());
            }
        }
        let mut draft = policy::read(&today, source)?;
        if draft.calendar == today.policy.terms.calendar {
            draft.former_calendars.clone_from(&today.policy.terms.former_calendars);
        }
        let mut totals = Totals::default();
        for allowance in allowances {
            totals.follow(&Arc::new(Policy::compile(0, draft.clone(), allowance)?))?;
        }
        let mut backtest = Self {
            desk: Desk::default(),
            draft,
            period,
            diverged: HashSet::default(),
            summary: Summary::default(),
        };
        backtest.desk.totals = totals;
        backtest.put_draft_in_force()?;
        Ok(backtest)
    }

    /// Takes in each entry of the ledger, from the first.
    pub fn replay(&mut self, entry: Entry, details: Details) -> Result<Option<Difference>> {
        let now = entry::time(&entry);
        let in_period = self.period.time.contains(&now)
            && entry.sequence > self.period.after_sequence
            && !entry::is_erased(&entry, &details);
        self.desk.totals.advance(now)?;
        match entry::change(&entry).map(|change| &change.subject) {
            Some(Some(Subject::Policy(_))) => self.desk.config.version = entry.sequence,
            Some(_) => self.desk.apply(&entry, details)?,
            None => return self.step(entry::into_step(entry)?, details, in_period),
        }
        Ok(None)
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    fn put_draft_in_force(&mut self) -> Result<()> {
        self.desk.config.policy =
            Arc::new(Policy::compile(1, self.draft.clone(), Default::default())?);
        self.desk.follow_policy()
    }

    fn step(
        &mut self,
        real: Step,
        details: Details,
        in_period: bool,
    ) -> Result<Option<Difference>> {
        let spend = entry::spend(&real)?;
        if self.diverged.contains(&spend.id) {
            return Ok(None);
        }
        let is_request = real.number == 1 && spend.state() != State::Settled;
        let is_last_approval =
            real.previous_state() == State::Pending && spend.state() == State::Authorized;
        let difference = match in_period {
            true if is_request => return self.request(real, details),
            true if is_last_approval => {
                self.desk.totals.judge(spend)?.over.map(|cap| Denial::over_cap(cap).into())
            }
            _ => None,
        };
        let Some(refusal): Option<outlay_api::Refusal> = difference else {
            return self.desk.add(&real).map(|()| None);
        };
        self.diverged.insert(spend.id.clone());
        // The card would have stayed open and then expired.
        self.desk.add(&Step {
            spend: Some(Spend { state: State::Expired.into(), ..spend.clone() }.into()),
            ..real.clone()
        })?;
        self.differ(spend.clone(), None, refusal.reason(), refusal.message)
    }

    fn request(&mut self, real: Step, details: Details) -> Result<Option<Difference>> {
        self.summary.decisions += 1;
        let was = entry::spend(&real)?;
        let decided = self.desk.confirm(|config, moment| {
            let mut proposal = spend::decide_again(config, &real, &details, moment)?;
            // A real card's fingerprint is keyed, and is what later declines are known by.
            if let Some(draft) =
                proposal.drafts.first_mut().filter(|_| !real.action_digest.is_empty())
            {
                draft.set_action_digest(real.action_digest.clone());
            }
            Ok(Some(proposal))
        });
        let step = decided.and_then(|mut entries| entry::into_step(entries.swap_remove(0).0));
        let (state, reason, message) = match &step {
            Ok(step) => entry::spend(step)
                .map(|spend| (Some(spend.state()), spend.reason(), &spend.message))?,
            Err(refusal) => (None, refusal.reason(), &refusal.message),
        };
        match (was.state(), state, &step) {
            (real_state, Some(state), _) if real_state == state => self.desk.add(&real)?,
            (State::Authorized, Some(State::Pending), _) => self.desk.add(&real)?,
            (real_state, _, step) => {
                if let (Some(State::Authorized), Ok(step)) = (state, step) {
                    self.desk.add(step)?;
                }
                if real_state != State::Denied {
                    self.diverged.insert(was.id.clone());
                }
            }
        }
        if (Some(was.state()), was.reason()) == (state, reason) {
            return Ok(None);
        }
        self.differ(was.clone(), state, reason, message.clone())
    }

    fn differ(
        &mut self,
        spend: Spend,
        state: Option<State>,
        reason: Reason,
        message: String,
    ) -> Result<Option<Difference>> {
        let Changed { count, sums } =
            self.summary.changes.entry((spend.state(), state)).or_default();
        *count += 1;
        *sums.entry(spend.amount.clone().unwrap_or_default().currency).or_default() +=
            i128::from(money::amount(spend.amount.as_ref())?);
        Ok(Some(Difference { spend, state, reason, message }))
    }
}

impl Summary {
    /// For each change of state: from, to, how many, and their sums.
    pub fn changes(&self) -> impl Iterator<Item = (State, Option<State>, u64, Vec<String>)> {
        self.changes.iter().map(|(&(from, to), Changed { count, sums })| {
            let sums = sums
                .iter()
                .map(|(currency, sum)| format!("{} {currency}", money::decimal(*sum, currency)));
            (from, to, *count, sums.collect())
        })
    }
}
