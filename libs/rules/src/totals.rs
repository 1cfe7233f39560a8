//! How full a workspace's caps are: the sum of its spends, by the time of their authorization.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;
use outlay_api::{
    Refusal, Result, State,
    internal::{Condition, Counter, Snapshot},
    time::{self, Micros},
    v1::{Spend, Step, Usage},
};

use crate::{
    money::{AMOUNT_MAX, Millionths},
    policy::{Meter, MeterId, Policy},
};

/// One subject's figures on one meter. They are wide because a new cap counts any past.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub used: i128,
    pub held: i128,
}

/// The ledger's own view of whether a spend fits.
pub struct Judgement {
    /// The total of each of the spend's counters, in the order of its holds.
    pub totals: Vec<Millionths>,
    /// Of the caps that it does not fit in, the one that resets last.
    pub over: Option<Usage>,
}

/// The tallies of the current window of each of a policy's meters.
#[derive(Debug, Default)]
pub struct Totals {
    policy: Arc<Policy>,
    time: Micros,
    sheets: HashMap<MeterId, Sheet>,
}

#[derive(Debug)]
struct Sheet {
    window: Range<Micros>,
    tallies: HashMap<String, Tally>,
}

impl Tally {
    pub fn total(self) -> i128 {
        self.used + self.held
    }

    /// What a step adds to a meter that counts its spend.
    pub fn of_step(step: &Step, meter: &Meter) -> Result<Self> {
        let spend = crate::entry::spend(step)?;
        let share = |state| -> Result<Self> {
            let asked = || meter.unit.measure(spend.amount.as_ref()).map(i128::from);
            Ok(match state {
                State::Authorized if spend.self_paid => Self { used: asked()?, held: 0 },
                State::Authorized | State::Redeemed => Self { used: 0, held: asked()? },
                State::Settled => Self {
                    used: meter.unit.measure(spend.settled_amount.as_ref())?.into(),
                    held: 0,
                },
                _ => Self::default(),
            })
        };
        let (before, after) = (share(step.previous_state())?, share(spend.state())?);
        Ok(Self { used: after.used - before.used, held: after.held - before.held })
    }

    pub fn of_counter(counter: &Counter) -> Result<Self> {
        let figure =
            |bytes: &[u8]| bytes.try_into().map(i128::from_le_bytes).map_err(Refusal::internal);
        Ok(Self { used: figure(&counter.used)?, held: figure(&counter.held)? })
    }

    pub fn counter(self, meter: MeterId, subject: String) -> Counter {
        let figure = |figure: i128| figure.to_le_bytes().to_vec().into();
        Counter { meter, subject, used: figure(self.used), held: figure(self.held) }
    }
}

impl Totals {
    /// Totals with nothing counted yet, in the windows that hold `time`.
    pub fn new(policy: Arc<Policy>, time: Micros) -> Result<Self> {
        let mut sheets = HashMap::default();
        for meter in policy.meters.iter().filter(|meter| meter.is_running()) {
            let sheet = Sheet { window: meter.window(time)?, tallies: HashMap::default() };
            sheets.insert(meter.id, sheet);
        }
        Ok(Self { policy, time, sheets })
    }

    /// The totals that a snapshot has for the meters of `policy`. Its other meters are left out.
    pub fn restore(policy: Arc<Policy>, snapshot: Snapshot) -> Result<Self> {
        let mut totals = Self::new(policy, snapshot.time)?;
        totals.sheets.retain(|meter, _| snapshot.meters.contains(meter));
        for counter in snapshot.counters {
            if let Some(sheet) = totals.sheets.get_mut(&counter.meter) {
                let tally = Tally::of_counter(&counter)?;
                sheet.tallies.insert(counter.subject, tally);
            }
        }
        Ok(totals)
    }

    pub fn snapshot(&self) -> Snapshot {
        let counters = self.sheets.iter().flat_map(|(&meter, sheet)| {
            sheet.tallies.iter().map(move |(subject, tally)| tally.counter(meter, subject.clone()))
        });
        Snapshot {
            time: self.time,
            meters: self.sheets.keys().copied().collect(),
            counters: counters.collect(),
            ..Snapshot::default()
        }
    }

