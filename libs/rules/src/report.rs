//! The approval report: how often cards are approved and how fast, by rule and by person.

use std::collections::{BTreeMap, BTreeSet};

use outlay_api::{
    Result, State,
    time::{self, SECOND},
    v1::{ApprovalFigures, ApprovalReport, Entry},
};

use crate::{Config, entry};

#[derive(Default)]
pub struct Votes {
    rules: BTreeMap<String, Row>,
    /// By member id.
    people: BTreeMap<String, Row>,
}

#[derive(Default)]
struct Row {
    figures: ApprovalFigures,
    seconds: Vec<i32>,
}

impl Votes {
    /// Takes in a step that follows a pending one.
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        let voter = entry.actor.clone().unwrap_or_default().member_id;
        let time = entry::time(&entry);
        let spend = entry::into_step(entry)?.spend.unwrap_or_default();
        let waited = (time - spend.create_time.map_or(time, time::micros)) / SECOND;
        let approves = match spend.state() {
            State::Pending | State::Authorized => Some(true),
            State::Declined => Some(false),
            _ => None,
        };
        if approves.is_some() {
            self.people.entry(voter).or_default().add(approves, waited);
        }
        if spend.state() != State::Pending {
            for rule in BTreeSet::from_iter(spend.reviews.into_iter().map(|review| review.rule)) {
                self.rules.entry(rule).or_default().add(approves, waited);
            }
        }
        Ok(())
    }

    pub fn report(self, config: &Config) -> ApprovalReport {
        let mut people: Vec<_> =
            self.people.into_iter().map(|(id, row)| row.figures(config.email(&id))).collect();
        people.sort_by(|one, other| one.name.cmp(&other.name));
        ApprovalReport {
            rules: self.rules.into_iter().map(|(rule, row)| row.figures(rule)).collect(),
            people,
        }
    }
}

impl Row {
    fn add(&mut self, approves: Option<bool>, waited: i64) {
        match approves {
            Some(true) => self.figures.approved += 1,
            Some(false) => self.figures.declined += 1,
            None => return self.figures.undecided += 1,
        }
        self.seconds.push(waited.try_into().unwrap_or(i32::MAX));
    }

    fn figures(mut self, name: String) -> ApprovalFigures {
        self.seconds.sort_unstable();
        let ApprovalFigures { approved, declined, .. } = self.figures;
        let middle = |rank: usize| self.seconds.get(rank / 2).copied();
        let middles = middle(self.seconds.len().saturating_sub(1)).zip(middle(self.seconds.len()));
        ApprovalFigures {
            name,
            approved_percent: (100 * approved).checked_div(approved + declined),
            median_seconds: middles.map(|(lower, upper)| lower.midpoint(upper)),
            ..self.figures
        }
    }
}
