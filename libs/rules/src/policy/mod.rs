//! A policy, compiled for deciding.

pub mod file;
mod meter;

use jiff::tz::TimeZone;
pub use meter::{Charge, Meter, MeterId, Unit};
pub(crate) use meter::{GRANTS_METER, spoken_window};
use outlay_api::{
    Refusal, Result,
    time::{self, Micros},
    v1::{self, Cap, Spend, cap::Measure},
};

#[derive(Debug, Default)]
pub struct Policy {
    /// The sequence of the entry that applied it; 0 where there is none.
    pub version: i64,
    pub terms: v1::Policy,
    pub meters: Vec<Meter>,
    /// For each review rule, the places of the meters of its running total.
    thresholds: Vec<Vec<usize>>,
}

impl Policy {
    pub fn compile(version: i64, terms: v1::Policy) -> Result<Self> {
        let zone = |name: &str| TimeZone::get(name).map_err(Refusal::internal);
        let mut zones = vec![(zone(&terms.time_zone)?, None)];
        for former in &terms.former_zones {
            zones.push((zone(&former.time_zone)?, former.change_time.map(time::micros)));
        }

        let thresholds = vec![Vec::new(); terms.review_rules.len()];
        let mut policy = Self { version, thresholds, ..Self::default() };
        for (zone, change_time) in &zones {
            for cap in &terms.caps {
                let place = policy.place(Meter::new(cap, zone, *change_time)?);
                policy.meters[place].add_limit(cap)?;
            }
            for (index, rule) in
                terms.review_rules.iter().enumerate().filter(|(_, rule)| rule.scope != 0)
            {
                // A running total is counted as a cap would be, and has no limit.
                let (tools, measure) = (rule.tools.clone(), rule.above.clone().map(Measure::Limit));
                let total =
                    Cap { scope: rule.scope, per: rule.per, tools, measure, name: String::new() };
                let place = policy.place(Meter::new(&total, zone, *change_time)?);
                policy.thresholds[index].push(place);
            }
        }
        policy.meters.push(Meter::of_grants());
        Ok(Self { terms, ..policy })
    }

    /// The meters of one review rule's running total.
    pub(crate) fn threshold_meters(
        &self,
        rule: usize,
        now: Micros,
    ) -> impl Iterator<Item = &Meter> {
        let meters =
            self.thresholds.get(rule).into_iter().flatten().map(|&place| &self.meters[place]);
        meters.filter(move |meter| now < meter.binds_until)
    }

    /// What a spend would take from each cap that applies to it at `now`.
    pub fn charges<'a>(&'a self, spend: &'a Spend, now: Micros) -> Result<Vec<Charge<'a>>> {
        let binding = self.meters.iter().filter(|meter| now < meter.binds_until);
        binding.filter_map(|meter| meter.charge(spend).transpose()).collect()
    }

    /// The same for the caps that add spends up, which are those that need a counter.
    pub fn running_charges<'a>(&'a self, spend: &'a Spend, now: Micros) -> Result<Vec<Charge<'a>>> {
        let mut charges = self.charges(spend, now)?;
        charges.retain(|charge| charge.meter.is_running());
        Ok(charges)
    }

    /// Where a meter is in the list. It is added unless one there counts the same.
    fn place(&mut self, meter: Meter) -> usize {
        let binds_until = meter.binds_until;
        let place =
            self.meters.iter().position(|other| other.id == meter.id).unwrap_or_else(|| {
                self.meters.push(meter);
                self.meters.len() - 1
            });
        self.meters[place].binds_until = binds_until.max(self.meters[place].binds_until);
        place
    }
}
