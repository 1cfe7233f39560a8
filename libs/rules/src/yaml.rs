//! Reading users' YAML files. Whatever is unknown or unclear is an error with its line.

use std::ops::RangeInclusive;

use jiff::{Span, SpanRelativeTo};
use outlay_api::{
    Refusal, Result,
    time::{DAY, Micros, SECOND},
};
use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Spanned, UserMessageFormatter};

use crate::text::{self, quoted};

/// Room for some thousands of named caps.
const SOURCE_BYTES_MAX: usize = 512 * 1024;

/// `None` for a file with nothing in it. An error starts with its line, where it has one.
pub fn read<T: DeserializeOwned>(source: &str) -> Result<Option<T>> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(
        text::bounded("the file", source, SOURCE_BYTES_MAX)?,
        options,
    )
    .map_err(|error| match error.without_snippet() {
        Error::SerdeUnknownField { field, expected, location } => Refusal::invalid(
            &format!("line {}, column {}", location.line(), location.column()),
            format!("unknown field {}; {}", quoted(field), cure(field, expected)),
        ),
        _ => Refusal::invalid("YAML", error.render_with_formatter(&UserMessageFormatter)),
    })
}

/// Reads one item, and puts its line in front of any error.
pub fn on_line<T, R>(item: &Spanned<T>, read: impl FnOnce(&T) -> Result<R>) -> Result<R> {
    read(&item.value).map_err(|refusal| {
        Refusal::invalid(&format!("line {}", item.referenced.line()), refusal.message)
    })
}

/// The same for an item that may be left out.
pub fn optional<T, R>(
    item: Option<&Spanned<T>>,
    default: R,
    read: impl FnOnce(&T) -> Result<R>,
) -> Result<R> {
    item.map_or(Ok(default), |item| on_line(item, read))
}

pub fn each<T, R>(
    items: Option<&Vec<Spanned<T>>>,
    read: impl Fn(&T) -> Result<R>,
) -> Result<Vec<R>> {
    items.into_iter().flatten().map(|item| on_line(item, &read)).collect()
}

pub fn choose<T: Copy>(field: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    chosen.map(|&(_, choice)| choice).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
        Refusal::invalid(field, format!("unknown value {}; {}", quoted(text), cure(text, &words)))
    })
}

/// A length of time such as "10m", in seconds.
pub fn seconds(field: &str, text: &str, allowed: RangeInclusive<Micros>) -> Result<i64> {
    let length = text
        .trim()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let seconds = length.ok().map(|length| length.as_secs());
    seconds.filter(|seconds| allowed.contains(&seconds.saturating_mul(SECOND))).ok_or_else(|| {
        let (least, most) = (allowed.start() / SECOND, allowed.end() / DAY);
        Refusal::invalid(
            field,
            format!("{} is not a time from {least}s to {most}d, such as 10m", quoted(text)),
        )
    })
}

/// A whole percentage, with its sign, so that 0.8 is never taken for 80%.
pub fn percent(field: &str, text: &str, allowed: RangeInclusive<i32>) -> Result<i32> {
    let percent = text.trim().strip_suffix('%').and_then(|digits| digits.trim().parse().ok());
    percent.filter(|percent| allowed.contains(percent)).ok_or_else(|| {
        Refusal::invalid(
            field,
            format!(
                "{} is not a whole percentage from {}% to {}%",
                quoted(text),
                allowed.start(),
                allowed.end()
            ),
        )
    })
}

fn cure(unknown: &str, known: &[&str]) -> String {
    // Inside braces a comma ends a value, so the rest of `1,000 USD` is read as a field.
    if unknown.starts_with(|letter: char| letter.is_ascii_digit()) && unknown.contains(' ') {
        return "write amounts without commas, as in 1000 or 1.50".into();
    }
    let likeness = |word: &str| strsim::jaro_winkler(&unknown.to_lowercase(), word);
    let nearest = known.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    match nearest.filter(|word| likeness(word) > 0.65) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}
