//! The policy file and the plan file. The comments on their fields are also the JSON Schema's.

mod caps;
mod reviews;
#[cfg(test)]
mod tests;

use std::num::NonZeroU16;

use caps::Cap;
use iso_currency::Currency;
use jiff::tz::TimeZone;
use outlay_api::{
    Refusal, Result,
    time::{HOUR, Micros, SECOND},
    v1::{self, Money},
};
use reviews::{Condition, ReviewRule};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_saphyr::Spanned;

use crate::{
    history::DECLINE_MEMORY,
    money,
    text::{self, quoted},
    window::Calendar,
    yaml::{self, choose, each, optional},
};

/// More than a person reads with care in one sitting.
pub(crate) const OPEN_CARDS_DEFAULT: u16 = 50;
pub(crate) const ASK_AGAIN_AFTER_DEFAULT: Micros = HOUR;
/// Each spend is put to every condition.
const CONDITIONS_MAX: usize = 1000;
const UNKNOWN_PAYEE: [(&str, bool); 2] = [("deny", false), ("review", true)];
const WEEKDAYS: [(&str, i32); 7] = [
    ("monday", 0),
    ("tuesday", 1),
    ("wednesday", 2),
    ("thursday", 3),
    ("friday", 4),
    ("saturday", 5),
    ("sunday", 6),
];

/// Finds a member's id by email.
pub type FindMember<'a> = &'a dyn Fn(&str) -> Option<String>;

/// An Outlay policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    /// An IANA time zone, such as Europe/Lisbon. UTC by default.
    #[schemars(with = "Option<String>")]
    time_zone: Option<Spanned<String>>,
    /// The first day of a week. Monday by default.
    #[schemars(with = "Option<String>", extend("enum" = words(&WEEKDAYS)))]
    week_start: Option<Spanned<String>>,
    /// The first day of a month; in a shorter month, its last day.
    #[schemars(with = "Option<u8>", range(min = 1, max = 31))]
    billing_day: Option<Spanned<i32>>,
    /// Units to use as currencies, such as credits or USDC.
    #[schemars(with = "Option<Vec<String>>")]
    units: Option<Vec<Spanned<String>>>,
    /// What happens to a spend to an unlisted payee. Denied by default.
    #[schemars(with = "Option<String>", extend("enum" = words(&UNKNOWN_PAYEE)))]
    unknown_payee: Option<Spanned<String>>,
    /// Tools whose spends need no payee.
    #[schemars(with = "Option<Vec<String>>")]
    tools_without_payee: Option<Vec<Spanned<String>>>,
    /// All that apply to a spend must hold.
    #[schemars(with = "Option<Vec<Cap>>")]
    caps: Option<Vec<Spanned<Cap>>>,
    /// Every rule that matches a spend must be satisfied.
    #[schemars(with = "Option<Vec<ReviewRule>>")]
    review: Option<Vec<Spanned<ReviewRule>>>,
    /// Cedar expressions that deny a spend or ask for a review.
    #[schemars(with = "Option<Vec<Condition>>")]
    conditions: Option<Vec<Spanned<Condition>>>,
    /// How many cards one agent may have open. 50 by default.
    open_cards_per_agent: Option<NonZeroU16>,
    /// How long after a decline the same action is denied. 1h by default.
    #[schemars(with = "Option<String>")]
    ask_again_after: Option<Spanned<String>>,
    /// How far a payment may pass its authorized amount and not block its agent. 0% by default.
    #[schemars(with = "Option<String>", pattern("^[0-9]+ ?%$"))]
    overage_tolerance: Option<Spanned<String>>,
    /// Whether a refund gives its room back to the caps.
    #[serde(default)]
    refunds_restore_room: bool,
    /// Whether a change that may allow more must be confirmed by someone else.
    #[serde(default)]
    loosening_needs_second_person: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    time_zone: Option<Spanned<String>>,
    week_start: Option<Spanned<String>>,
    billing_day: Option<Spanned<i32>>,
    units: Option<Vec<Spanned<String>>>,
    caps: Option<Vec<Spanned<Cap>>>,
}

/// What the parts of a file need to know of the whole.
struct Setting<'a> {
    units: Vec<String>,
    calendar: Calendar,
    /// `None` in a plan, which cannot know anyone's name.
    find_member: Option<FindMember<'a>>,
}

