//! Checking that a whole ledger kept the rules, from its entries alone.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::HashMap;
use outlay_api::{
    Reason, Refusal, Result, SpendId, State,
    v1::{self, Details, Entry, Spend, Step, change::Subject},
    word,
};
use prost::Message;

use crate::{
    Config, Tally, Totals, entry, passkey,
    policy::{Allowance, Policy},
    spend,
};

#[derive(Default)]
pub struct Audit {
    config: Config,
    totals: Totals,
    spends: HashMap<SpendId, Seen>,
    /// The digest of each open card, by its id. It cannot be known once the details are erased.
    cards: HashMap<String, String>,
}

/// A spend's last step.
#[derive(Clone, Copy, Default)]
struct Seen {
    number: i32,
    state: State,
    action: u64,
}

impl Audit {
    /// The JSON names of the changes that [`Self::new`] needs.
    pub const SUBJECTS: [&str; 2] = ["\"policy\"", "\"plan\""];

    /// Counts from the start whatever any of these policies and plans will cap. One that cannot be
    /// read is left for [`Self::check`] to meet.
    pub fn new(changes: Vec<Entry>) -> Self {
        let mut audit = Self::default();
        for entry in changes {
            let mut allowance = Allowance::default();
            let terms = match entry::subject(&entry) {
                Some(Subject::Policy(terms)) => terms.clone(),
                _ => v1::Policy::default(),
            };
            let policy =
                allowance.apply(&entry).and_then(|()| Policy::compile(0, terms, allowance));
            drop(policy.and_then(|policy| audit.totals.follow(&Arc::new(policy))));
        }
        audit
    }

    /// Takes in each entry, from the first. The refusal says which rule it breaks.
    pub fn check(&mut self, entry: &Entry, details: &[u8]) -> Result<()> {
        let now = entry::time(entry);
        if now < self.totals.time() {
            return Err(breach("its time goes backwards".into()));
        }
        self.totals.advance(now)?;
        let Some(step) = entry::step(entry) else {
            return self.config.apply(entry, Details::default());
        };
        self.totals.follow(&self.config.policy)?;
        let spend = entry::spend(step)?;
        self.check_order(step, spend)?;
        if matches!(spend.state(), State::Pending | State::Authorized) {
            self.check_people(entry, step, spend)?;
        }
        if step.number == 1
            && spend.state() == State::Pending
            && details.is_empty() == entry.details_digest.is_empty()
        {
            let details = Details::decode(details).map_err(|error| breach(error.to_string()))?;
            self.cards.insert(spend.id.clone(), spend::card_digest(spend, &details));
        } else if step.previous_state() == State::Pending && spend.state() != State::Pending {
            self.cards.remove(&spend.id);
        }
        if spend.state() == State::Authorized {
            self.check_caps(spend, entry)?;
        }
        self.totals.add(step)
    }

    fn check_order(&mut self, step: &Step, spend: &Spend) -> Result<()> {
        use State::*;
        let Spend { id, agent, tool, amount, payee, destination, quantities, .. } = spend;
        let action =
            self.spends.hasher().hash_one((agent, tool, amount, payee, destination, quantities));
        let seen = Seen { number: step.number, state: spend.state(), action };
        let last =
            self.spends.insert(id.parse()?, seen).unwrap_or(Seen { action, ..Seen::default() });
        let may_follow = match (last.state, seen.state) {
            (Unspecified, Denied | Pending | Authorized | Settled)
            | (Pending, Pending | Authorized | Declined | Expired | Withdrawn | Cancelled)
            | (Authorized, Redeemed | Expired | Withdrawn | Cancelled)
            | (Redeemed, Settled | Failed) => true,
            (Authorized, Settled | Failed) => spend.self_paid,
            (Failed | Expired | Withdrawn | Cancelled, Settled) => spend.flagged,
            (Settled, Settled) => step.refund.is_some(),
            _ => false,
        };
        if seen.number != last.number + 1 {
            Err(breach(format!(
                "it is step {} of {id}, which had taken {}",
                seen.number, last.number
            )))
        } else if !may_follow || step.previous_state() != last.state {
            let [before, after] = [last.state, seen.state].map(|state| word(state.as_str_name()));
            Err(breach(format!("{id} was {before}, and cannot then be {after}")))
        } else if last.action != action {
            Err(breach(format!("{id} is not for what its last step was")))
        } else {
            Ok(())
        }
    }

    fn check_people(&self, entry: &Entry, step: &Step, spend: &Spend) -> Result<()> {
        // An approval is new in the entry that it has the time of.
        for approval in
            spend.approvals.iter().filter(|approval| approval.approve_time == entry.time)
        {
            let is_actor =
                entry.actor.as_ref().is_some_and(|actor| actor.member_id == approval.member_id);
            let has_role = self
                .config
                .member(&approval.member_id)
                .is_some_and(|record| record.member.role == approval.role);
            if (is_actor || step.number == 1) && !has_role {
                return Err(breach(format!(
                    "{} approved as {}, and had no such role",
                    approval.member_id,
                    word(approval.role().as_str_name())
                )));
            }
        }
        let voter = entry.actor.as_ref().map(|actor| &actor.member_id);
        if let Some(vote) = spend
            .approvals
            .iter()
            .find(|approval| Some(&approval.member_id) == voter && approval.signature.is_some())
            && let Some(digest) = self.cards.get(&spend.id)
        {
            let checked = passkey::check(
                &self.config,
                &vote.member_id,
                vote.signature.as_ref(),
                &passkey::approval(digest),
            );
            checked.map_err(|_| {
                breach(format!("no passkey of {} signed the card of {}", vote.member_id, spend.id))
            })?;
        }
        let skipped_its_card = step.number > 1 && spend.reviews.is_empty();
        if spend.state() == State::Authorized
            && (skipped_its_card || !spend::is_met(&self.config, spend, step.config_version))
        {
            return Err(breach(format!(
                "{} lacks the approval of people who had the right to give it",
                spend.id
            )));
        }
        Ok(())
    }

    fn check_caps(&self, spend: &Spend, entry: &Entry) -> Result<()> {
        let now = entry::time(entry);
        let charges = self.config.policy.charges(spend, now)?;
        let alone = charges.iter().find(|charge| !charge.fits(Tally::default()));
        let over = alone
            .map(|charge| charge.usage(Default::default(), now))
            .transpose()?
            .or(self.totals.judge(spend)?.over);
        match over {
            Some(cap) => Err(breach(format!("{} passes the cap of {}", spend.id, cap.rule))),
            None if charges.is_empty() => Err(breach(format!("no cap applies to {}", spend.id))),
            None if spend.authorize_time != entry.time => {
                Err(breach(format!("{} counts at another time than its hold", spend.id)))
            }
            None => Ok(()),
        }
    }
}

fn breach(message: String) -> Refusal {
    Refusal::new(Reason::LedgerDamaged, message)
}