    /// Empty totals for the meters of `policy` that these do not count. Count the past into them,
    /// then hand them to [`Self::adopt`].
    pub fn lacking(&self, policy: Arc<Policy>) -> Result<Self> {
        let mut lacking = Self::new(policy, self.time)?;
        lacking.sheets.retain(|meter, _| !self.sheets.contains_key(meter));
        Ok(lacking)
    }

    /// Moves to the policy of `lacking`, keeping the meters that both have.
    pub fn adopt(&mut self, lacking: Self) {
        self.policy = lacking.policy;
        self.sheets.retain(|&id, _| self.policy.meters.iter().any(|meter| meter.id == id));
        self.sheets.extend(lacking.sheets);
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    pub fn time(&self) -> Micros {
        self.time
    }

    /// The start of the longest window, if anything is counted.
    pub fn earliest(&self) -> Option<Micros> {
        self.sheets.values().map(|sheet| sheet.window.start).min()
    }

    pub fn counters(&self) -> usize {
        self.sheets.values().map(|sheet| sheet.tallies.len()).sum()
    }

    /// Moves on to `time`, never backwards, and forgets the windows that have ended.
    pub fn advance(&mut self, time: Micros) -> Result<()> {
        self.time = self.time.max(time);
        for meter in &self.policy.meters {
            if let Some(sheet) = self.sheets.get_mut(&meter.id)
                && sheet.window.end <= self.time
            {
                *sheet = Sheet { window: meter.window(self.time)?, tallies: HashMap::default() };
            }
        }
        Ok(())
    }

    pub fn add(&mut self, step: &Step) -> Result<()> {
        self.count(step, 1)
    }

    /// Takes back a step that was added and then not committed.
    pub fn take_back(&mut self, step: &Step) -> Result<()> {
        self.count(step, -1)
    }

    pub fn tally(&self, meter: MeterId, subject: &str) -> Tally {
        let tally = self.sheets.get(&meter).and_then(|sheet| sheet.tallies.get(subject));
        tally.copied().unwrap_or_default()
    }

    pub fn judge(&self, spend: &Spend) -> Result<Judgement> {
        let mut judgement = Judgement { totals: Vec::new(), over: None };
        let mut worst = None;
        for charge in self.policy.running_charges(spend, self.time)? {
            let sheet = self.sheets.get(&charge.meter.id);
            let sheet = sheet.ok_or_else(|| Refusal::internal("a meter has not been counted"))?;
            let tally = sheet.tallies.get(&*charge.subject).copied().unwrap_or_default();
            // Any total past the largest limit gives the same verdict.
            judgement
                .totals
                .push(i64::try_from(tally.total()).unwrap_or(i64::MAX).min(2 * AMOUNT_MAX));
            let rank = Some((sheet.window.end, tally.total() - i128::from(charge.limit)));
            if !charge.fits(tally) && rank > worst {
                (worst, judgement.over) = (rank, Some(charge.usage(tally, self.time)?));
            }
        }
        Ok(judgement)
    }

    /// How full each of a spend's running caps is.
    pub(crate) fn room(&self, spend: &Spend) -> Result<Vec<Usage>> {
        let charges = self.policy.running_charges(spend, self.time)?;
        charges
            .iter()
            .map(|charge| charge.usage(self.tally(charge.meter.id, &charge.subject), self.time))
            .collect()
    }

    pub fn bears_out(&self, condition: &Condition) -> bool {
        (self.tally(condition.meter, &condition.subject).total() <= condition.most.into())
            == condition.within
    }

    fn count(&mut self, step: &Step, sign: i128) -> Result<()> {
        let spend = crate::entry::spend(step)?;
        let Some(authorize_time) = spend.authorize_time.map(time::micros) else { return Ok(()) };
        for meter in &self.policy.meters {
            if let Some(sheet) = self.sheets.get_mut(&meter.id)
                && sheet.window.contains(&authorize_time)
                && let Some(subject) = meter.subject(spend)
            {
                let added = Tally::of_step(step, meter)?;
                let tally = match sheet.tallies.get_mut(&*subject) {
                    Some(tally) => tally,
                    None => sheet.tallies.entry(subject.into_owned()).or_default(),
                };
                tally.used += sign * added.used;
                tally.held += sign * added.held;
            }
        }
        Ok(())
    }
}
