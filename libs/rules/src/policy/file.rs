//! Reads the policy file. Whatever is unknown or unclear is an error with its line.

use std::ops::RangeInclusive;

use jiff::{Span, SpanRelativeTo, tz::TimeZone};
use outlay_api::{
    Refusal, Result,
    time::{DAY, HOUR, Micros, SECOND},
    v1::{self, Quorum, Reviewer, Scope, Window, cap::Measure},
};
use serde::Deserialize;
use serde_saphyr::{Error as YamlError, Spanned};

use crate::{
    history::DECLINE_MEMORY,
    money,
    text::{self, quoted},
};

/// Room for some thousands of named caps.
const SOURCE_BYTES_MAX: usize = 512 * 1024;
/// A card that waits longer has outlived the facts that it shows.
const CARD_LIFETIME_MAX: Micros = 30 * DAY;
/// More than a person reads with care in one sitting.
const OPEN_CARDS_DEFAULT: u16 = 50;
const ASK_AGAIN_AFTER_DEFAULT: Micros = HOUR;

/// Finds a member's id by email.
pub type FindMember<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    time_zone: Option<Spanned<String>>,
    unknown_payee: Option<Spanned<String>>,
    caps: Option<Vec<Spanned<Cap>>>,
    review: Option<Vec<Spanned<ReviewRule>>>,
    open_cards_per_agent: Option<std::num::NonZeroU16>,
    ask_again_after: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cap {
    scope: String,
    name: Option<String>,
    per: String,
    tools: Option<Vec<String>>,
    limit: Option<String>,
    count: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReviewRule {
    above: Option<String>,
    #[serde(default)]
    always: bool,
    scope: Option<String>,
    per: Option<String>,
    tools: Option<Vec<String>>,
    agents: Option<Vec<String>>,
    teams: Option<Vec<String>>,
    by: Option<String>,
    quorum: Option<u8>,
    #[serde(default)]
    exclude_sponsor: bool,
    expires_after: Option<String>,
}

const SCOPES: [(&str, Scope); 6] = [
    ("workspace", Scope::Workspace),
    ("team", Scope::Team),
    ("member", Scope::Member),
    ("agent", Scope::Agent),
    ("payee", Scope::Payee),
    ("tool", Scope::Tool),
];
const WINDOWS: [(&str, Window); 7] = [
    ("spend", Window::Spend),
    ("hour", Window::Hour),
    ("day", Window::Day),
    ("week", Window::Week),
    ("month", Window::Month),
    ("year", Window::Year),
    ("total", Window::Total),
];
const REVIEWERS: [(&str, Reviewer); 2] =
    [("sponsor", Reviewer::Sponsor), ("approver", Reviewer::AnyApprover)];

pub fn parse(source: &str, find_member: FindMember) -> Result<v1::Policy> {
    let source = text::bounded("policy", source, SOURCE_BYTES_MAX)?;
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let file: Option<File> =
        serde_saphyr::from_str_with_options(source, options).map_err(yaml_error)?;
    // An empty file is more likely a failed save than a wish to deny everything.
    let file = file.ok_or_else(|| {
        Refusal::invalid("policy", "the file is empty; to deny everything, write `caps: []`")
    })?;

    let unknown_payee =
        |choice: &String| choose("unknown_payee", choice, &[("deny", false), ("review", true)]);
    let ask_again_after = |text: &String| seconds("ask_again_after", text, 0..=DECLINE_MEMORY);
    let caps = file.caps.iter().flatten();
    let review_rules = file.review.iter().flatten();
    Ok(v1::Policy {
        time_zone: file
            .time_zone
            .map_or(Ok("UTC".into()), |zone| on_line(&zone, |name| time_zone(name)))?,
        review_unknown_payees: file
            .unknown_payee
            .map_or(Ok(false), |at| on_line(&at, unknown_payee))?,
        caps: caps.map(|at| on_line(at, |cap| cap.read(find_member))).collect::<Result<_>>()?,
        review_rules: review_rules
            .map(|at| on_line(at, ReviewRule::read))
            .collect::<Result<_>>()?,
        former_zones: Vec::new(),
        open_cards_per_agent: file
            .open_cards_per_agent
            .map_or(OPEN_CARDS_DEFAULT, u16::from)
            .into(),
        ask_again_after_seconds: file
            .ask_again_after
            .map_or(Ok(ASK_AGAIN_AFTER_DEFAULT / SECOND), |at| on_line(&at, ask_again_after))?,
    })
}

impl Cap {
    fn read(&self, find_member: FindMember) -> Result<v1::Cap> {
        let scope = choose("scope", &self.scope, &SCOPES)?;
        let per = choose("per", &self.per, &WINDOWS)?;
        let measure = match (&self.limit, self.count) {
            (Some(limit), None) => Measure::Limit(money::parse_with_currency("limit", limit)?),
            (None, Some(_)) if per == Window::Spend => {
                return Err(Refusal::invalid("count", "it needs a window longer than `spend`"));
            }
            (None, Some(count)) => Measure::Count(count.into()),
            _ => return Err(Refusal::invalid("cap", "give it exactly one of `limit` and `count`")),
        };
        let name = self.name.as_deref().map(|name| subject(scope, name, find_member));
        Ok(v1::Cap {
            scope: scope.into(),
            name: name.transpose()?.unwrap_or_default(),
            per: per.into(),
            tools: tools(self.tools.as_deref())?,
            measure: Some(measure),
        })
    }
}

impl ReviewRule {
    fn read(&self) -> Result<v1::ReviewRule> {
        if self.above.is_some() == self.always {
            return Err(Refusal::invalid("review", "give it either `above` or `always: true`"));
        }
        let by =
            self.by.as_ref().map_or(Ok(Reviewer::Sponsor), |by| choose("by", by, &REVIEWERS))?;
        let size = self.quorum.unwrap_or(1);
        if size == 0 {
            return Err(Refusal::invalid("quorum", "it must be 1 or more"));
        } else if by == Reviewer::Sponsor && (size > 1 || self.exclude_sponsor) {
            let problem = "`quorum` and `exclude_sponsor` need `by: approver`";
            return Err(Refusal::invalid("review", problem));
        }
        let above = self.above.as_ref().map(|sum| money::parse_with_currency("above", sum));
        let lifetime = |text| seconds("expires_after", text, SECOND..=CARD_LIFETIME_MAX);
        let (scope, per) = match (&self.scope, &self.per) {
            (None, None) => Default::default(),
            (Some(scope), Some(per)) if !self.always => {
                (choose("scope", scope, &SCOPES)?, choose("per", per, &WINDOWS[1..])?)
            }
            _ => {
                return Err(Refusal::invalid(
                    "review",
                    "a running total needs `above`, `scope` and `per`",
                ));
            }
        };
        Ok(v1::ReviewRule {
            above: above.transpose()?,
            tools: tools(self.tools.as_deref())?,
            agents: names("agents", self.agents.as_deref())?,
            teams: names("teams", self.teams.as_deref())?,
            quorum: Some(Quorum {
                by: by.into(),
                size: size.into(),
                exclude_sponsor: self.exclude_sponsor,
            }),
            expires_after_seconds: self.expires_after.as_deref().map_or(Ok(0), lifetime)?,
            scope: Scope::into(scope),
            per: Window::into(per),
        })
    }
}

/// A cap's name, in the form that its meter gives to a spend's subject.
fn subject(scope: Scope, name: &str, find_member: FindMember) -> Result<String> {
    match scope {
        Scope::Unspecified | Scope::Workspace => {
            Err(Refusal::invalid("name", "a workspace cap takes none; remove it"))
        }
        Scope::Team | Scope::Agent => text::name("name", name),
        Scope::Payee => text::line("name", name).map(text::payee_key),
        Scope::Tool => text::tool("name", name).map(|tool| tool.to_ascii_lowercase()),
        Scope::Member => find_member(&text::email("name", name)?).ok_or_else(|| {
            Refusal::invalid("name", format!("{} is not a member; add them first", quoted(name)))
        }),
    }
}

fn tools(tools: Option<&[String]>) -> Result<Vec<String>> {
    tools.map_or(Ok(Vec::new()), |tools| text::tools("tools", tools))
}

fn names(field: &str, names: Option<&[String]>) -> Result<Vec<String>> {
    if names.is_some_and(<[String]>::is_empty) {
        return Err(Refusal::invalid(field, "name at least one, or leave the field out"));
    }
    names.into_iter().flatten().map(|name| text::name(field, name)).collect()
}

fn time_zone(name: &str) -> Result<String> {
    let zone = TimeZone::get(name.trim()).ok();
    zone.as_ref().and_then(TimeZone::iana_name).map(String::from).ok_or_else(|| {
        let cure = "use an IANA name such as Europe/Lisbon";
        Refusal::invalid("time_zone", format!("{} is not a time zone; {cure}", quoted(name)))
    })
}

/// A length of time such as "10m", in seconds.
fn seconds(field: &str, text: &str, allowed: RangeInclusive<Micros>) -> Result<i64> {
    let days_are_24_hours = SpanRelativeTo::days_are_24_hours();
    let length = text.trim().parse::<Span>().and_then(|span| span.to_duration(days_are_24_hours));
    let seconds = length.ok().map(|length| length.as_secs());
    seconds.filter(|seconds| allowed.contains(&seconds.saturating_mul(SECOND))).ok_or_else(|| {
        let (least, most) = (allowed.start() / SECOND, allowed.end() / DAY);
        Refusal::invalid(
            field,
            format!("{} is not a time from {least}s to {most}d, such as 10m", quoted(text)),
        )
    })
}

fn choose<T: Copy>(field: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    chosen.map(|&(_, choice)| choice).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
        Refusal::invalid(field, format!("unknown value {}; {}", quoted(text), cure(text, &words)))
    })
}

