//! A paid API as the file describes it, and which calls it admits.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use outlay_api::{
    Refusal, Result,
    time::{DAY, SECOND},
    v1::Money,
};
use outlay_egress::{Egress, Url};
use outlay_rules::{
    money,
    text::{self, quoted},
    yaml,
};
use serde::Deserialize;

use super::Call;
use crate::{
    config::Setting,
    secret::{Secret, Source},
};

/// With these an API turns a call away before it does any work.
const FREE_STATUSES: [u16; 6] = [400, 401, 402, 403, 405, 429];
/// TRACE is left out, since it exists to echo headers.
const METHODS: [(&str, &Method); 6] = [
    ("GET", &Method::GET),
    ("HEAD", &Method::HEAD),
    ("POST", &Method::POST),
    ("PUT", &Method::PUT),
    ("PATCH", &Method::PATCH),
    ("DELETE", &Method::DELETE),
];
/// Some servers decode or drop these before they route, which would lead out of an allowed path.
const PATH_TRICKS: [&str; 6] = ["%2e", "%2f", "%5c", "%25", ";", "//"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolFile {
    origin: String,
    payee: String,
    methods: Vec<String>,
    paths: Vec<String>,
    secret: Source,
    header: Option<String>,
    #[serde(default)]
    other_headers: Vec<String>,
    price: Option<String>,
    ceiling: Option<String>,
    cost_header: Option<String>,
    cost_pointer: Option<String>,
    timeout: Option<String>,
    free_statuses: Option<Vec<u16>>,
}

pub struct Tool {
    pub name: String,
    pub(super) origin: String,
    pub(super) payee: String,
    methods: Vec<&'static Method>,
    paths: Vec<String>,
    pub(super) secret: Secret,
    pub(super) headers: HeaderMap,
    /// The ceiling, if the response has the cost.
    pub(super) price: Money,
    pub(super) cost: Cost,
    pub(super) timeout: Duration,
    pub(super) free_statuses: Vec<u16>,
    pub(super) egress: Arc<Egress>,
}

pub(super) enum Cost {
    Fixed,
    Header(String),
    /// A JSON pointer into the body.
    Pointer(String),
}

impl ToolFile {
    pub fn read(&self, name: &str, setting: &Setting) -> Result<Tool> {
        let (price, cost) = match (
            &self.price,
            &self.ceiling,
            &self.cost_header,
            &self.cost_pointer,
        ) {
            (Some(price), None, None, None) => (price, Cost::Fixed),
            (None, Some(ceiling), Some(name), None) => (ceiling, Cost::Header(name.trim().into())),
            (None, Some(ceiling), None, Some(pointer)) if pointer.starts_with('/') => {
                (ceiling, Cost::Pointer(pointer.clone()))
            }
            _ => {
                return Err(Refusal::invalid(
                    "its cost",
                    "give `price` alone, or `ceiling` with either `cost_header` or a `cost_pointer` like /usage/cost",
                ));
            }
        };
        let is_pattern = |path: &String| {
            path.starts_with('/') && !path.strip_suffix("/*").unwrap_or(path).contains(['*', '?'])
        };
        let free_statuses = self.free_statuses.clone().unwrap_or(FREE_STATUSES.into());
        if name.contains('/') {
            return Err(Refusal::invalid("its name", "it cannot have a slash"));
        } else if self.methods.is_empty() {
            return Err(Refusal::invalid("methods", "list one or more"));
        } else if self.paths.is_empty() || !self.paths.iter().all(is_pattern) {
            return Err(Refusal::invalid(
                "paths",
                "list one or more, like /v1/search or /v1/pages/*",
            ));
        } else if !free_statuses.iter().all(|status| (300..600).contains(status)) {
            return Err(Refusal::invalid("free_statuses", "each must be from 300 to 599"));
        }
        let secret = self.secret.read("secret", setting.folder)?;
        let header = self.header.as_deref().unwrap_or("authorization: Bearer {secret}");
        if !header.contains("{secret}") {
            return Err(Refusal::invalid(
                "header",
                "it must have {secret} in it, as in \"x-api-key: {secret}\"",
            ));
        }
        let headers = self.other_headers.iter().map(String::as_str).chain([header]).map(|line| {
            let parts = line
                .split_once(':')
                .and_then(|(name, value)| Some((name.trim().parse::<HeaderName>().ok()?, value)));
            let (name, value) = parts.ok_or_else(|| {
                Refusal::invalid("header or other_headers", "write each like \"name: value\"")
            })?;
            Ok((name, secret.header(value.trim())?))
        });
        let timeout =
            yaml::seconds("timeout", self.timeout.as_deref().unwrap_or("60s"), SECOND..=DAY)?;
        Ok(Tool {
            name: text::tool("tool", name)?,
            origin: setting.origin("origin", &self.origin)?,
            payee: text::line("payee", &self.payee)?.into(),
            methods: self
                .methods
                .iter()
                .map(|method| yaml::choose("methods", method, &METHODS))
                .collect::<Result<_>>()?,
            paths: self.paths.clone(),
            headers: headers.collect::<Result<_>>()?,
            secret,
            price: money::parse_with_currency(
                if self.price.is_some() { "price" } else { "ceiling" },
                price,
            )?,
            cost,
            timeout: Duration::from_secs(timeout.unsigned_abs()),
            free_statuses,
            egress: Arc::clone(&setting.egress),
        })
    }
}

impl Tool {
    /// The method and URL of a call that the file allows.
    pub(super) fn admit(&self, call: &Call) -> Result<(Method, Url)> {
        let Some(&method) = self.methods.iter().find(|method| method.as_str() == call.method)
        else {
            let allowed: Vec<_> = self.methods.iter().map(|method| method.as_str()).collect();
            return Err(Refusal::invalid(
                "method",
                format!("{} allows only {}", self.name, allowed.join(", ")),
            ));
        };
        let path = call.path.split_once('?').map_or(&*call.path, |(path, _)| path);
        let is_listed = self.paths.iter().any(|allowed| {
            allowed.strip_suffix('*').map_or(allowed == path, |start| path.starts_with(start))
        });
        if !is_listed {
            return Err(Refusal::invalid(
                "path",
                format!("{} allows only {}", self.name, self.paths.join(", ")),
            ));
        }
        // A listed path starts with a slash, so it cannot add to the host.
        let url = Url::parse(&format!("{}{}", self.origin, call.path)).ok();
        let is_plain = !PATH_TRICKS.iter().any(|trick| path.to_ascii_lowercase().contains(trick));
        let url = url.filter(|url| is_plain && url.path() == path && url.fragment().is_none()).ok_or_else(|| {
            Refusal::invalid("path", format!("{} could be read in two ways; leave out dot segments, `;`, `//` and escaped slashes", quoted(path)))
        })?;
        HeaderValue::from_str(&call.content_type)
            .map_err(|_| Refusal::invalid("contentType", "it has a control character"))?;
        Ok((method.clone(), url))
    }
}
