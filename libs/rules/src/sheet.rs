//! The figures of one meter.

use std::{collections::BTreeMap, ops::Range};

use foldhash::HashMap;
use outlay_api::{
    Refusal, Result, State,
    internal::Counter,
    time::{self, Micros},
    v1::Step,
};
use smol_str::SmolStr;

use crate::{
    entry, money,
    policy::{Bucket, Meter, MeterId, Period, Unit},
};

/// One subject's figures on one meter. They are wide because a new cap counts any past.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub used: i128,
    pub held: i128,
}

/// A short name is kept in the table itself, which spares each look-up a miss of the cache.
type Tallies = HashMap<SmolStr, Tally>;

#[derive(Debug)]
pub(crate) struct Sheet {
    meter: Meter,
    /// The times of authorization that count, until `span_end`.
    span: Range<Micros>,
    span_end: Micros,
    tallies: Tallies,
    /// For a rolling window or a balance, the parts that `tallies` is the sum of.
    buckets: BTreeMap<Bucket, Tallies>,
}

impl Tally {
    pub fn total(self) -> i128 {
        self.used + self.held
    }

    /// What a step adds to a meter that counts its spend.
    pub fn of_step(step: &Step, meter: &Meter) -> Result<Self> {
        if let Some(refund) = &step.refund {
            // The policy can give back only its own room, and only money comes back.
            let restores = refund.restores_room
                && !meter.is_operators
                && matches!(meter.unit, Unit::Currency(_));
            return Ok(Self {
                used: if restores { (-money::amount(refund.amount.as_ref())?).into() } else { 0 },
                held: 0,
            });
        }
        let spend = entry::spend(step)?;
        let share = |state| -> Result<Self> {
            Ok(match state {
                State::Authorized if spend.self_paid => {
                    Self { used: meter.unit.asked(spend)?.into(), held: 0 }
                }
                State::Authorized | State::Redeemed => {
                    Self { used: 0, held: meter.unit.asked(spend)?.into() }
                }
                State::Settled => Self { used: meter.unit.settled(spend)?.into(), held: 0 },
                _ => Self::default(),
            })
        };
        Ok(share(spend.state())?.plus(share(step.previous_state())?, -1))
    }

    pub fn of_counter(counter: &Counter) -> Result<Self> {
        let figure =
            |bytes: &[u8]| bytes.try_into().map(i128::from_le_bytes).map_err(Refusal::internal);
        Ok(Self { used: figure(&counter.used)?, held: figure(&counter.held)? })
    }

    pub(crate) fn counter(self, meter: MeterId, subject: String) -> Counter {
        let figure = |figure: i128| figure.to_le_bytes().to_vec().into();
        Counter {
            meter,
            subject,
            used: figure(self.used),
            held: figure(self.held),
            ..Counter::default()
        }
    }

    fn plus(self, other: Self, sign: i128) -> Self {
        Self { used: self.used + sign * other.used, held: self.held + sign * other.held }
    }
}

impl Sheet {
    pub fn new(meter: &Meter, now: Micros) -> Result<Self> {
        // Limits are read from the policy, and may be thousands.
        let meter = Meter { limits: BTreeMap::new(), ..meter.clone() };
        let (span, span_end) = (meter.period.span(now)?, meter.period.window(now)?.end);
        Ok(Self { meter, span, span_end, tallies: Tallies::default(), buckets: BTreeMap::new() })
    }

    /// Takes on a later version of its meter, which for a balance has more credits.
    pub fn follow(&mut self, meter: &Meter) {
        self.meter.period = meter.period.clone();
    }

    pub fn start(&self) -> Micros {
        self.span.start
    }

    pub fn size(&self) -> usize {
        self.tallies.len() + self.buckets.values().map(Tallies::len).sum::<usize>()
    }

    pub fn advance(&mut self, now: Micros) -> Result<()> {
        if now < self.span_end {
            return Ok(());
        }
        let period = &self.meter.period;
        (self.span, self.span_end) = (period.span(now)?, period.window(now)?.end);
        if period.is_calendar() {
            self.tallies = Tallies::default();
        } else if matches!(period, Period::Rolling(_)) {
            let kept = self.buckets.split_off(&(self.span.start, 0));
            for (subject, tally) in
                std::mem::replace(&mut self.buckets, kept).into_values().flatten()
            {
                add(&mut self.tallies, &subject, tally, -1);
            }
            self.tallies.retain(|_, tally| *tally != Tally::default());
        }
        Ok(())
    }

    pub fn count(&mut self, step: &Step, sign: i128) -> Result<()> {
        let spend = entry::spend(step)?;
        if let Some(time) =
            spend.authorize_time.map(time::micros).filter(|time| self.span.contains(time))
            && let Some(subject) = self.meter.subject(spend)
        {
            self.add(
                &subject,
                self.meter.period.bucket(spend, time),
                Tally::of_step(step, &self.meter)?,
                sign,
            );
        }
        Ok(())
    }

    pub fn tally(&self, subject: &str, now: Micros) -> Tally {
        let mut tally = self.tallies.get(subject).copied().unwrap_or_default();
        if let Period::Prepaid(credits) = &self.meter.period {
            tally.used += credits.expired(self.parts(subject), now);
        }
        tally
    }

    /// When the oldest spend leaves a rolling window; 0 if there is none.
    pub fn free_time(&self, subject: &str) -> Micros {
        let oldest = self.parts(subject).find(|(_, total)| *total > 0);
        oldest.and_then(|(bucket, _)| self.meter.period.free_time(bucket)).unwrap_or(0)
    }

    pub fn save(&self) -> Vec<Counter> {
        let counters = |bucket: Vec<i64>, tallies: &Tallies| {
            let counter = |(subject, tally): (&SmolStr, &Tally)| Counter {
                bucket: bucket.clone(),
                ..tally.counter(self.meter.id, subject.to_string())
            };
            tallies.iter().map(counter).collect::<Vec<_>>()
        };
        if self.buckets.is_empty() {
            return counters(Vec::new(), &self.tallies);
        }
        self.buckets
            .iter()
            .flat_map(|(&(first, second), tallies)| counters(vec![first, second], tallies))
            .collect()
    }

    pub fn restore(&mut self, counter: &Counter) -> Result<()> {
        let bucket = <[i64; 2]>::try_from(counter.bucket.as_slice()).ok().map(Bucket::from);
        self.add(&counter.subject, bucket, Tally::of_counter(counter)?, 1);
        Ok(())
    }

    fn parts(&self, subject: &str) -> impl Iterator<Item = (Bucket, i128)> {
        self.buckets
            .iter()
            .filter_map(move |(&bucket, tallies)| Some((bucket, tallies.get(subject)?.total())))
    }

    fn add(&mut self, subject: &str, bucket: Option<Bucket>, tally: Tally, sign: i128) {
        add(&mut self.tallies, subject, tally, sign);
        if let Some(bucket) = bucket {
            add(self.buckets.entry(bucket).or_default(), subject, tally, sign);
        }
    }
}

fn add(tallies: &mut Tallies, subject: &str, added: Tally, sign: i128) {
    let tally = match tallies.get_mut(subject) {
        Some(tally) => tally,
        None => tallies.entry(subject.into()).or_default(),
    };
    *tally = tally.plus(added, sign);
}