fn cure(unknown: &str, known: &[&str]) -> String {
    // Inside braces a comma ends a value, so the rest of `1,000 USD` is read as a field.
    if unknown.starts_with(|letter: char| letter.is_ascii_digit()) {
        return "write amounts without commas, as in 1000 or 1.50".into();
    }
    let likeness = |word: &str| strsim::jaro_winkler(&unknown.to_lowercase(), word);
    let nearest = known.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    match nearest.filter(|word| likeness(word) > 0.65) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}

fn on_line<T, R>(item: &Spanned<T>, read: impl FnOnce(&T) -> Result<R>) -> Result<R> {
    let place = format!("policy, line {}", item.referenced.line());
    read(&item.value).map_err(|refusal| Refusal::invalid(&place, refusal.message))
}

fn yaml_error(error: YamlError) -> Refusal {
    match error.without_snippet() {
        YamlError::SerdeUnknownField { field, expected, location } => Refusal::invalid(
            &format!("policy, line {}, column {}", location.line(), location.column()),
            format!("unknown field {}; {}", quoted(field), cure(field, expected)),
        ),
        _ => Refusal::invalid(
            "policy",
            error.render_with_formatter(&serde_saphyr::UserMessageFormatter),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: &str) -> Result<v1::Policy> {
        parse(source, &|email| (email == "ana@example.com").then(|| "mem_1".into()))
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_cure() {
        let cap = |fields: &str| format!("caps:\n  - {{ scope: agent, {fields} }}");
        let review = |fields: &str| format!("caps: []\nreview:\n  - {{ {fields} }}");
        for (source, parts) in [
            (cap("per: day, dialy: 40"), ["line 2", "\"dialy\"", "`limit`"]),
            (cap("per: day, limt: 40 USD"), ["line 2", "\"limt\"", "did you mean `limit`?"]),
            (cap("per: daily, limit: 4 USD"), ["line 2", "per:", "did you mean `day`?"]),
            (cap("per: day, limit: 40"), ["line 2", "limit:", "currency"]),
            (cap("per: day, limit: 40 USDD"), ["line 2", "limit:", "ISO 4217"]),
            (cap("per: day, limit: '1,000 USD'"), ["line 2", "limit:", "ambiguous"]),
            (cap("per: day, limit: 1,000 USD"), ["line 2", "000 USD", "without commas"]),
            (review("above: 5 USD, scope: payee"), ["line 3", "running total", "`per`"]),
            (cap("per: day, limit: -4 USD"), ["line 2", "limit:", "negative"]),
            (cap("per: day"), ["line 2", "`limit`", "`count`"]),
            (cap("per: day, limit: 4 USD, limit: 9 USD"), ["line 2", "duplicate", "limit"]),
            (cap("per: day, tools: [], limit: 4 USD"), ["line 2", "tools:", "at least one"]),
            (review("tools: [mail]"), ["line 3", "`above`", "`always: true`"]),
            (review("above: 5 USD, quorum: 2"), ["line 3", "`quorum`", "`by: approver`"]),
            (review("always: true, expires_after: soon"), ["line 3", "expires_after", "10m"]),
            ("time_zone: Lisbon".into(), ["line 1", "time_zone", "Europe/Lisbon"]),
            ("# nothing\n".into(), ["policy", "empty", "caps: []"]),
        ] {
            let message = read(&source).unwrap_err().message;
            assert!(parts.iter().all(|part| message.contains(part)), "{source}\n{message}");
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "time_zone: Europe/Lisbon\ncaps:\n  - { scope: member, name: ana@example.com, \
                     per: day, limit: 20.00 USD }\n";
        let saved = "\u{feff}# Budgets\r\n\r\ntime_zone: europe/lisbon\r\ncaps:\r\n- scope: Member\r\n  \
                     name: Ana@Example.com\r\n  per: DAY\r\n  limit: \"20 usd\"  \r\n";
        assert_eq!(read(clean).unwrap().caps[0].name, "mem_1");
        assert_eq!(read(saved), read(clean));
    }
}
