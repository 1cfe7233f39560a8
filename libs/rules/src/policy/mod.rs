//! A policy, compiled for deciding.

pub mod file;
mod meter;

use std::collections::btree_map::{BTreeMap, Entry};

use jiff::tz::TimeZone;
pub use meter::{Charge, Meter, MeterId, Unit};
use outlay_api::{
    Refusal, Result,
    time::{self, Micros},
    v1::{self, Spend},
};

use crate::window;

#[derive(Debug, Default)]
pub struct Policy {
    /// The sequence of the entry that applied it; 0 where there is none.
    pub version: i64,
    pub terms: v1::Policy,
    pub meters: Vec<Meter>,
}

impl Policy {
    pub fn compile(version: i64, terms: v1::Policy) -> Result<Self> {
        let zone = |name: &str| TimeZone::get(name).map_err(Refusal::internal);
        let mut zones = vec![(zone(&terms.time_zone)?, None)];
        for former in &terms.former_zones {
            zones.push((zone(&former.time_zone)?, former.change_time.map(time::micros)));
        }

        let mut places = BTreeMap::new();
        let mut meters: Vec<Meter> = Vec::new();
        for (zone, change_time) in &zones {
            for cap in &terms.caps {
                let mut meter = Meter::new(cap, zone)?;
                if let Some(change_time) = *change_time {
                    meter.binds_until = window::around(change_time, cap.per(), zone)?.end;
                }
                let binds_until = meter.binds_until;
                let meter = match places.entry(meter.id) {
                    Entry::Occupied(place) => &mut meters[*place.get()],
                    Entry::Vacant(place) => {
                        place.insert(meters.len());
                        meters.push_mut(meter)
                    }
                };
                meter.binds_until = meter.binds_until.max(binds_until);
                meter.add_limit(cap)?;
            }
        }
        Ok(Self { version, terms, meters })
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
}
