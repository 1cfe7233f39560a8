//! How full a workspace's caps are: the sum of its spends, by the time of their authorization.

use std::sync::Arc;

use foldhash::HashMap;
use outlay_api::{
    Refusal, Result,
    internal::{Assumption, Counter, Snapshot},
    time::Micros,
    v1::{Spend, Step, Usage},
};

use crate::{
    Tally,
    money::{AMOUNT_MAX, Millionths},
    policy::{Charge, MeterId, Policy, REFERENCES_METER},
    sheet::Sheet,
};

/// The ledger's own view of whether a spend fits.
#[derive(Default)]
pub struct Judgement {
    /// The total of each of the spend's counters, in the order of its holds.
    pub totals: Vec<Millionths>,
    /// Of the caps that it does not fit in, the one that resets last.
    pub over: Option<Usage>,
    /// The caps that it would take past an alert, as they would then be.
    pub(crate) alerts: Vec<Usage>,
}

/// A sheet for each of a policy's running meters.
#[derive(Debug, Default)]
pub struct Totals {
    policy: Arc<Policy>,
    time: Micros,
    sheets: HashMap<MeterId, Sheet>,
}

impl Totals {
    /// Totals with nothing counted yet, in the windows that hold `time`.
    pub fn new(policy: Arc<Policy>, time: Micros) -> Result<Self> {
        Self { time, ..Self::default() }.lacking(policy)
    }

    /// The totals that a snapshot has for the meters of `policy`. Its other meters are left out.
    pub fn restore(policy: Arc<Policy>, snapshot: Snapshot) -> Result<Self> {
        let mut totals = Self::new(policy, snapshot.time)?;
        totals.sheets.retain(|meter, _| snapshot.meters.contains(meter));
        for counter in snapshot.counters {
            totals
                .sheets
                .get_mut(&counter.meter)
                .map(|sheet| sheet.restore(&counter))
                .transpose()?;
        }
        Ok(totals)
    }

    pub fn snapshot(&self) -> Snapshot {
        let counters = self.sheets.values().flat_map(Sheet::save).collect();
        Snapshot {
            time: self.time,
            meters: self.sheets.keys().copied().collect(),
            counters,
            ..Snapshot::default()
        }
    }

    /// Empty totals for the meters of `policy` that these do not count. Count the past into them,
    /// then hand them to [`Self::adopt`].
    pub fn lacking(&self, policy: Arc<Policy>) -> Result<Self> {
        let meters = policy
            .meters
            .iter()
            .filter(|meter| meter.is_running() && !self.sheets.contains_key(&meter.id));
        let sheets = meters
            .map(|meter| Ok((meter.id, Sheet::new(meter, self.time)?)))
            .collect::<Result<_>>()?;
        Ok(Self { policy, time: self.time, sheets })
    }

    /// Moves to the policy of `lacking`, and stops counting what that has no meter for.
    pub fn adopt(&mut self, lacking: Self) {
        self.adopt_and_keep(lacking);
        self.sheets.retain(|&id, _| self.policy.meters.iter().any(|meter| meter.id == id));
    }

    /// Moves to `policy` and goes on counting all, for a replay that cannot read the past again.
    /// A meter that is new starts empty.
    pub(crate) fn follow(&mut self, policy: &Arc<Policy>) -> Result<()> {
        if !Arc::ptr_eq(&self.policy, policy) {
            self.adopt_and_keep(self.lacking(Arc::clone(policy))?);
        }
        Ok(())
    }

