//! The allowlist.

use outlay_api::{
    Refusal, Result,
    v1::{
        Actor, AddPayeeRequest, Destination, ListPayeesRequest, ListPayeesResponse, Payee,
        RemovePayeeRequest, SetPayeeRequest, Spend,
        change::{Action, Subject},
    },
};

use super::{Edit, already_exists};
pub(super) use crate::allowlist::names;
use crate::{
    Caller, Config, Draft,
    allowlist::{find_destination, is_for},
    config::not_found,
    destination, page, payee_name,
    text::{self, quoted},
};

/// More destinations or aliases than any real payee has, and few enough to show on a card.
const ITEMS_MAX: usize = 100;

pub fn add(config: &Config, caller: &Caller, request: &AddPayeeRequest) -> Result<Edit<Payee>> {
    let listed = config.payee(&request.name).cloned().unwrap_or_default();
    let addresses = listed.destinations.into_iter().map(|listed| listed.address);
    let whole = SetPayeeRequest {
        name: request.name.clone(),
        destinations: addresses.chain(request.destinations.clone()).collect(),
        aliases: [listed.aliases, request.aliases.clone()].concat(),
        agents: [listed.agents, request.agents.clone()].concat(),
        ..SetPayeeRequest::default()
    };
    set(config, caller, &whole)
}

pub fn set(config: &Config, caller: &Caller, request: &SetPayeeRequest) -> Result<Edit<Payee>> {
    let name = payee_name::listable("name", &request.name)?;
    let listed = config.payee(name);
    let mut payee = listed.cloned().unwrap_or(Payee { name: name.into(), ..Payee::default() });
    if !request.destinations.is_empty() {
        payee.destinations =
            destinations(config.payees.former(&payee.name), &request.destinations)?;
    }
    if request.clear_aliases || !request.aliases.is_empty() {
        payee.aliases = aliases(config, &payee.name, &request.aliases)?;
    }
    if request.clear_agents || !request.agents.is_empty() {
        payee.agents = request
            .agents
            .iter()
            .map(|name| Ok(config.agent(name)?.agent.name.clone()))
            .collect::<Result<_>>()?;
        payee.agents.sort();
        payee.agents.dedup();
    }
    if !(1..=ITEMS_MAX).contains(&payee.destinations.len()) || payee.aliases.len() > ITEMS_MAX {
        return Err(Refusal::invalid(
            "destinations",
            format!("a payee has 1 to {ITEMS_MAX}, and at most as many aliases"),
        ));
    }
    for name in names(&payee).filter(|name| config.payee(name).is_none()) {
        let other = config.payees.lookalike(name).filter(|other| other.name != payee.name);
        other.map_or(Ok(()), |other| check_distinct(name, &other.name))?;
    }
    let action = match listed {
        Some(listed) if *listed == payee => return Ok(Edit::unchanged(payee)),
        Some(_) => Action::Updated,
        None => Action::Created,
    };
    Ok(Edit::new(draft(caller.actor(), action, &payee), payee))
}

pub fn remove(
    config: &Config,
    caller: &Caller,
    request: &RemovePayeeRequest,
) -> Result<Edit<Payee>> {
    let listed = config.payee(&request.name).ok_or_else(|| not_found("payee", &request.name))?;
    let payee = Payee { removed: true, ..listed.clone() };
    Ok(Edit::new(draft(caller.actor(), Action::Removed, &payee), payee))
}

pub fn list(
    config: &Config,
    caller: &Caller,
    request: &ListPayeesRequest,
) -> Result<ListPayeesResponse> {
    let query = payee_name::key(&request.query);
    let is_asked = |payee: &Payee| {
        query.is_empty() || names(payee).any(|name| payee_name::key(name).contains(&query))
    };
    let (payees, next_page_token) =
        page::of_map(&config.payees.records, (request.page_size, &request.page_token), |record| {
            let payee = Some(&record.payee).filter(|payee| !payee.removed && is_asked(payee))?;
            match caller {
                Caller::Agent { name, .. } => {
                    is_for(payee, name).then(|| Payee { agents: Vec::new(), ..payee.clone() })
                }
                _ => Some(payee.clone()),
            }
        })?;
    Ok(ListPayeesResponse { payees, next_page_token })
}

