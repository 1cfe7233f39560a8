//! The allowlist.

use outlay_api::{
    Refusal, Result,
    v1::{
        Actor, AddPayeeRequest, Destination, ListPayeesRequest, ListPayeesResponse, Payee,
        RemovePayeeRequest, SetPayeeRequest, Spend,
        change::{Action, Subject},
    },
};

use super::Edit;
use crate::{Caller, Config, Draft, config::not_found, page, text};

/// More than any real payee has, and few enough to show on a card.
const DESTINATIONS_MAX: usize = 100;

pub fn add(config: &Config, caller: &Caller, request: &AddPayeeRequest) -> Result<Edit<Payee>> {
    let listed = config.payee(&request.name).map(|payee| payee.destinations.clone());
    replace(config, caller, &request.name, listed.unwrap_or_default(), &request.destinations)
}

pub fn set(config: &Config, caller: &Caller, request: &SetPayeeRequest) -> Result<Edit<Payee>> {
    replace(config, caller, &request.name, Vec::new(), &request.destinations)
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

pub fn list(config: &Config, request: &ListPayeesRequest) -> Result<ListPayeesResponse> {
    let (payees, next_page_token) =
        page::of_map(&config.payees, (request.page_size, &request.page_token), |record| {
            Some(record.payee.clone()).filter(|payee| !payee.removed)
        })?;
    Ok(ListPayeesResponse { payees, next_page_token })
}

pub(crate) fn find_destination<'a>(payee: &'a Payee, address: &str) -> Option<&'a Destination> {
    payee.destinations.iter().find(|listed| listed.address == address)
}

/// If an approved spend is the first to a listed destination, the change that records so.
pub(crate) fn confirm_destination(config: &Config, actor: Actor, spend: &Spend) -> Option<Draft> {
    let mut payee = config.payee(&spend.payee)?.clone();
    let mut destinations = payee.destinations.iter_mut();
    destinations.find(|to| to.needs_review && to.address == spend.destination)?.needs_review =
        false;
    Some(draft(actor, Action::DestinationConfirmed, &payee))
}

fn replace(
    config: &Config,
    caller: &Caller,
    name: &str,
    kept: Vec<Destination>,
    addresses: &[String],
) -> Result<Edit<Payee>> {
    let name = text::line("name", name)?;
    if addresses.is_empty() || kept.len() + addresses.len() > DESTINATIONS_MAX {
        return Err(Refusal::invalid(
            "destinations",
            format!("a payee has 1 to {DESTINATIONS_MAX}"),
        ));
    }
    // A removed payee counts, so removing and listing it again does not skip the first review.
    let former = config.payees.get(&text::payee_key(name)).map(|record| &record.payee);
    let name = config.payee(name).map_or(name, |listed| &listed.name).into();
    let mut payee = Payee { name, destinations: kept, removed: false };
    for address in addresses {
        let address = text::line("destinations", address)?;
        if find_destination(&payee, address).is_none() {
            let known = former.and_then(|former| find_destination(former, address)).cloned();
            let new = Destination { address: address.into(), needs_review: former.is_some() };
            payee.destinations.push(known.unwrap_or(new));
        }
    }
    payee.destinations.sort_by(|one, other| one.address.cmp(&other.address));
    let action = match config.payee(&payee.name) {
        Some(listed) if *listed == payee => return Ok(Edit::unchanged(payee)),
        Some(_) => Action::Updated,
        None => Action::Created,
    };
    Ok(Edit::new(draft(caller.actor(), action, &payee), payee))
}

fn draft(actor: Actor, action: Action, payee: &Payee) -> Draft {
    Draft::change(actor, action, Subject::Payee(payee.clone()))
}
