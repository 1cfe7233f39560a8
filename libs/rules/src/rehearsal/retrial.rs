//! Would the policy in force authorize a fixed incident's spend again?
//!
//! The spend is decided as of its own time, with today's agents and payees, and with its caps as
//! full as they were then.

use std::sync::Arc;

use outlay_api::{
    Result, State,
    time::{self, Micros},
    v1::{Details, Entry, Spend, Step, incident::Status},
};

use crate::{Config, Moment, Proposal, Totals, config::IncidentRecord, entry, spend};

pub struct Retrial {
    step: Step,
    details: Details,
    symptom: String,
    totals: Totals,
    /// Whether the ledger has been read as far as the spend itself.
    has_reached_it: bool,
}

impl Retrial {
    /// One for each fixed incident that the policy would authorize if its caps were empty.
    pub fn of_fixed_incidents(config: &Config) -> Result<Vec<Self>> {
        let mut retrials = Vec::new();
        for IncidentRecord { incident, details, .. } in config.incidents.values().filter(|record| {
            record.incident.status() == Status::Fixed && !record.details.salt.is_empty()
        }) {
            let time =
                incident.spend.as_ref().and_then(|spend| spend.create_time).map_or(0, time::micros);
            let step = Step { spend: incident.spend.clone().map(Box::new), ..Step::default() };
            let totals = Totals::new(Arc::clone(&config.policy), time)?;
            let mut retrial = Self {
                step,
                details: details.clone(),
                symptom: details.symptom.clone(),
                totals,
                has_reached_it: false,
            };
            if let Some(proposal) = retrial.authorize(config, &[]) {
                let assumed = proposal.assumptions.iter().map(|assumption| assumption.meter);
                retrial.totals.keep_only(
                    &proposal
                        .holds
                        .iter()
                        .map(|hold| hold.meter)
                        .chain(assumed)
                        .collect::<Vec<_>>(),
                );
                retrials.push(retrial);
            }
        }
        Ok(retrials)
    }

    /// The time from which it needs the ledger's entries, if it needs more.
    pub fn needs_entries_since(&self) -> Option<Micros> {
        self.totals.earliest().filter(|_| !self.has_reached_it)
    }

    pub fn read(&mut self, entry: &Entry) -> Result<()> {
        let Some(step) = entry::step(entry).filter(|_| !self.has_reached_it) else { return Ok(()) };
        self.has_reached_it = entry::spend(step)?.id == entry::spend(&self.step)?.id;
        if self.has_reached_it { Ok(()) } else { self.totals.add(step) }
    }

    /// The warning, if there is one to give.
    pub fn warning(&self, config: &Config) -> Result<Option<String>> {
        let mut readings = Vec::new();
        while let Some(proposal) = self.authorize(config, &readings) {
            if let Some(more) = self.totals.contradict(&proposal.assumptions, false) {
                readings.extend(more);
                continue;
            }
            let spend = asked(&proposal).cloned().unwrap_or_default();
            let verb = if self.needs_entries_since().is_some() { "may" } else { "would" };
            let warning = format!(
                "It {verb} authorize {} again, a fixed incident: {}",
                spend.id,
                crate::text::quoted(&self.symptom)
            );
            return Ok(self.totals.judge(&spend)?.over.is_none().then_some(warning));
        }
        Ok(None)
    }

    fn authorize(
        &self,
        config: &Config,
        readings: &[outlay_api::internal::Counter],
    ) -> Option<Proposal> {
        let moment = Moment { now: self.totals.time(), readings, resolved: None };
        let proposal = spend::decide_again(config, &self.step, &self.details, moment).ok()?;
        asked(&proposal).is_some_and(|spend| spend.state() == State::Authorized).then_some(proposal)
    }
}

fn asked(proposal: &Proposal) -> Option<&Spend> {
    entry::step(&proposal.drafts.first()?.entry)?.spend.as_deref()
}