/// Refuses a name that looks like another payee's. Plain ASCII may, as `Corn` does like `Com`.
pub(super) fn check_distinct(name: &str, lookalike: &str) -> Result<()> {
    if name.is_ascii() && lookalike.is_ascii() {
        return Ok(());
    }
    Err(already_exists(format!(
        "\"{}\" looks like the payee {}. Check where it came from.",
        name.escape_default(),
        quoted(lookalike)
    )))
}

pub(crate) fn listable_destination(address: &str) -> Result<String> {
    destination::read(
        "destination",
        payee_name::listable("destination", text::line("destination", address)?)?,
    )
}

/// A payee's destinations, aliases and agents, in words.
pub(crate) fn terms(payee: &Payee) -> String {
    let list = |items: &mut dyn Iterator<Item = &String>| {
        items.map(|item| quoted(item)).collect::<Vec<_>>().join(", ")
    };
    let mut terms =
        format!("at {}", list(&mut payee.destinations.iter().map(|listed| &listed.address)));
    for (label, items) in [("also called", &payee.aliases), ("only for", &payee.agents)] {
        if !items.is_empty() {
            terms += &format!(", {label} {}", list(&mut items.iter()));
        }
    }
    terms
}

/// If an approved spend is the first to a listed destination, the change that records so.
pub(crate) fn confirm_destination(config: &Config, actor: Actor, spend: &Spend) -> Option<Draft> {
    let mut payee = config.payee(&spend.payee)?.clone();
    let mut destinations = payee.destinations.iter_mut();
    destinations.find(|to| to.needs_review && to.address == spend.destination)?.needs_review =
        false;
    Some(draft(actor, Action::DestinationConfirmed, &payee))
}

/// `former` is whoever last had this name, even if removed or as an alias, so that listing it again
/// does not skip the review of a new destination.
fn destinations(former: Option<&Payee>, addresses: &[String]) -> Result<Vec<Destination>> {
    if addresses.len() > 2 * ITEMS_MAX {
        return Err(Refusal::invalid("destinations", format!("a payee has at most {ITEMS_MAX}")));
    }
    let mut destinations = Vec::<Destination>::new();
    for address in addresses {
        let address = listable_destination(address)?;
        if !destinations.iter().any(|listed| destination::same(&listed.address, &address)) {
            // A change of case can be another wallet, so only the same letters keep their standing.
            let known = former
                .and_then(|former| find_destination(former, &address))
                .filter(|known| known.address.replace(' ', "") == address.replace(' ', ""));
            destinations.push(
                known.cloned().unwrap_or(Destination { address, needs_review: former.is_some() }),
            );
        }
    }
    destinations.sort_by(|one, other| one.address.cmp(&other.address));
    Ok(destinations)
}

fn aliases(config: &Config, name: &str, asked: &[String]) -> Result<Vec<String>> {
    let mut aliases = Vec::new();
    for alias in asked {
        let alias = payee_name::listable("aliases", alias)?;
        // Moving a name to another payee would send its spends elsewhere with no review.
        match config.payees.former(alias) {
            Some(other) if payee_name::spelling(&other.name) != payee_name::spelling(name) => {
                return Err(already_exists(format!(
                    "{} is or was a name of {}. Pick another alias.",
                    quoted(alias),
                    quoted(&other.name)
                )));
            }
            _ => aliases.push(alias.to_owned()),
        }
    }
    aliases.sort_by_cached_key(|alias| payee_name::spelling(alias));
    aliases.dedup_by_key(|alias| payee_name::spelling(alias));
    Ok(aliases)
}

fn draft(actor: Actor, action: Action, payee: &Payee) -> Draft {
    Draft::change(actor, action, Subject::Payee(payee.clone()))
}
