//! A meter is one way of adding spends up. Caps that differ only in name or limit share one, which
//! is how a named cap replaces the general one, and why editing a limit keeps the usage.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use jiff::tz::TimeZone;
use outlay_api::{
    Refusal, Result,
    time::{self, Micros},
    v1::{Cap, Money, Scope, Spend, Usage, Window, cap::Measure},
    word,
};
use sha2::{Digest, Sha256};

use crate::{
    Tally,
    money::{self, Millionths},
    text, window,
};

/// A hash of what the meter counts, so the same in every policy version and on every replica.
pub type MeterId = u64;

/// Every policy has this meter, which adds up what was spent under each grant.
pub const GRANTS_METER: MeterId = 1;

#[derive(Debug, PartialEq)]
pub enum Unit {
    Currency(String),
    Spends,
    /// The currency of each grant.
    Granted,
}

#[derive(Debug)]
pub struct Meter {
    pub id: MeterId,
    pub scope: Scope,
    pub per: Window,
    pub unit: Unit,
    /// For a former time zone, the end of its last window.
    pub binds_until: Micros,
    pub general_limit: Option<Millionths>,
    pub named_limits: BTreeMap<String, Millionths>,
    zone: TimeZone,
    tools: Vec<String>,
}

/// What one spend takes from one cap.
#[derive(Debug)]
pub struct Charge<'a> {
    pub meter: &'a Meter,
    pub subject: Cow<'a, str>,
    pub amount: Millionths,
    pub limit: Millionths,
}

impl Unit {
    pub fn name(&self) -> &str {
        match self {
            Self::Currency(code) => code,
            Self::Spends => "spends",
            Self::Granted => "granted",
        }
    }

    /// How much of this unit a spend of `sum` is.
    pub fn measure(&self, sum: Option<&Money>) -> Result<Millionths> {
        match self {
            Self::Currency(_) | Self::Granted => money::amount(sum),
            Self::Spends => Ok(money::UNIT),
        }
    }
}

