//! A scenario file: a policy, a workspace, and steps on a clock, each with what is expected of it.

use outlay_api::{Refusal, Result};
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::yaml;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenarios {
    /// The policy's path, from this file's folder.
    pub policy_file: Option<String>,
    /// Or the policy's text.
    pub policy: Option<String>,
    #[serde(default)]
    pub(super) members: Vec<Spanned<MemberSpec>>,
    pub(super) agents: Vec<Spanned<AgentSpec>>,
    #[serde(default)]
    pub(super) payees: Vec<Spanned<PayeeSpec>>,
    #[serde(default)]
    pub(super) self_paid_tools: Vec<String>,
    pub(super) scenarios: Vec<Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemberSpec {
    pub(super) email: String,
    pub(super) role: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    pub(super) name: String,
    pub(super) tools: Vec<String>,
    #[serde(default)]
    pub(super) sponsor: String,
    #[serde(default)]
    pub(super) team: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PayeeSpec {
    pub(super) name: String,
    pub(super) destinations: Vec<String>,
    #[serde(default)]
    pub(super) aliases: Vec<String>,
    #[serde(default)]
    pub(super) agents: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub(super) name: String,
    pub(super) steps: Vec<Spanned<StepSpec>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct StepSpec {
    pub(super) at: Option<String>,
    pub(super) after: Option<String>,
    pub(super) ask: Option<String>,
    pub(super) approve: Option<String>,
    pub(super) decline: Option<String>,
    pub(super) cancel: Option<String>,
    pub(super) settle: Option<String>,
    pub(super) fail: Option<String>,
    pub(super) refund: Option<String>,
    /// A name for the spend that this step asks for, by which later steps act on it.
    pub(super) name: Option<String>,
    pub(super) agent: Option<String>,
    pub(super) tool: Option<String>,
    pub(super) payee: Option<String>,
    pub(super) destination: String,
    pub(super) reference: String,
    pub(super) quantities: Vec<String>,
    pub(super) arguments: Option<serde_json::Value>,
    pub(super) by: Option<String>,
    pub(super) amount: String,
    pub(super) repeat: Option<u32>,
    pub(super) expect: Option<String>,
    pub(super) reason: Option<String>,
}

impl Scenarios {
    pub fn read(source: &str) -> Result<Self> {
        let file: Self =
            yaml::read(source)?.ok_or_else(|| Refusal::invalid("the file", "it is empty"))?;
        if file.policy.is_some() == file.policy_file.is_some() {
            return Err(Refusal::invalid(
                "policy",
                "give exactly one of `policy_file` and `policy`",
            ));
        } else if file.scenarios.is_empty()
            || file.scenarios.iter().any(|scenario| scenario.steps.is_empty())
        {
            return Err(Refusal::invalid("scenarios", "give at least one, each with steps"));
        }
        Ok(file)
    }
}
