//! Which entries a question is about.

use std::ops::RangeInclusive;

use outlay_api::{
    Reason, Refusal, Result, SpendId, State,
    internal::Traits,
    v1::{Entry, EntryFilter, entry_filter::Kind},
};

use super::traits::{self, *};
use crate::{
    Config, destination, entry,
    money::{self, AMOUNT_MAX, Millionths},
};

/// All of a filter but its times, which become a range of sequences.
pub struct Filter {
    terms: Vec<Term<'static>>,
    amounts: Option<RangeInclusive<Millionths>>,
    pub spend: Option<SpendId>,
}

/// A caller's filter, spelt as entries are. What names nothing is an error, not an empty list.
pub fn resolve(config: &Config, asked: Option<&EntryFilter>) -> Result<EntryFilter> {
    let asked = asked.cloned().unwrap_or_default();
    let unknown =
        |field| move |_| Refusal::invalid(field, "it is not a value that this release knows");
    State::try_from(asked.state).map_err(unknown("state"))?;
    Reason::try_from(asked.reason).map_err(unknown("reason"))?;
    Kind::try_from(asked.only).map_err(unknown("only"))?;
    if asked
        .since_time
        .zip(asked.until_time)
        .is_some_and(|(since, until)| (until.seconds, until.nanos) < (since.seconds, since.nanos))
    {
        return Err(Refusal::invalid("until_time", "it is before the start; swap them"));
    }
    let filter = EntryFilter {
        agent: config.agent_filter(&asked.agent)?,
        payee: config.payee_filter(&asked.payee),
        sponsor: config.member_filter(&asked.sponsor)?,
        approver: config.member_filter(&asked.approver)?,
        actor: config.member_filter(&asked.actor)?,
        tool: asked.tool.trim().to_ascii_lowercase(),
        destination: destination::key(&destination::read("destination", &asked.destination)?),
        currency: asked.currency.trim().to_ascii_uppercase(),
        spend_id: asked.spend_id.trim().into(),
        ..asked
    };
    Filter::new(&filter).map(|_| filter)
}

impl Filter {
    /// From a filter that has been resolved.
    pub fn new(filter: &EntryFilter) -> Result<Self> {
        let only = |holds: bool, text| if holds { text } else { "" };
        let terms = [
            (AGENT, filter.agent.as_str()),
            (PAYEE, &filter.payee),
            (SPONSOR, &filter.sponsor),
            (APPROVER, &filter.approver),
            (ACTOR, &filter.actor),
            (TOOL, &filter.tool),
            (DESTINATION, &filter.destination),
            (CURRENCY, &filter.currency),
            (SPEND, &filter.spend_id),
            (STATE, only(filter.state != 0, filter.state().as_str_name())),
            (REASON, only(filter.reason != 0, filter.reason().as_str_name())),
            (KIND, only(filter.only != 0, filter.only().as_str_name())),
            (FLAGGED, only(filter.flagged, "yes")),
        ];
        let bound =
            |field, text: &str| (!text.is_empty()).then(|| money::parse(field, text)).transpose();
        let amounts = match (
            bound("min_amount", &filter.min_amount)?,
            bound("max_amount", &filter.max_amount)?,
        ) {
            (None, None) => None,
            (Some(least), Some(most)) if most < least => {
                return Err(Refusal::invalid("max_amount", "it is below the least; swap them"));
            }
            (least, most) => Some(least.unwrap_or_default()..=most.unwrap_or(AMOUNT_MAX)),
        };
        Ok(Self {
            terms: terms
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(field, text)| (field, text.to_owned().into()))
                .collect(),
            amounts,
            spend: (!filter.spend_id.is_empty()).then(|| filter.spend_id.parse()).transpose()?,
        })
    }

    pub fn matches_all(&self) -> bool {
        self.terms.is_empty() && self.amounts.is_none()
    }

    /// An entry that matches is indexed under some term of each of these lists. The steps of a spend
    /// that the filter names are the exception: they have an index of their own.
    pub fn clauses(&self) -> Vec<Vec<Vec<u8>>> {
        let magnitudes = self.amounts.iter().map(|amounts| {
            (magnitude(*amounts.start())..=magnitude(*amounts.end())).map(magnitude_name).collect()
        });
        self.terms.iter().map(|term| vec![name(term)]).chain(magnitudes).collect()
    }

    pub fn matches(&self, entry: &Entry) -> Result<bool> {
        let mut traits = Traits::default();
        let amount = traits::read(entry, &mut traits)?.amount;
        traits.spend_ids.extend(
            entry::step(entry)
                .and_then(|step| step.spend.as_ref())
                .filter(|_| self.spend.is_some())
                .map(|spend| spend.id.clone()),
        );
        Ok(self.admits(&traits) && self.admits_amount(amount))
    }

    pub(super) fn admits(&self, traits: &Traits) -> bool {
        let has_terms = || {
            let terms = terms(traits);
            self.terms.iter().all(|term| terms.contains(term))
        };
        (self.amounts.is_none() || traits.state != 0) && (self.terms.is_empty() || has_terms())
    }

    pub(super) fn admits_amount(&self, amount: Millionths) -> bool {
        self.amounts.as_ref().is_none_or(|amounts| amounts.contains(&amount))
    }
}
