//! A meter is one way of adding spends up. Caps that differ only in name or limit share one, which
//! is how a named cap replaces the general one, and why editing a limit keeps the usage.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use outlay_api::{
    Refusal, Result,
    time::{self, Micros},
    v1::{Cap, Scope, Spend, Usage, Window, cap::Measure},
    word,
};
use sha2::{Digest, Sha256};

use super::{Period, Unit};
use crate::{
    Tally,
    money::{self, Millionths},
    payee_name, text,
};

/// A hash of what the meter counts, so the same in every policy version and on every replica.
pub type MeterId = u64;

/// Every policy has this meter, which adds up what was spent under each grant.
pub const GRANTS_METER: MeterId = 1;
/// No sheet has this one: its total is whether another spend has the same payee and reference.
pub const REFERENCES_METER: MeterId = 2;

/// The subject of a workspace's own total, and the name of a general cap. No real name has a control
/// character. It is not empty because comparing empty strings is a hundred times slower on some CPUs.
pub const EVERYONE: &str = "\0";

#[derive(Clone, Debug)]
pub struct Meter {
    pub id: MeterId,
    pub scope: Scope,
    pub period: Period,
    pub unit: Unit,
    /// Whether it is of the plan or the prepaid balance, on which the workspace has no say.
    pub is_operators: bool,
    /// For a former calendar, the end of its last window.
    pub binds_until: Micros,
    /// By name, or under [`EVERYONE`] for the general cap. All of one name must hold.
    pub(crate) limits: BTreeMap<String, Vec<Limit>>,
    pub(crate) tools: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Limit {
    pub base: Millionths,
    raised: Millionths,
    raise_end: Micros,
    alert_percents: Vec<i32>,
}

/// What one spend takes from one cap.
#[derive(Debug)]
pub struct Charge<'a> {
    pub meter: &'a Meter,
    pub subject: Cow<'a, str>,
    pub amount: Millionths,
    pub limit: Millionths,
}