    fn adopt_and_keep(&mut self, lacking: Self) {
        self.policy = lacking.policy;
        for meter in &self.policy.meters {
            self.sheets.entry(meter.id).and_modify(|sheet| sheet.follow(meter));
        }
        self.sheets.extend(lacking.sheets);
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    pub fn time(&self) -> Micros {
        self.time
    }

    /// The earliest authorization that counts, if anything is counted.
    pub fn earliest(&self) -> Option<Micros> {
        self.sheets.values().map(Sheet::start).min()
    }

    /// Leaves out the meters that a question about one spend's caps does not need.
    pub(crate) fn keep_only(&mut self, meters: &[MeterId]) {
        self.sheets.retain(|id, _| meters.contains(id));
    }

    pub fn counters(&self) -> usize {
        self.sheets.values().map(Sheet::size).sum()
    }

    /// Moves on to `time`, never backwards, and forgets what no longer counts.
    pub fn advance(&mut self, time: Micros) -> Result<()> {
        self.time = self.time.max(time);
        self.sheets.values_mut().try_for_each(|sheet| sheet.advance(self.time))
    }

    pub fn add(&mut self, step: &Step) -> Result<()> {
        self.sheets.values_mut().try_for_each(|sheet| sheet.count(step, 1))
    }

    /// Takes back a step that was added and then not committed.
    pub fn take_back(&mut self, step: &Step) -> Result<()> {
        self.sheets.values_mut().try_for_each(|sheet| sheet.count(step, -1))
    }

    pub fn counter(&self, meter: MeterId, subject: &str) -> Counter {
        let (tally, free_time) = self.read(meter, subject);
        Counter { free_time, ..tally.counter(meter, subject.into()) }
    }

    pub fn judge(&self, spend: &Spend) -> Result<Judgement> {
        let (mut judgement, mut worst) = (Judgement::default(), None);
        for charge in self.policy.running_charges(spend, self.time)? {
            let Charge { meter, subject, amount, limit } = &charge;
            let sheet = self
                .sheets
                .get(&meter.id)
                .ok_or_else(|| Refusal::internal("a meter has not been counted"))?;
            let tally = sheet.tally(subject, self.time);
            // Any total past the largest limit gives the same verdict.
            judgement
                .totals
                .push(i64::try_from(tally.total()).unwrap_or(i64::MAX).min(2 * AMOUNT_MAX));
            let after = Tally { held: tally.held + i128::from(*amount), ..tally };
            if !charge.fits(tally) {
                let cap = charge.usage((tally, sheet.free_time(subject)), self.time)?;
                let rank = Some((
                    cap.reset_time.map_or(i64::MAX, |reset| reset.seconds),
                    after.total() - i128::from(*limit),
                ));
                if rank > worst {
                    (worst, judgement.over) = (rank, Some(cap));
                }
            } else if meter.alert(subject, *limit, after.total())
                > meter.alert(subject, *limit, tally.total())
            {
                judgement.alerts.push(charge.usage((after, sheet.free_time(subject)), self.time)?);
            }
        }
        Ok(judgement)
    }

    /// How full each of a spend's running caps is.
    pub(crate) fn room(&self, spend: &Spend) -> Result<Vec<Usage>> {
        let charges = self.policy.running_charges(spend, self.time)?;
        charges
            .iter()
            .map(|charge| charge.usage(self.read(charge.meter.id, &charge.subject), self.time))
            .collect()
    }

    /// If any assumption is false, the readings with which to decide again. `is_duplicate` is whether
    /// another spend has this one's payee and reference.
    pub fn contradict(
        &self,
        assumptions: &[Assumption],
        is_duplicate: bool,
    ) -> Option<Vec<Counter>> {
        let tally = |assumption: &Assumption| match assumption.meter {
            REFERENCES_METER => Tally { used: is_duplicate.into(), held: 0 },
            meter => self.read(meter, &assumption.subject).0,
        };
        let is_false = |assumption| {
            (tally(assumption).total() <= i128::from(assumption.most)) != assumption.within
        };
        let reading = |assumption: &Assumption| {
            tally(assumption).counter(assumption.meter, assumption.subject.clone())
        };
        assumptions.iter().any(is_false).then(|| assumptions.iter().map(reading).collect())
    }

    fn read(&self, meter: MeterId, subject: &str) -> (Tally, Micros) {
        let sheet = self.sheets.get(&meter);
        sheet
            .map(|sheet| (sheet.tally(subject, self.time), sheet.free_time(subject)))
            .unwrap_or_default()
    }
}
