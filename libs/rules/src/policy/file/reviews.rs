//! A review rule and a condition, as a file has them.

use std::collections::BTreeMap;

use outlay_api::{
    Refusal, Result,
    time::{DAY, Micros, SECOND},
    v1::{self, Quorum, Reviewer, Scope, Window},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Setting,
    caps::{self, SCOPES, WINDOWS},
    words,
};
use crate::{
    policy::condition::Compiled,
    text,
    yaml::{self, choose},
};

/// A card that waits longer has outlived the facts that it shows.
const CARD_LIFETIME_MAX: Micros = 30 * DAY;
const EXPRESSION_BYTES_MAX: usize = 16 * 1024;
const REVIEWERS: [(&str, Reviewer); 2] =
    [("sponsor", Reviewer::Sponsor), ("approver", Reviewer::AnyApprover)];

/// When people must approve.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewRule {
    /// Matches a spend of more than this, such as 100.00 USD.
    above: Option<String>,
    /// Matches any amount, in place of `above`.
    #[serde(default)]
    always: bool,
    /// Compare `above` with this scope's running total.
    #[schemars(extend("enum" = words(&SCOPES)))]
    scope: Option<String>,
    /// The window of that total.
    #[schemars(extend("enum" = words(&WINDOWS[1..])))]
    per: Option<String>,
    /// A rolling window for that total, in place of `per`.
    rolling: Option<String>,
    /// Match only spends through these tools.
    tools: Option<Vec<String>>,
    /// Match only spends of these agents.
    agents: Option<Vec<String>>,
    /// Match only spends of these teams.
    teams: Option<Vec<String>>,
    /// Who may approve. The sponsor alone by default.
    #[schemars(extend("enum" = words(&REVIEWERS)))]
    by: Option<String>,
    /// How many approvers must approve.
    quorum: Option<u8>,
    /// Whether the sponsor's approval is left out.
    #[serde(default)]
    exclude_sponsor: bool,
    /// Whether each approver must sign the card with a passkey.
    #[serde(default)]
    passkey: bool,
    /// How long the card stays open, such as 10m.
    expires_after: Option<String>,
}

/// A Cedar expression over `context`: the spend and its declared arguments.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// Its name, which denials and cards give.
    name: String,
    /// Cover only spends through these tools.
    tools: Option<Vec<String>>,
    /// The type of each argument that it reads: string, integer, decimal, boolean or strings, with
    /// `?` after it if the argument may be absent.
    #[serde(default)]
    arguments: BTreeMap<String, String>,
    /// Deny the spend when this is true.
    deny_when: Option<String>,
    /// Review the spend when this is true.
    review_when: Option<String>,
    /// Who may approve. The sponsor alone by default.
    #[schemars(extend("enum" = words(&REVIEWERS)))]
    by: Option<String>,
    /// How many approvers must approve.
    quorum: Option<u8>,
    /// Whether the sponsor's approval is left out.
    #[serde(default)]
    exclude_sponsor: bool,
    /// Whether each approver must sign the card with a passkey.
    #[serde(default)]
    passkey: bool,
}

impl ReviewRule {
    pub(super) fn read(&self, setting: &Setting) -> Result<v1::ReviewRule> {
        if self.above.is_some() == self.always {
            return Err(Refusal::invalid("review", "give it either `above` or `always: true`"));
        }
        let (scope, (per, rolling_seconds)) =
            match (&self.scope, self.per.is_some() || self.rolling.is_some()) {
                (None, false) => (Scope::Unspecified, (Window::Unspecified, 0)),
                (Some(scope), true) if !self.always => (
                    choose("scope", scope, &SCOPES)?,
                    caps::window(self.per.as_deref(), self.rolling.as_deref(), &WINDOWS[1..])?,
                ),
                _ => {
                    return Err(Refusal::invalid(
                        "review",
                        "a running total needs `above`, `scope`, and `per` or `rolling`",
                    ));
                }
            };
        let lifetime = |text| yaml::seconds("expires_after", text, SECOND..=CARD_LIFETIME_MAX);
        Ok(v1::ReviewRule {
            above: self.above.as_ref().map(|sum| setting.money("above", sum)).transpose()?,
            tools: super::tools(self.tools.as_deref())?,
            agents: names("agents", self.agents.as_deref())?,
            teams: names("teams", self.teams.as_deref())?,
            quorum: Some(quorum(
                self.by.as_deref(),
                self.quorum,
                self.exclude_sponsor,
                self.passkey,
            )?),
            expires_after_seconds: self.expires_after.as_deref().map_or(Ok(0), lifetime)?,
            scope: scope.into(),
            per: per.into(),
            rolling_seconds,
        })
    }
}

impl Condition {
    pub(super) fn read(&self) -> Result<v1::Condition> {
        let names_people =
            self.by.is_some() || self.quorum.is_some() || self.exclude_sponsor || self.passkey;
        let (expression, quorum) = match (&self.deny_when, &self.review_when) {
            (Some(expression), None) if !names_people => (expression, None),
            (None, Some(expression)) => (
                expression,
                Some(quorum(self.by.as_deref(), self.quorum, self.exclude_sponsor, self.passkey)?),
            ),
            _ => {
                return Err(Refusal::invalid(
                    "condition",
                    "give it either `deny_when`, or `review_when` and who approves",
                ));
            }
        };
        let condition = v1::Condition {
            name: text::name("name", &self.name)?,
            expression: text::bounded("condition", expression, EXPRESSION_BYTES_MAX)?.trim().into(),
            arguments: self
                .arguments
                .iter()
                .map(|(path, kind)| format!("{path}: {kind}"))
                .collect(),
            tools: super::tools(self.tools.as_deref())?,
            quorum,
        };
        Compiled::new(&condition).map(|_| condition)
    }
}

fn quorum(
    by: Option<&str>,
    size: Option<u8>,
    exclude_sponsor: bool,
    passkey: bool,
) -> Result<Quorum> {
    let by = by.map_or(Ok(Reviewer::Sponsor), |by| choose("by", by, &REVIEWERS))?;
    let size = size.unwrap_or(1);
    if size == 0 {
        return Err(Refusal::invalid("quorum", "it must be 1 or more"));
    } else if by == Reviewer::Sponsor && (size > 1 || exclude_sponsor) {
        return Err(Refusal::invalid(
            "review",
            "`quorum` and `exclude_sponsor` need `by: approver`",
        ));
    }
    Ok(Quorum { by: by.into(), size: size.into(), exclude_sponsor, passkey })
}

fn names(field: &str, names: Option<&[String]>) -> Result<Vec<String>> {
    if names.is_some_and(<[String]>::is_empty) {
        return Err(Refusal::invalid(field, "name at least one, or leave the field out"));
    }
    names.into_iter().flatten().map(|name| text::name(field, name)).collect()
}
