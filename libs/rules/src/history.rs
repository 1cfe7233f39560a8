//! What the ledger remembers beside totals: payments to each payee, open cards and recent declines.
//! With them it fills in a new card, or keeps it from being raised.

use outlay_api::{
    Reason, Refusal, Result, State,
    internal::{Findings, PayeeHistory, Snapshot},
    time::{DAY, Micros, SECOND},
    v1::{Entry, Spend, Step},
};

use crate::{
    Judgement, Totals, entry, money, payee_name, query, spend::Denial, text::quoted, window,
};

/// The longest that a policy may keep a declined action from being asked again.
pub(crate) const DECLINE_MEMORY: Micros = 7 * DAY;

/// The history's part of a snapshot, which is also its form in memory.
#[derive(Debug, Default)]
pub struct History(Snapshot);

impl History {
    pub fn take_from(snapshot: &mut Snapshot) -> Self {
        let mut history = Snapshot::default();
        std::mem::swap(&mut history.payees, &mut snapshot.payees);
        std::mem::swap(&mut history.cards, &mut snapshot.cards);
        std::mem::swap(&mut history.declines, &mut snapshot.declines);
        std::mem::swap(&mut history.pending, &mut snapshot.pending);
        std::mem::swap(&mut history.redeemed, &mut snapshot.redeemed);
        Self(history)
    }

    pub fn save_into(&mut self, snapshot: Snapshot) -> Snapshot {
        self.0.declines.retain(|_, time| *time + DECLINE_MEMORY > snapshot.time);
        self.0.cards.retain(|_, cards| !cards.due.is_empty());
        let Snapshot { payees, cards, declines, pending, redeemed, .. } = self.0.clone();
        Snapshot { payees, cards, declines, pending, redeemed, ..snapshot }
    }

    pub fn size(&self) -> usize {
        self.0.payees.len()
            + self.0.cards.len()
            + self.0.declines.len()
            + self.0.pending.len()
            + self.0.redeemed.len()
    }

    /// Whether it knows every spend that is in this state.
    pub fn lists(state: State) -> bool {
        matches!(state, State::Pending | State::Redeemed)
    }

    /// The sequences of the last steps of those spends.
    pub fn waiting_in(&self, state: State) -> Vec<i64> {
        match state {
            State::Pending => self.0.pending.values().copied().collect(),
            State::Redeemed => self.0.redeemed.values().copied().collect(),
            _ => Vec::new(),
        }
    }

    /// Takes in a committed step.
    pub fn add(&mut self, step: &Step, sequence: i64, time: Micros) -> Result<()> {
        let spend = entry::spend(step)?;
        let (before, after) = (step.previous_state(), spend.state());
        for (state, waiting) in
            [(State::Pending, &mut self.0.pending), (State::Redeemed, &mut self.0.redeemed)]
        {
            if after == state {
                waiting.insert(spend.id.clone(), sequence);
            } else if before == state {
                waiting.remove(&spend.id);
            }
        }
        if let Some(due) = entry::due(spend).filter(|_| after == State::Pending) {
            self.0.cards.entry(spend.agent.clone()).or_default().due.insert(spend.id.clone(), due);
        } else if let Some(cards) =
            self.0.cards.get_mut(&spend.agent).filter(|_| before == State::Pending)
        {
            cards.due.remove(&spend.id);
        }
        if after == State::Declined {
            self.0.declines.insert(hex::encode(&step.action_digest), time);
        }
        // Only money that moved counts, so an agent cannot build a history out of cancelled holds.
        if query::is_payment(step, spend) && !spend.payee.is_empty() {
            add_payment(
                self.0.payees.entry(payee_name::key(&spend.payee)).or_default(),
                spend,
                time,
            )?;
        }
        Ok(())
    }

