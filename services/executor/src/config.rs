//! The executor's file.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use outlay_api::{Refusal, Result};
use outlay_egress::{Egress, IpNet};
use outlay_rules::yaml;
use outlay_runtime::Clock;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::{
    api::{Tool, ToolFile},
    secret::{Secret, Source},
    stripe::{Stripe, StripeFile},
};

const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1/128"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct File {
    key: Option<Source>,
    allow_networks: Vec<String>,
    http: BTreeMap<String, Spanned<ToolFile>>,
    stripe: Option<Spanned<StripeFile>>,
}

pub struct Config {
    /// Top-ups alone need none.
    pub key: Option<Secret>,
    pub tools: Vec<Tool>,
    pub stripe: Option<Stripe>,
}

/// What each part of the file is read with.
pub struct Setting<'a> {
    pub folder: &'a Path,
    pub egress: Arc<Egress>,
}

impl Config {
    pub fn read(source: &str, folder: &Path, clock: Clock) -> Result<Self> {
        let file: File = yaml::read(source)?.unwrap_or_default();
        let networks = file.allow_networks.iter().map(String::as_str).chain(LOOPBACK);
        let networks = networks.map(str::parse::<IpNet>).collect::<Result<_, _>>();
        let networks = networks
            .map_err(|_| Refusal::invalid("allow_networks", "write each like 10.1.0.0/16"))?;
        let setting = Setting { folder, egress: Arc::new(Egress::new(networks)) };

        let tools = file.http.iter().map(|(name, tool)| {
            yaml::on_line(tool, |tool| {
                tool.read(name, &setting)
                    .map_err(|refusal| Refusal::invalid(&format!("tool {name}"), refusal.message))
            })
        });
        let tools: Vec<Tool> = tools.collect::<Result<_>>()?;
        let stripe = yaml::optional(file.stripe.as_ref(), None, |stripe| {
            stripe.read(&setting, clock).map(Some)
        })?;
        let mut names: Vec<_> = tools
            .iter()
            .map(|tool| tool.name.as_str())
            .chain(stripe.as_ref().and_then(Stripe::card_tool))
            .map(str::to_lowercase)
            .collect();
        names.sort();
        if let Some([name, _]) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Refusal::invalid(name, "this tool is in the file twice"));
        } else if names.is_empty() && stripe.is_none() {
            return Err(Refusal::invalid("the file", "it has no rail; add `http` or `stripe`"));
        }
        let key = match file.key {
            _ if names.is_empty() => None,
            Some(source) => Some(source.read("key", folder)?),
            None => Some(
                Source::Environment { env: "OUTLAY_TOKEN".into() }
                    .read("the executor's key, OUTLAY_TOKEN", folder)?,
            ),
        };
        Ok(Self { key, tools, stripe })
    }
}

impl Setting<'_> {
    /// A scheme, a host and a port that may be called, in the one spelling that a URL gives them.
    pub fn origin(&self, field: &str, text: &str) -> Result<String> {
        let url = self.egress.check(text).map_err(|error| Refusal::invalid(field, error))?;
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(Refusal::invalid(
                field,
                "it must have no path, as in https://api.example.com",
            ));
        }
        Ok(url.origin().ascii_serialization())
    }
}
