//! Totals of steps, by group and currency.

use std::{
    cmp::Reverse,
    ops::{Range, RangeInclusive},
};

use foldhash::HashMap;
use jiff::{Timestamp, tz::TimeZone};
use outlay_api::{
    Refusal, Result, State,
    internal::{Segment, Traits},
    time::Micros,
    v1::{self, ListTotalsRequest, ListTotalsResponse, Total, Window, list_totals_request::Group},
};

use super::{Filter, filter};
use crate::{
    Config,
    money::{self, Millionths},
    page, payee_name,
    text::quoted,
    window::Calendar,
};

pub struct Sums {
    request: ListTotalsRequest,
    filter: Filter,
    calendar: Calendar,
    /// The day or month of the last entry, which the next is likely to share.
    window: Range<Micros>,
    /// By the bucket of a time or an amount, the key of any other group, and the currency.
    rows: HashMap<(i64, String, String), Row>,
}

#[derive(Default)]
struct Row {
    total: Total,
    requested: i128,
    paid: i128,
    refunded: i128,
}

/// Steps that share their traits and bucket.
#[derive(Default)]
struct Alike {
    steps: i64,
    amount: i128,
    paid: i128,
}

pub fn resolve_totals(config: &Config, asked: &ListTotalsRequest) -> Result<ListTotalsRequest> {
    let filter = filter::resolve(config, asked.filter.as_ref())?;
    if !filter.spend_id.is_empty() {
        return Err(Refusal::invalid("spend_id", "totals are of many spends; get that one"));
    }
    Group::try_from(asked.group_by)
        .map_err(|_| Refusal::invalid("group_by", "it is not a group"))?;
    let own = config.policy.terms.calendar.as_ref().map_or("UTC", |calendar| &calendar.time_zone);
    let time_zone = if asked.time_zone.is_empty() { own } else { asked.time_zone.trim() };
    zone(time_zone)?;
    Ok(ListTotalsRequest { filter: Some(filter), time_zone: time_zone.into(), ..asked.clone() })
}

/// Entries know a member by id; people know them by email.
pub fn name_groups(config: &Config, request: &ListTotalsRequest, totals: &mut [Total]) {
    if matches!(request.group_by(), Group::Sponsor | Group::Approver) {
        totals.iter_mut().for_each(|total| total.group = config.email(&total.group));
    }
}

impl Sums {
    /// From a request that has been resolved.
    pub fn new(request: ListTotalsRequest) -> Result<Self> {
        let calendar =
            v1::Calendar { time_zone: request.time_zone.clone(), week_start: 0, billing_day: 1 };
        let filter = Filter::new(&request.filter.clone().unwrap_or_default())?;
        Ok(Self {
            filter,
            calendar: Calendar::new(Some(&calendar))?,
            window: 0..0,
            rows: HashMap::default(),
            request,
        })
    }

