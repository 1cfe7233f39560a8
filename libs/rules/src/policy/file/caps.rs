//! A cap, as a file has it.

use outlay_api::{
    Refusal, Result,
    time::{self, DAY, MINUTE},
    v1::{self, Scope, Window, cap::Measure},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Setting, words};
use crate::{
    money, payee_name,
    policy::meter,
    text::{self, quoted},
    yaml::{self, choose},
};

pub const SCOPES: [(&str, Scope); 6] = [
    ("workspace", Scope::Workspace),
    ("team", Scope::Team),
    ("member", Scope::Member),
    ("agent", Scope::Agent),
    ("payee", Scope::Payee),
    ("tool", Scope::Tool),
];
pub const WINDOWS: [(&str, Window); 7] = [
    ("spend", Window::Spend),
    ("hour", Window::Hour),
    ("day", Window::Day),
    ("week", Window::Week),
    ("month", Window::Month),
    ("year", Window::Year),
    ("total", Window::Total),
];

/// A limit for a scope over a window.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cap {
    /// Whose spends it adds up.
    #[schemars(extend("enum" = words(&SCOPES)))]
    scope: String,
    /// The one team, member, agent, payee or tool for which it replaces the general cap.
    name: Option<String>,
    /// The window.
    #[schemars(extend("enum" = words(&WINDOWS)))]
    per: Option<String>,
    /// A rolling window, such as 1h or 30d, in place of `per`.
    rolling: Option<String>,
    /// Count only spends through these tools.
    tools: Option<Vec<String>>,
    /// An amount and a currency, such as 20.00 USD.
    limit: Option<String>,
    /// A number of spends, in place of `limit`.
    count: Option<u32>,
    /// A quantity and its name, such as 2000 pieces, in place of `limit`.
    quantity: Option<String>,
    /// A higher limit that ends by itself.
    raise: Option<Raise>,
    /// Shares of the limit, such as 80%, at which a spend is marked with an alert.
    alert_at: Option<Vec<String>>,
}

/// A higher limit that ends by itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Raise {
    /// The limit meanwhile, written as the cap's own is.
    #[schemars(extend("type" = ["string", "integer"]))]
    to: String,
    /// When it ends: a time, or a date for the start of that day, in the policy's time zone.
    until: String,
}

impl Cap {
    pub(super) fn read(&self, setting: &Setting) -> Result<v1::Cap> {
        let scope = choose("scope", &self.scope, &SCOPES)?;
        let (per, rolling_seconds) =
            window(self.per.as_deref(), self.rolling.as_deref(), &WINDOWS)?;
        let count = self.count.map(|count| count.to_string());
        let measure = |field: &str, text: &str| match (&self.limit, &count, &self.quantity) {
            (Some(_), None, None) => setting.money(field, text).map(Measure::Limit),
            (None, Some(_), None) if per == Window::Spend => {
                Err(Refusal::invalid("count", "it needs a window longer than `spend`"))
            }
            (None, Some(_), None) => text
                .parse::<u32>()
                .map(|count| Measure::Count(count.into()))
                .map_err(|_| Refusal::invalid(field, "give a whole number")),
            (None, None, Some(_)) => money::parse_quantity(field, text).map(Measure::Quantity),
            _ => Err(Refusal::invalid(
                "cap",
                "give it exactly one of `limit`, `count` and `quantity`",
            )),
        };
        let field = if self.quantity.is_some() { "quantity" } else { "limit" };
        let limit = self.limit.as_deref().or(count.as_deref()).or(self.quantity.as_deref());
        let name = self.name.as_deref().map(|name| subject(scope, name, setting));
        let alerts =
            self.alert_at.iter().flatten().map(|share| yaml::percent("alert_at", share, 1..=100));
        let mut cap = v1::Cap {
            scope: scope.into(),
            name: name.transpose()?.unwrap_or_default(),
            per: per.into(),
            rolling_seconds,
            tools: super::tools(self.tools.as_deref())?,
            measure: Some(measure(field, limit.unwrap_or_default())?),
            alert_percents: alerts.collect::<Result<_>>()?,
            ..v1::Cap::default()
        };
        if let Some(Raise { to, until }) = &self.raise {
            let (unit, base) = meter::measure(&cap)?;
            let (raised_unit, raised) =
                meter::measure(&v1::Cap { measure: Some(measure("raise", to)?), ..cap.clone() })?;
            if raised_unit != unit || raised < base {
                return Err(Refusal::invalid(
                    "raise",
                    "it must be in the cap's own unit, and no lower",
                ));
            }
            cap.raise_to = money::decimal(raised.into(), "");
            cap.raise_end_time = Some(time::timestamp(setting.calendar.read_time("until", until)?));
        }
        Ok(cap)
    }
}

/// A window, and its length in seconds if it is rolling.
pub fn window(
    per: Option<&str>,
    rolling: Option<&str>,
    choices: &[(&str, Window)],
) -> Result<(Window, i64)> {
    match (per, rolling) {
        (Some(per), None) => Ok((choose("per", per, choices)?, 0)),
        (None, Some(length)) => {
            Ok((Window::Rolling, yaml::seconds("rolling", length, MINUTE..=366 * DAY)?))
        }
        _ => Err(Refusal::invalid("window", "give exactly one of `per` and `rolling`")),
    }
}

/// A cap's name, in the form that its meter gives to a spend's subject.
fn subject(scope: Scope, name: &str, setting: &Setting) -> Result<String> {
    match (scope, setting.find_member) {
        (Scope::Tool, _) => text::tool("name", name).map(|tool| tool.to_ascii_lowercase()),
        (Scope::Unspecified | Scope::Workspace, _) => {
            Err(Refusal::invalid("name", "a workspace cap takes none; remove it"))
        }
        (_, None) => Err(Refusal::invalid("name", "a plan can name only a tool; remove it")),
        (Scope::Team | Scope::Agent, _) => text::name("name", name),
        (Scope::Payee, _) => text::line("name", name).map(payee_name::key),
        (Scope::Member, Some(find_member)) => {
            find_member(&text::email("name", name)?).ok_or_else(|| {
                Refusal::invalid(
                    "name",
                    format!("{} is not a member; add them first", quoted(name)),
                )
            })
        }
    }
}
