//! A workspace's payees, and the ways to find one.

use std::collections::BTreeMap;

use foldhash::HashMap;
use outlay_api::v1::{Destination, Payee};

use crate::{destination, payee_name};

#[derive(Debug, Default)]
pub(crate) struct Allowlist {
    /// By [`payee_name::key`]. Removed payees stay.
    pub records: BTreeMap<String, PayeeRecord>,
    /// The key of the payee that last had each spelling of a name or alias.
    spellings: HashMap<String, String>,
    /// The keys of the payees that have had a name with each look.
    looks: HashMap<String, Vec<String>>,
}

#[derive(Debug, Default)]
pub(crate) struct PayeeRecord {
    pub payee: Payee,
    /// The entry in which an admin last removed it, or changed its destinations or agents.
    pub last_edit: i64,
    /// The destinations that it had before they last changed.
    former_destinations: Vec<String>,
}

impl Allowlist {
    /// `is_edit` is false where a payment has only confirmed a destination.
    pub fn set(&mut self, payee: Payee, sequence: i64, is_edit: bool) {
        let key = payee_name::key(&payee.name);
        for name in names(&payee) {
            self.spellings.insert(payee_name::spelling(name), key.clone());
            for look in payee_name::looks(name) {
                let keys = self.looks.entry(look).or_default();
                if !keys.contains(&key) {
                    keys.push(key.clone());
                }
            }
        }
        let record = self.records.entry(key).or_default();
        if is_edit
            && record.payee != (Payee { aliases: record.payee.aliases.clone(), ..payee.clone() })
        {
            record.last_edit = sequence;
        }
        if !addresses(&record.payee).eq(addresses(&payee)) {
            record.former_destinations = addresses(&record.payee).cloned().collect();
        }
        record.payee = payee;
    }

    /// The listed payee that has this name or alias.
    pub fn find(&self, name: &str) -> Option<&Payee> {
        let is_named = |payee: &&Payee| {
            payee.name == name
                || names(payee).any(|own| payee_name::spelling(own) == payee_name::spelling(name))
        };
        self.former(name).filter(|payee| !payee.removed).filter(is_named)
    }

    /// The payee that has, or last had, this name or alias.
    pub fn former(&self, name: &str) -> Option<&Payee> {
        Some(&self.records.get(self.spellings.get(&payee_name::spelling(name))?)?.payee)
    }

    /// Where a payee's money goes or went, if `destination` is not a trusted one of its own.
    pub fn other_destinations(&self, name: &str, destination: &str) -> Vec<String> {
        let Some(record) = self.records.get(&payee_name::key(name)) else { return Vec::new() };
        let others = |addresses: Vec<&String>| {
            addresses.into_iter().filter(|address| *address != destination).cloned().collect()
        };
        match record.payee.destinations.iter().find(|listed| listed.address == destination) {
            Some(listed) if listed.needs_review => {
                others(record.former_destinations.iter().collect())
            }
            Some(_) => Vec::new(),
            None => others(addresses(&record.payee).collect()),
        }
    }

    /// A listed payee that an unlisted name could be mistaken for.
    pub fn lookalike(&self, name: &str) -> Option<&Payee> {
        let looks = payee_name::looks(name);
        let keys = looks.iter().filter_map(|look| self.looks.get(look)).flatten();
        let mut listed = keys
            .filter_map(|key| self.records.get(key))
            .map(|record| &record.payee)
            .filter(|payee| !payee.removed);
        listed.find(|payee| {
            names(payee).flat_map(|name| payee_name::looks(name)).any(|look| looks.contains(&look))
        })
    }
}

fn addresses(payee: &Payee) -> impl Iterator<Item = &String> {
    payee.destinations.iter().map(|listed| &listed.address)
}

pub fn names(payee: &Payee) -> impl Iterator<Item = &String> {
    [&payee.name].into_iter().chain(&payee.aliases)
}

pub fn find_destination<'a>(payee: &'a Payee, address: &str) -> Option<&'a Destination> {
    payee.destinations.iter().find(|listed| destination::same(&listed.address, address))
}

/// Whether an agent may pay a payee. One that names no agents is for them all.
pub fn is_for(payee: &Payee, agent: &String) -> bool {
    payee.agents.is_empty() || payee.agents.contains(agent)
}
