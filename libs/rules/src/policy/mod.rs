//! A policy and an allowance, compiled for deciding.

mod allowance;
pub(crate) mod condition;
pub mod file;
pub(crate) mod loosening;
mod meter;
pub(crate) mod period;
mod unit;

use std::sync::OnceLock;

pub use allowance::{Allowance, Credits};
use iso_currency::Currency;
pub use meter::{Charge, Meter, MeterId};
pub(crate) use meter::{EVERYONE, GRANTS_METER, REFERENCES_METER};
use outlay_api::{
    Refusal, Result,
    time::{self, Micros},
    v1::{self, Cap, Scope, Spend},
};
pub use period::{Bucket, Period};
pub use unit::Unit;

use crate::{money, window::Calendar};

#[derive(Debug, Default)]
pub struct Policy {
    /// The sequence of the entry that applied it; 0 where there is none.
    pub version: i64,
    pub terms: v1::Policy,
    pub allowance: Allowance,
    pub meters: Vec<Meter>,
    /// For each review rule, the places of the meters of its running total.
    thresholds: Vec<Vec<usize>>,
    /// Parsed at their first use, since the ledger compiles policies and never needs them.
    conditions: OnceLock<Result<Vec<condition::Compiled>>>,
}

impl Policy {
    pub fn compile(version: i64, terms: v1::Policy, allowance: Allowance) -> Result<Self> {
        let mut calendars = vec![(Calendar::new(terms.calendar.as_ref())?, None)];
        for former in &terms.former_calendars {
            calendars.push((
                Calendar::new(former.calendar.as_ref())?,
                former.change_time.map(time::micros),
            ));
        }

        let thresholds = vec![Vec::new(); terms.review_rules.len()];
        let mut policy = Self { version, thresholds, ..Self::default() };
        for (calendar, change_time) in &calendars {
            policy.add_caps(&terms.caps, calendar, *change_time, false)?;
            for (index, rule) in
                terms.review_rules.iter().enumerate().filter(|(_, rule)| rule.scope != 0)
            {
                // A running total is counted as a cap would be, and has no limit.
                let unit = Unit::Currency(rule.above.clone().unwrap_or_default().currency);
                let period = Period::new(rule.per(), rule.rolling_seconds, calendar);
                let place = policy.place(
                    Meter::new(rule.scope(), period, unit, &rule.tools, false),
                    *change_time,
                )?;
                policy.thresholds[index].extend(place);
            }
        }
        policy.add_caps(
            &allowance.plan.caps,
            &Calendar::new(allowance.plan.calendar.as_ref())?,
            None,
            true,
        )?;
        for (currency, credits) in &allowance.balances {
            let period = Period::Prepaid(credits.clone());
            let unit = Unit::Currency(currency.clone());
            let meter =
                policy.meters.push_mut(Meter::new(Scope::Workspace, period, unit, &[], true));
            meter.limits.insert(EVERYONE.into(), vec![meter::Limit::of(credits.total)]);
        }
        policy.meters.push(Meter {
            id: GRANTS_METER,
            ..Meter::new(Scope::Unspecified, Period::Total, Unit::Amount, &[], true)
        });
        Ok(Self { terms, allowance, ..policy })
    }

    /// The meters that bind at `now`.
    pub(crate) fn binding(&self, now: Micros) -> impl Iterator<Item = &Meter> {
        self.meters.iter().filter(move |meter| now < meter.binds_until)
    }

    /// What a spend would take from each cap that applies to it at `now`.
    pub fn charges<'a>(&'a self, spend: &'a Spend, now: Micros) -> Result<Vec<Charge<'a>>> {
        self.binding(now).filter_map(|meter| meter.charge(spend, now).transpose()).collect()
    }

    /// The same for the caps that add spends up, which are those that need a counter.
    pub fn running_charges<'a>(&'a self, spend: &'a Spend, now: Micros) -> Result<Vec<Charge<'a>>> {
        let mut charges = self.charges(spend, now)?;
        charges.retain(|charge| charge.meter.is_running());
        Ok(charges)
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

    pub(crate) fn conditions(&self) -> Result<&[condition::Compiled]> {
        let compile = || self.terms.conditions.iter().map(condition::Compiled::new).collect();
        self.conditions.get_or_init(compile).as_deref().map_err(Refusal::internal)
    }

    /// The units that the operator has brought into the workspace.
    pub(crate) fn operators_units(&self) -> impl Iterator<Item = &String> {
        self.allowance.plan.units.iter().chain(self.allowance.balances.keys())
    }

    pub(crate) fn check_currency(&self, code: &str) -> Result<()> {
        let mut units = self.terms.units.iter().chain(self.operators_units());
        if Currency::from_code(code).is_some() || units.any(|unit| unit == code) {
            return Ok(());
        }
        Err(money::unknown_currency("currency", code))
    }

    fn add_caps(
        &mut self,
        caps: &[Cap],
        calendar: &Calendar,
        change_time: Option<Micros>,
        is_operators: bool,
    ) -> Result<()> {
        for cap in caps {
            let period = Period::new(cap.per(), cap.rolling_seconds, calendar);
            let meter =
                Meter::new(cap.scope(), period, meter::measure(cap)?.0, &cap.tools, is_operators);
            if let Some(place) = self.place(meter, change_time)? {
                self.meters[place].add_cap(cap)?;
            }
        }
        Ok(())
    }

    /// Where a meter is in the list. It is added unless one there counts the same. `change_time` is
    /// when the policy left its calendar, if it has; then a meter with no calendar has no place.
    fn place(&mut self, mut meter: Meter, change_time: Option<Micros>) -> Result<Option<usize>> {
        match change_time {
            Some(_) if !meter.period.is_calendar() => return Ok(None),
            Some(time) => meter.binds_until = meter.period.window(time)?.end,
            None => {}
        }
        let binds_until = meter.binds_until;
        let place =
            self.meters.iter().position(|other| other.id == meter.id).unwrap_or_else(|| {
                self.meters.push(meter);
                self.meters.len() - 1
            });
        self.meters[place].binds_until = binds_until.max(self.meters[place].binds_until);
        Ok(Some(place))
    }
}