impl Meter {
    /// `change_time` is when the policy left `zone`, if it has.
    pub(super) fn new(cap: &Cap, zone: &TimeZone, change_time: Option<Micros>) -> Result<Self> {
        let (scope, per) = (cap.scope(), cap.per());
        // A value from a newer release must stop decisions, not drop a cap.
        if scope == Scope::Unspecified || per == Window::Unspecified {
            return Err(Refusal::internal("a cap has an unknown scope or window"));
        }
        let unit = measure(cap)?.0;
        let zone = if matches!(per, Window::Spend | Window::Total) { &TimeZone::UTC } else { zone };
        let identity = format!(
            "{} {} {} {} {}",
            cap.scope,
            cap.per,
            zone.iana_name().unwrap_or_default(),
            unit.name(),
            cap.tools.join(" ").to_ascii_lowercase(),
        );
        let last_window = change_time.map(|time| window::around(time, per, zone)).transpose()?;
        let digest = Sha256::digest(identity);
        Ok(Self {
            id: digest[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)),
            scope,
            per,
            unit,
            binds_until: last_window.map_or(Micros::MAX, |window| window.end),
            zone: zone.clone(),
            tools: cap.tools.clone(),
            ..Self::of_grants()
        })
    }

    pub(super) fn of_grants() -> Self {
        Self {
            id: GRANTS_METER,
            scope: Scope::Unspecified,
            per: Window::Total,
            unit: Unit::Granted,
            binds_until: Micros::MAX,
            general_limit: None,
            named_limits: BTreeMap::new(),
            zone: TimeZone::UTC,
            tools: Vec::new(),
        }
    }

    /// Where two caps say the same thing, both must hold, so the lower limit is kept.
    pub(super) fn add_limit(&mut self, cap: &Cap) -> Result<()> {
        let limit = measure(cap)?.1;
        let kept = match cap.name.as_str() {
            "" => self.general_limit.get_or_insert(limit),
            name => self.named_limits.entry(name.into()).or_insert(limit),
        };
        *kept = limit.min(*kept);
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        self.per != Window::Spend
    }

    pub fn window(&self, time: Micros) -> Result<Range<Micros>> {
        window::around(time, self.per, &self.zone)
    }

    pub fn limit(&self, subject: &str) -> Option<Millionths> {
        self.named_limits.get(subject).copied().or(self.general_limit)
    }

    /// Whose total the spend is part of, if this meter counts it at all.
    pub fn subject<'a>(&self, spend: &'a Spend) -> Option<Cow<'a, str>> {
        if let Unit::Currency(code) = &self.unit
            && spend.amount.as_ref()?.currency != *code
        {
            return None;
        }
        if !self.tools.is_empty() {
            text::find_tool(&self.tools, &spend.tool)?;
        }
        Some(match self.scope {
            Scope::Unspecified if spend.grant_id.is_empty() => return None,
            Scope::Unspecified => spend.grant_id.as_str().into(),
            Scope::Workspace => "".into(),
            Scope::Team if spend.team.is_empty() => return None,
            Scope::Team => spend.team.as_str().into(),
            Scope::Member => spend.sponsor_id.as_str().into(),
            Scope::Agent => spend.agent.as_str().into(),
            Scope::Payee => text::payee_key(&spend.payee).into(),
            Scope::Tool => spend.tool.to_ascii_lowercase().into(),
        })
    }

    pub(super) fn charge<'a>(&'a self, spend: &'a Spend) -> Result<Option<Charge<'a>>> {
        let Some(subject) = self.subject(spend) else { return Ok(None) };
        let Some(limit) = self.limit(&subject) else { return Ok(None) };
        let amount = self.unit.measure(spend.amount.as_ref())?;
        Ok(Some(Charge { meter: self, subject, amount, limit }))
    }

    /// How full one subject's cap is at `now`.
    pub fn usage(
        &self,
        subject: &str,
        limit: Millionths,
        tally: Tally,
        now: Micros,
    ) -> Result<Usage> {
        let unit = self.unit.name();
        let decimal = |amount| money::decimal(amount, unit);
        let end = self.window(now)?.end;
        Ok(Usage {
            rule: self.rule(subject, &decimal(limit.into())),
            scope: self.scope.into(),
            name: subject.into(),
            per: self.per.into(),
            unit: unit.into(),
            limit: decimal(limit.into()),
            used: decimal(tally.used),
            held: decimal(tally.held),
            left: decimal((i128::from(limit) - tally.total()).max(0)),
            reset_time: (end != Micros::MAX).then(|| time::timestamp(end)),
        })
    }

    fn rule(&self, subject: &str, limit: &str) -> String {
        let per = spoken_window(self.per);
        let whose = match self.scope {
            Scope::Workspace => "the workspace".into(),
            // An email is personal data, and this sentence is stored in entries.
            Scope::Member => "one sponsor's agents".into(),
            scope => format!("{} {subject}", word(scope.as_str_name())),
        };
        let mut rule = format!("{limit} {} {per} for {whose}", self.unit.name());
        if !self.tools.is_empty() {
            rule += &format!(" through {}", self.tools.join(", "));
        }
        if self.binds_until != Micros::MAX {
            rule += &format!(" in the former zone {}", self.zone.iana_name().unwrap_or_default());
        }
        rule
    }
}

impl Charge<'_> {
    pub fn fits(&self, tally: Tally) -> bool {
        tally.total() + i128::from(self.amount) <= i128::from(self.limit)
    }

    pub fn usage(&self, tally: Tally, now: Micros) -> Result<Usage> {
        self.meter.usage(&self.subject, self.limit, tally, now)
    }
}

pub fn spoken_window(per: Window) -> String {
    match per {
        Window::Total => "in total".into(),
        per => format!("per {}", word(per.as_str_name())),
    }
}

fn measure(cap: &Cap) -> Result<(Unit, Millionths)> {
    match &cap.measure {
        Some(Measure::Limit(sum)) => {
            Ok((Unit::Currency(sum.currency.clone()), money::amount(Some(sum))?))
        }
        Some(Measure::Count(count)) => {
            Ok((Unit::Spends, money::parse("count", &count.to_string())?))
        }
        None => Err(Refusal::internal("a cap has an unknown measure")),
    }
}