impl Meter {
    pub(super) fn new(
        scope: Scope,
        period: Period,
        unit: Unit,
        tools: &[String],
        is_operators: bool,
    ) -> Self {
        let tool_names = tools.join(" ").to_ascii_lowercase();
        let identity = format!(
            "{} {} {} {tool_names} {is_operators}",
            i32::from(scope),
            period.identity(),
            unit.identity()
        );
        let id =
            Sha256::digest(identity)[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte));
        Self {
            id,
            scope,
            period,
            unit,
            is_operators,
            binds_until: Micros::MAX,
            limits: BTreeMap::new(),
            tools: tools.into(),
        }
    }

    pub(super) fn add_cap(&mut self, cap: &Cap) -> Result<()> {
        let base = measure(cap)?.1;
        let raised =
            if cap.raise_to.is_empty() { base } else { money::parse("raise", &cap.raise_to)? };
        let raise_end = cap.raise_end_time.map_or(0, time::micros);
        let alert_percents = cap.alert_percents.clone();
        self.limits
            .entry(if cap.name.is_empty() { EVERYONE } else { &cap.name }.into())
            .or_default()
            .push(Limit { base, raised, raise_end, alert_percents });
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        !matches!(self.period, Period::Spend)
    }

    pub fn limit(&self, subject: &str, now: Micros) -> Option<Millionths> {
        self.limits_of(subject)
            .map(|limit| if now < limit.raise_end { limit.raised } else { limit.base })
            .min()
    }

    /// The time around `now` in which no raise of this subject's limit ends.
    pub(crate) fn steady(&self, subject: &str, now: Micros) -> Range<Micros> {
        let ends = || self.limits_of(subject).map(|limit| limit.raise_end);
        ends().filter(|&end| end <= now).max().unwrap_or(0)
            ..ends().filter(|&end| now < end).min().unwrap_or(Micros::MAX)
    }

    /// The times at which any of its raises ends.
    pub(crate) fn raise_ends(&self) -> impl Iterator<Item = Micros> {
        self.limits.values().flatten().map(|limit| limit.raise_end)
    }

    /// Whose total the spend is part of, if this meter counts it at all.
    pub fn subject<'a>(&self, spend: &'a Spend) -> Option<Cow<'a, str>> {
        self.subject_in_any_currency(spend)
            .filter(|_| self.unit.counts(spend) && self.period.counts(spend))
    }

    pub(crate) fn subject_in_any_currency<'a>(&self, spend: &'a Spend) -> Option<Cow<'a, str>> {
        if !text::covers_tool(&self.tools, &spend.tool) {
            return None;
        }
        let subject: Cow<str> = match self.scope {
            Scope::Workspace => return Some(EVERYONE.into()),
            Scope::Unspecified => spend.grant_id.as_str().into(),
            Scope::Team => spend.team.as_str().into(),
            Scope::Member => spend.sponsor_id.as_str().into(),
            Scope::Agent => spend.agent.as_str().into(),
            Scope::Payee => payee_name::key(&spend.payee).into(),
            Scope::Tool => spend.tool.to_ascii_lowercase().into(),
        };
        Some(subject).filter(|subject| !subject.is_empty())
    }

    pub(super) fn charge<'a>(
        &'a self,
        spend: &'a Spend,
        now: Micros,
    ) -> Result<Option<Charge<'a>>> {
        let Some(subject) = self.subject(spend) else { return Ok(None) };
        let Some(limit) = self.limit(&subject, now) else { return Ok(None) };
        Ok(Some(Charge { meter: self, subject, amount: self.unit.asked(spend)?, limit }))
    }

    /// The highest alert that a total has reached; 0 for none.
    pub(crate) fn alert(&self, subject: &str, limit: Millionths, total: i128) -> i32 {
        let percents = self.limits_of(subject).flat_map(|limit| &limit.alert_percents).copied();
        percents
            .filter(|&percent| 100 * total >= i128::from(percent) * i128::from(limit))
            .max()
            .unwrap_or(0)
    }

    /// How full one subject's cap is at `now`. `free_time` is that of a rolling window, or 0.
    pub fn usage(
        &self,
        subject: &str,
        limit: Millionths,
        (tally, free_time): (Tally, Micros),
        now: Micros,
    ) -> Result<Usage> {
        let unit = self.unit.name();
        let decimal = |amount| money::decimal(amount, unit);
        let reset =
            if self.period.is_calendar() { self.period.window(now)?.end } else { free_time };
        Ok(Usage {
            rule: self.rule(subject, &decimal(limit.into()), now),
            scope: self.scope.into(),
            name: subject.replace(EVERYONE, ""),
            per: self.period.per().into(),
            unit: unit.into(),
            limit: decimal(limit.into()),
            used: decimal(tally.used),
            held: decimal(tally.held),
            left: decimal((i128::from(limit) - tally.total()).max(0)),
            reset_time: (reset != 0).then(|| time::timestamp(reset)),
            alert_percent: self.alert(subject, limit, tally.total()),
            prepaid: self.period.is_prepaid(),
        })
    }

    pub(crate) fn rule(&self, subject: &str, limit: &str, now: Micros) -> String {
        if self.period.is_prepaid() {
            return format!("the prepaid balance in {}", self.unit.name());
        }
        let whose = match self.scope {
            Scope::Workspace => "the workspace".into(),
            scope if subject == EVERYONE => format!("each {}", word(scope.as_str_name())),
            // An email is personal data, and this sentence is stored in entries.
            Scope::Member => "one sponsor's agents".into(),
            scope => format!("{} {subject}", word(scope.as_str_name())),
        };
        let mut rule = format!("{limit} {} {} for {whose}", self.unit.name(), self.period.spoken());
        if !self.tools.is_empty() {
            rule += &format!(" through {}", self.tools.join(", "));
        }
        let raise_end = self.steady(subject, now).end;
        if raise_end != Micros::MAX {
            rule += &format!(", raised until {}", crate::window::spoken(raise_end));
        }
        if self.binds_until != Micros::MAX {
            rule += ", by the former calendar";
        }
        if self.is_operators { rule + ", under the plan" } else { rule }
    }

    fn limits_of(&self, subject: &str) -> impl Iterator<Item = &Limit> {
        self.limits.get(subject).or_else(|| self.limits.get(EVERYONE)).into_iter().flatten()
    }
}

impl Limit {
    pub fn of(base: Millionths) -> Self {
        Self { base, ..Self::default() }
    }
}

impl Charge<'_> {
    pub fn fits(&self, tally: Tally) -> bool {
        tally.total() + i128::from(self.amount) <= i128::from(self.limit)
    }

    pub fn usage(&self, reading: (Tally, Micros), now: Micros) -> Result<Usage> {
        self.meter.usage(&self.subject, self.limit, reading, now)
    }
}

/// A cap's unit and limit. A value from a newer release must stop decisions, not drop a cap.
pub(super) fn measure(cap: &Cap) -> Result<(Unit, Millionths)> {
    match &cap.measure {
        _ if cap.scope() == Scope::Unspecified || cap.per() == Window::Unspecified => None,
        Some(Measure::Limit(sum)) => {
            Some((Unit::Currency(sum.currency.clone()), money::amount(Some(sum))?))
        }
        Some(Measure::Count(count)) => {
            Some((Unit::Spends, money::parse("count", &count.to_string())?))
        }
        Some(Measure::Quantity(most)) => {
            Some((Unit::Quantity(most.name.clone()), money::parse("quantity", &most.value)?))
        }
        None => None,
    }
    .ok_or_else(|| Refusal::internal("a cap has an unknown scope, window or measure"))
}