    /// What the ledger writes into a step, or its refusal of it. `staged` are the
    /// entries ahead of it that are not yet committed.
    pub fn examine(
        &self,
        totals: &Totals,
        staged: &[Entry],
        step: &Step,
        judgement: Judgement,
    ) -> Result<Result<Findings>> {
        let (spend, terms, now) = (entry::spend(step)?, &totals.policy().terms, totals.time());
        match judgement.over {
            // A request over a cap is recorded as denied. A click over one leaves the card as it was.
            Some(cap) if step.number > 1 => return Ok(Err(Denial::over_cap(cap).into())),
            None if step.number == 1 && spend.state() == State::Pending => {}
            None if spend.state() == State::Authorized => {
                return Ok(Ok(Findings { alerts: judgement.alerts, ..Findings::default() }));
            }
            cap => return Ok(Ok(Findings { cap: cap.map(Box::new), ..Findings::default() })),
        }

        let staged = || {
            staged
                .iter()
                .filter_map(entry::step)
                .filter_map(|step| Some((step, step.spend.as_ref()?)))
        };
        let just_declined = staged().any(|(other, spend)| {
            spend.state() == State::Declined && other.action_digest == step.action_digest
        });
        let declined = just_declined
            .then_some(&now)
            .or(self.0.declines.get(&hex::encode(&step.action_digest)));
        let declined_until =
            declined.map_or(0, |time| time + terms.ask_again_after_seconds * SECOND);
        if now < declined_until {
            return Ok(Ok(Findings { declined_until, ..Findings::default() }));
        }

        let committed =
            self.0.cards.get(&spend.agent).into_iter().flat_map(|cards| cards.due.values());
        let new = staged().filter(|(step, other)| {
            step.number == 1 && other.state() == State::Pending && other.agent == spend.agent
        });
        let open = committed.filter(|&&due| now < due).count() + new.count();
        if i32::try_from(open).unwrap_or(i32::MAX) >= terms.open_cards_per_agent {
            let message = format!(
                "Agent {} has {open} cards waiting. Cancel one or wait for a decision, then ask again.",
                spend.agent
            );
            return Ok(Err(Refusal::new(Reason::TooManyCards, message)));
        }
        let history = differences(self.0.payees.get(&payee_name::key(&spend.payee)), spend)?;
        Ok(Ok(Findings { room: totals.room(spend)?, history, ..Findings::default() }))
    }
}

fn add_payment(history: &mut PayeeHistory, spend: &Spend, time: Micros) -> Result<()> {
    history.payments += 1;
    history.last_time = time;
    history.last_destination.clone_from(&spend.destination);
    history.last_tool.clone_from(&spend.tool);
    let Some(paid) = spend.settled_amount.as_ref().or(spend.amount.as_ref()) else { return Ok(()) };
    match history.largest.iter_mut().find(|largest| largest.currency == paid.currency) {
        Some(largest) if money::amount(Some(paid))? > money::amount(Some(largest))? => {
            largest.clone_from(paid)
        }
        Some(_) => {}
        None => history.largest.push(paid.clone()),
    }
    Ok(())
}

fn differences(history: Option<&PayeeHistory>, spend: &Spend) -> Result<Vec<String>> {
    if spend.payee.is_empty() {
        return Ok(Vec::new());
    }
    let Some(history) = history else { return Ok(vec!["This payee has never been paid.".into()]) };
    let times =
        if history.payments == 1 { "once".into() } else { format!("{} times", history.payments) };
    let mut notes = vec![format!(
        "This payee has been paid {times}, last at {}.",
        window::spoken(history.last_time)
    )];
    if history.last_destination != spend.destination {
        notes.push(format!(
            "The last payment went to another destination: {}.",
            quoted(&history.last_destination)
        ));
    }
    let sum = spend.amount.clone().unwrap_or_default();
    match history.largest.iter().find(|largest| largest.currency == sum.currency) {
        None => notes.push(format!("None was in {}.", sum.currency)),
        Some(largest) if money::amount(Some(&sum))? > money::amount(Some(largest))? => {
            notes.push(format!("This is more than the largest so far, {largest}."));
        }
        Some(_) => {}
    }
    if history.last_tool != spend.tool {
        notes.push(format!("The last payment was through another tool: {}.", history.last_tool));
    }
    Ok(notes)
}
