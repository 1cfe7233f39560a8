//! What the operator allows a workspace: its plan, and its prepaid credit.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use outlay_api::{
    Result,
    time::{self, Micros},
    v1::{Entry, Plan, change::Subject},
};

use super::Bucket;
use crate::{
    entry,
    money::{self, Millionths},
};

#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// The sequence of its last entry.
    pub version: i64,
    pub(crate) plan: Plan,
    /// By currency.
    pub(crate) balances: BTreeMap<String, Arc<Credits>>,
}

/// The credits in one currency.
#[derive(Clone, Debug)]
pub struct Credits {
    pub(super) opening_version: i64,
    pub(super) opening_time: Micros,
    pub(crate) total: Millionths,
    /// The first to expire comes first, which is the order in which spends draw on them.
    lots: Vec<Lot>,
}

#[derive(Clone, Debug)]
struct Lot {
    sequence: i64,
    amount: Millionths,
    expiry: Micros,
}

impl Allowance {
    /// Takes in an entry, if it is a plan or a credit.
    pub fn apply(&mut self, entry: &Entry) -> Result<()> {
        let sequence = entry.sequence;
        match entry::subject(entry) {
            Some(Subject::Plan(plan)) => self.plan = plan.clone(),
            Some(Subject::Credit(credit)) => {
                let currency = credit.amount.clone().unwrap_or_default().currency;
                let amount = money::amount(credit.amount.as_ref())?;
                let opening_time = entry::time(entry);
                let opened = || {
                    Arc::new(Credits {
                        opening_version: sequence,
                        opening_time,
                        total: 0,
                        lots: Vec::new(),
                    })
                };
                let credits = Arc::make_mut(self.balances.entry(currency).or_insert_with(opened));
                let expiry = credit.expire_time.map_or(Micros::MAX, time::micros);
                credits.lots.insert(
                    credits.lots.partition_point(|lot| lot.expiry <= expiry),
                    Lot { sequence, amount, expiry },
                );
                credits.total += amount;
            }
            _ => return Ok(()),
        }
        self.version = sequence;
        Ok(())
    }
}

impl Credits {
    pub(super) fn between_expiries(&self, now: Micros) -> Range<Micros> {
        let (expired, live) =
            self.lots.split_at(self.lots.partition_point(|lot| lot.expiry <= now));
        expired.last().map_or(0, |lot| lot.expiry)
            ..live.first().map_or(Micros::MAX, |lot| lot.expiry)
    }

    /// Spends that could draw on the same credits share a bucket.
    pub(super) fn bucket(&self, version: i64, authorize_time: Micros) -> Bucket {
        let last_expired =
            self.lots.iter().rfind(|lot| lot.expiry <= authorize_time && lot.sequence <= version);
        (version, last_expired.map_or(0, |lot| lot.expiry))
    }

    /// How much credit has expired unspent. It is worked out afresh from what each bucket holds, so
    /// a release goes back to the credit that it came from, and is lost if that has expired.
    pub(crate) fn expired(&self, spent: impl Iterator<Item = (Bucket, i128)>, now: Micros) -> i128 {
        if self.lots.first().is_none_or(|lot| now < lot.expiry) {
            return 0;
        }
        let mut left: Vec<i128> = self.lots.iter().map(|lot| lot.amount.into()).collect();
        let mut draw = |mut owed: i128, may_draw: &dyn Fn(&Lot) -> bool| {
            for (lot, left) in self.lots.iter().zip(&mut left) {
                if owed > 0 && may_draw(lot) {
                    let drawn = owed.min(*left);
                    (owed, *left) = (owed - drawn, *left - drawn);
                }
            }
            owed
        };
        // An overage can leave a debt, which the next credits pay first.
        let (mut debt, mut seen) = (0, 0);
        for ((version, last_expiry), total) in spent {
            debt = draw(debt, &|lot| (seen + 1..=version).contains(&lot.sequence));
            debt += draw(total, &|lot| lot.sequence <= version && last_expiry < lot.expiry);
            seen = version;
        }
        draw(debt, &|lot| seen < lot.sequence);
        self.lots.iter().zip(left).filter(|(lot, _)| lot.expiry <= now).map(|(_, left)| left).sum()
    }
}