    /// Counts those of a segment's entries that are in `sequences`.
    pub fn add(&mut self, segment: &Segment, sequences: &RangeInclusive<i64>) -> Result<()> {
        let admitted: Vec<_> = segment
            .traits
            .iter()
            .map(|traits| traits.state != 0 && self.filter.admits(traits))
            .collect();
        let (mut time, mut alike) = (0, HashMap::<_, Alike>::default());
        let columns =
            segment.places.iter().zip(&segment.intervals).zip(&segment.amounts).zip(&segment.paid);
        for ((((&place, interval), &amount), &paid), sequence) in columns.zip(segment.first..) {
            time += interval;
            let place = usize::try_from(place).map_err(Refusal::internal)?;
            if admitted.get(place) == Some(&true)
                && sequences.contains(&sequence)
                && self.filter.admits_amount(amount)
            {
                let sum = alike.entry((place, self.bucket(time, amount)?)).or_default();
                (sum.steps, sum.amount, sum.paid) =
                    (sum.steps + 1, sum.amount + i128::from(amount), sum.paid + i128::from(paid));
            }
        }
        for ((place, bucket), sum) in alike {
            let traits = &segment.traits[place];
            for (key, name) in self.groups(traits) {
                let total = || Total {
                    group: name.into(),
                    currency: traits.currency.clone(),
                    ..Total::default()
                };
                let row = self
                    .rows
                    .entry((bucket, key, traits.currency.clone()))
                    .or_insert_with(|| Row { total: total(), ..Row::default() });
                row.add(traits, &sum);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<ListTotalsResponse> {
        let skipped: usize = page::position(&self.request.page_token)?.unwrap_or_default();
        let end = skipped.saturating_add(page::size(self.request.page_size)?);
        let mut rows: Vec<_> = std::mem::take(&mut self.rows).into_iter().collect();
        rows.sort_unstable_by(|(one, its), (other, theirs)| {
            (one.0, &one.2, Reverse(its.paid), &one.1).cmp(&(
                other.0,
                &other.2,
                Reverse(theirs.paid),
                &other.1,
            ))
        });
        let next_page_token = page::next(end < rows.len(), end);
        let mut totals = Vec::new();
        for ((bucket, _, currency), row) in rows.into_iter().take(end).skip(skipped) {
            let [requested, paid, refunded] =
                [row.requested, row.paid, row.refunded].map(|sum| money::decimal(sum, &currency));
            let group = self.bucket_name(bucket)?.unwrap_or(row.total.group.clone());
            totals.push(Total { group, requested, paid, refunded, ..row.total });
        }
        Ok(ListTotalsResponse { totals, next_page_token })
    }

    fn bucket(&mut self, time: Micros, amount: Millionths) -> Result<i64> {
        let per = match self.request.group_by() {
            Group::Day => Window::Day,
            Group::Month => Window::Month,
            Group::Amount => {
                return Ok(amount.checked_ilog10().map_or(0, |power| 10_i64.pow(power)));
            }
            _ => return Ok(0),
        };
        if !self.window.contains(&time) {
            self.window = self.calendar.window(time, per)?;
        }
        Ok(self.window.start)
    }

    fn bucket_name(&self, bucket: i64) -> Result<Option<String>> {
        let date = || {
            Ok::<_, Refusal>(
                zone(&self.request.time_zone)?
                    .to_datetime(Timestamp::from_microsecond(bucket).map_err(Refusal::internal)?)
                    .date(),
            )
        };
        Ok(match self.request.group_by() {
            Group::Day => Some(date()?.to_string()),
            Group::Month => Some(format!("{:04}-{:02}", date()?.year(), date()?.month())),
            Group::Amount => Some(money::decimal(bucket.into(), "")),
            _ => None,
        })
    }

    /// The key and the name of each group that these traits are in.
    fn groups<'a>(&self, traits: &'a Traits) -> Vec<(String, &'a str)> {
        let name = match self.request.group_by() {
            Group::Approver if !traits.approver_ids.is_empty() => {
                return traits.approver_ids.iter().map(|id| (id.clone(), id.as_str())).collect();
            }
            Group::Payee => return vec![(payee_name::key(&traits.payee), &traits.payee)],
            Group::Agent => &traits.agent,
            Group::Sponsor => &traits.sponsor_id,
            Group::Tool => &traits.tool,
            Group::State => traits.state().as_str_name(),
            Group::Reason => traits.reason().as_str_name(),
            _ => "",
        };
        vec![(name.to_ascii_lowercase(), name)]
    }
}

impl Row {
    fn add(&mut self, traits: &Traits, Alike { steps, amount, paid }: &Alike) {
        let count = |holds: bool| i64::from(holds) * steps;
        let sum = |holds: bool| i128::from(holds) * amount;
        self.total.steps += steps;
        self.total.requests += count(traits.is_request);
        self.total.denials += count(traits.state() == State::Denied);
        self.total.payments += i64::from(traits.payments) * steps;
        self.requested += sum(traits.is_request);
        self.paid += paid + sum(traits.is_payment);
        self.refunded += sum(traits.is_refund);
    }
}

fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        Refusal::invalid("time_zone", format!("{} is not a zone like Europe/Lisbon", quoted(name)))
    })
}