/// `units` are those that the operator has declared.
pub fn parse(source: &str, units: &[String], find_member: FindMember) -> Result<v1::Policy> {
    within("policy", source, |file: PolicyFile| {
        let calendar =
            calendar(file.time_zone.as_ref(), file.week_start.as_ref(), file.billing_day.as_ref())?;
        let declared = each(file.units.as_ref(), |name| unit(name))?;
        let setting = Setting {
            units: [units, &declared].concat(),
            calendar: Calendar::new(Some(&calendar))?,
            find_member: Some(find_member),
        };
        if file.conditions.as_ref().is_some_and(|conditions| conditions.len() > CONDITIONS_MAX) {
            return Err(Refusal::invalid(
                "conditions",
                format!("there may be at most {CONDITIONS_MAX}"),
            ));
        }
        let ask_again_after =
            |text: &String| yaml::seconds("ask_again_after", text, 0..=DECLINE_MEMORY);
        Ok(v1::Policy {
            calendar: Some(calendar),
            units: declared,
            review_unknown_payees: optional(file.unknown_payee.as_ref(), false, |text| {
                choose("unknown_payee", text, &UNKNOWN_PAYEE)
            })?,
            tools_without_payee: each(file.tools_without_payee.as_ref(), |tool| {
                text::tool("tools_without_payee", tool)
            })?,
            caps: each(file.caps.as_ref(), |cap| cap.read(&setting))?,
            review_rules: each(file.review.as_ref(), |rule| rule.read(&setting))?,
            conditions: each(file.conditions.as_ref(), Condition::read)?,
            former_calendars: Vec::new(),
            open_cards_per_agent: file
                .open_cards_per_agent
                .map_or(OPEN_CARDS_DEFAULT, u16::from)
                .into(),
            ask_again_after_seconds: optional(
                file.ask_again_after.as_ref(),
                ASK_AGAIN_AFTER_DEFAULT / SECOND,
                ask_again_after,
            )?,
            overage_tolerance_percent: optional(file.overage_tolerance.as_ref(), 0, |text| {
                yaml::percent("overage_tolerance", text, 0..=1000)
            })?,
            refunds_restore_room: file.refunds_restore_room,
            loosening_needs_second_person: file.loosening_needs_second_person,
        })
    })
}

pub(crate) fn parse_plan(name: String, source: &str) -> Result<v1::Plan> {
    within("plan", source, |file: PlanFile| {
        let calendar =
            calendar(file.time_zone.as_ref(), file.week_start.as_ref(), file.billing_day.as_ref())?;
        let units = each(file.units.as_ref(), |name| unit(name))?;
        let setting =
            Setting { units, calendar: Calendar::new(Some(&calendar))?, find_member: None };
        let caps = each(file.caps.as_ref(), |cap| cap.read(&setting))?;
        Ok(v1::Plan { name, calendar: Some(calendar), caps, units: setting.units, version: 0 })
    })
}

/// The policy file's JSON Schema, for editors.
pub fn schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<PolicyFile>()
        .to_value()
}

pub(crate) fn billing_day(day: i32) -> Result<i32> {
    Some(day)
        .filter(|day| (1..=31).contains(day))
        .ok_or_else(|| Refusal::invalid("billing_day", "give a day from 1 to 31"))
}

impl Setting<'_> {
    fn money(&self, field: &str, text: &str) -> Result<Money> {
        let sum = money::parse_with_currency(field, text)?;
        if Currency::from_code(&sum.currency).is_none() && !self.units.contains(&sum.currency) {
            return Err(money::unknown_currency(field, &sum.currency));
        }
        Ok(sum)
    }
}

fn within<F: DeserializeOwned, T>(
    kind: &str,
    source: &str,
    read: impl FnOnce(F) -> Result<T>,
) -> Result<T> {
    // An empty file is more likely a failed save than a wish to have no caps.
    let empty = || Refusal::invalid("the file", "it is empty; to have no caps, write `caps: []`");
    let read = yaml::read(source).and_then(|file| read(file.ok_or_else(empty)?));
    read.map_err(|refusal| Refusal { message: format!("{kind}, {}", refusal.message), ..refusal })
}

fn calendar(
    zone: Option<&Spanned<String>>,
    week_start: Option<&Spanned<String>>,
    day: Option<&Spanned<i32>>,
) -> Result<v1::Calendar> {
    Ok(v1::Calendar {
        time_zone: optional(zone, "UTC".into(), |name| time_zone(name))?,
        week_start: optional(week_start, 0, |name| choose("week_start", name, &WEEKDAYS))?,
        billing_day: optional(day, 1, |day| billing_day(*day))?,
    })
}

fn time_zone(name: &str) -> Result<String> {
    let zone = TimeZone::get(name.trim()).ok();
    zone.as_ref().and_then(TimeZone::iana_name).map(String::from).ok_or_else(|| {
        Refusal::invalid(
            "time_zone",
            format!("{} is not a time zone; use an IANA name such as Europe/Lisbon", quoted(name)),
        )
    })
}

fn unit(name: &str) -> Result<String> {
    money::currency("units", name)
}

fn tools(tools: Option<&[String]>) -> Result<Vec<String>> {
    tools.map_or(Ok(Vec::new()), |tools| text::tools("tools", tools))
}

fn words<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|(word, _)| *word).collect()
}
