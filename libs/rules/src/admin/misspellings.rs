//! Names in a policy that match nothing in its workspace.

use std::collections::BTreeSet;

use outlay_api::v1::{self, Scope};

use crate::{Config, payee_name, policy::condition, text::quoted};

/// A name may come before what it names, so it is no error; but a misspelt one binds nothing.
pub fn misspellings(config: &Config, terms: &v1::Policy) -> Vec<String> {
    let agents = || config.agents.values().map(|record| &record.agent);
    let teams: BTreeSet<_> = agents().map(|agent| agent.team.as_str()).collect();
    let tools: BTreeSet<_> =
        agents().flat_map(|agent| &agent.tools).map(|tool| tool.to_lowercase()).collect();

    let mut names: Vec<(Scope, &String)> = Vec::new();
    for cap in &terms.caps {
        names.push((cap.scope(), &cap.name));
        names.extend(cap.tools.iter().map(|tool| (Scope::Tool, tool)));
    }
    let compared: Vec<_> = terms.conditions.iter().flat_map(condition::names_compared).collect();
    names.extend(compared.iter().map(|(scope, name)| (*scope, name)));
    let conditions_tools = terms.conditions.iter().flat_map(|condition| &condition.tools);
    names
        .extend(conditions_tools.chain(&terms.tools_without_payee).map(|tool| (Scope::Tool, tool)));
    for rule in &terms.review_rules {
        for (scope, listed) in
            [(Scope::Tool, &rule.tools), (Scope::Agent, &rule.agents), (Scope::Team, &rule.teams)]
        {
            names.extend(listed.iter().map(|name| (scope, name)));
        }
    }
    let warnings =
        names.into_iter().filter(|(_, name)| !name.is_empty()).filter_map(|(scope, name)| {
            let lack = match scope {
                Scope::Agent if !config.agents.contains_key(name) => "No agent is named",
                Scope::Team if !teams.contains(name.as_str()) => "No agent is in the team",
                Scope::Tool if !tools.contains(&name.to_lowercase()) => "No agent has the tool",
                // A spend is counted under its payee's own name, so a cap on an alias would bind nothing.
                Scope::Payee
                    if config
                        .payee(name)
                        .is_none_or(|payee| payee_name::key(&payee.name) != *name) =>
                {
                    "No payee is named"
                }
                _ => return None,
            };
            Some(format!("{lack} {}. Check the spelling.", quoted(name)))
        });
    let by_team = terms
        .caps
        .iter()
        .map(v1::Cap::scope)
        .chain(terms.review_rules.iter().map(v1::ReviewRule::scope))
        .any(|scope| scope == Scope::Team);
    let teamless = agents()
        .filter(|agent| agent.team.is_empty())
        .map(|agent| &agent.name)
        .min()
        .filter(|_| by_team);
    let teamless = teamless.map(|name| {
        format!("Team caps and totals do not bind an agent with no team, such as {name}.")
    });
    warnings.chain(teamless).collect::<BTreeSet<_>>().into_iter().collect()
}
