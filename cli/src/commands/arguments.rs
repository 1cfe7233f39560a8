//! Reading the kinds of argument that several commands take.

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil::Date, tz::TimeZone};
use outlay_api::{
    time::Micros,
    v1::{Money, Quantity},
    word,
};
use outlay_runtime::Clock;

#[derive(clap::Args)]
pub struct Workspace {
    /// The workspace's id [default: the one that `outlay up` made]
    #[arg(long, env = "OUTLAY_WORKSPACE", value_name = "ID")]
    workspace: Option<String>,
}

impl Workspace {
    pub fn name(&self) -> String {
        self.workspace.clone().unwrap_or_else(|| "the first workspace".into())
    }

    pub fn id(self) -> String {
        self.workspace.unwrap_or_default()
    }
}

/// Reads one of a proto enum's values by its word, so that the help lists them all.
pub fn one_of<T: TryFrom<i32> + 'static>(
    name: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = i32> {
    let words: Vec<_> = (1..)
        .map_while(|number| T::try_from(number).ok())
        .map(|value| word(name(&value)))
        .collect();
    PossibleValuesParser::new(words.clone()).map(move |chosen| {
        let found = words.iter().zip(1..).find(|(word, _)| word.eq_ignore_ascii_case(&chosen));
        found.map_or(0, |(_, number)| number)
    })
}

/// A length of time such as "15m" or "7d".
pub fn duration(text: &str) -> Result<SignedDuration> {
    Ok(text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())?)
}

/// An instant, or a length of time before now.
pub fn past(text: &str) -> Result<Micros> {
    moment(text, -1)
}

/// An instant, or a length of time from now.
pub fn future(text: &str) -> Result<Micros> {
    moment(text, 1)
}

/// A sum such as "500 USD". The server checks its parts.
pub fn money(text: &str) -> Result<Money> {
    let (value, currency) = text
        .trim()
        .rsplit_once(' ')
        .context("write an amount and a currency, in quotes: '500 USD'")?;
    Ok(Money { value: value.into(), currency: currency.into() })
}

/// A quantity such as "37 pieces". The server checks its parts.
pub fn quantity(text: &str) -> Result<Quantity> {
    let (value, name) = text
        .trim()
        .rsplit_once(' ')
        .context("write a number and a name, in quotes: '37 pieces'")?;
    Ok(Quantity { value: value.into(), name: name.into() })
}

/// A time with its zone, or a date in UTC.
pub fn instant(text: &str) -> Result<Micros> {
    // A date parses from a longer text too, which would drop a time of day without its zone.
    let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text);
    let midnight = date.and_then(|date| TimeZone::UTC.to_timestamp(date.at(0, 0, 0, 0)).ok());
    let instant = text.parse::<Timestamp>().ok().or(midnight).map(Timestamp::as_microsecond);
    instant.context("write a time with its zone (2027-01-31T09:00:00Z) or a date (2027-01-31)")
}

fn moment(text: &str, direction: i64) -> Result<Micros> {
    match duration(text) {
        Ok(length) => Ok(Clock::default()
            .now()
            .saturating_add(direction * i64::try_from(length.abs().as_micros())?)),
        Err(_) => instant(text).map_err(|cure| anyhow!("{cure}, or a length of time (2h)")),
    }
}
