//! What filters and totals ask of an entry, and the terms that it is indexed under.

use std::borrow::Cow;

use outlay_api::{
    Result, State,
    internal::Traits,
    v1::{Entry, Spend, Step, change::Subject, entry_filter::Kind},
};
use prost::Message;

use crate::{
    destination, entry,
    money::{self, Millionths},
    payee_name,
};

/// The first byte of a term. They are stored, so a letter is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Field(u8);

pub(super) const ACTOR: Field = Field(b'a');
pub(super) const AGENT: Field = Field(b'g');
pub(super) const APPROVER: Field = Field(b'v');
pub(super) const CURRENCY: Field = Field(b'c');
pub(super) const DESTINATION: Field = Field(b'd');
pub(super) const FLAGGED: Field = Field(b'f');
pub(super) const KIND: Field = Field(b'k');
pub(super) const MAGNITUDE: Field = Field(b'm');
pub(super) const PAYEE: Field = Field(b'p');
pub(super) const REASON: Field = Field(b'r');
pub(super) const SPEND: Field = Field(b'i');
pub(super) const SPONSOR: Field = Field(b'o');
pub(super) const STATE: Field = Field(b's');
pub(super) const TOOL: Field = Field(b't');

pub(super) type Term<'a> = (Field, Cow<'a, str>);

/// A step's amount, and what it adds to what was paid.
#[derive(Default)]
pub(super) struct Figures {
    pub amount: Millionths,
    pub paid: Millionths,
}

/// Whether this is the one step at which a spend comes to count as paid.
pub(crate) fn is_payment(step: &Step, spend: &Spend) -> bool {
    if spend.self_paid {
        spend.state() == State::Authorized
    } else {
        spend.state() == State::Settled && step.previous_state() != State::Settled
    }
}

/// What a spend in this state has paid, if it counts as paid.
pub(super) fn paid(spend: &Spend, state: State) -> Result<Option<Millionths>> {
    match state {
        State::Settled => money::amount(spend.settled_amount.as_ref()).map(Some),
        State::Authorized if spend.self_paid => money::amount(spend.amount.as_ref()).map(Some),
        _ => Ok(None),
    }
}

/// Fills in `traits`, whose strings keep their buffers from one entry to the next.
pub(super) fn read(entry: &Entry, traits: &mut Traits) -> Result<Figures> {
    traits.clear();
    traits.agent.push_str(entry::agent(entry).unwrap_or_default());
    traits.payee.push_str(entry::payee_name(entry).unwrap_or_default());
    traits.actor_id.extend(entry.actor.as_ref().map(|actor| actor.member_id.as_str()));
    let Some(step) = entry::step(entry) else {
        match entry::subject(entry) {
            Some(Subject::Incident(incident)) => {
                traits.spend_ids.extend(incident.spend.as_ref().map(|spend| spend.id.clone()))
            }
            Some(Subject::Erasure(erasure)) => {
                (traits.is_erasure, traits.spend_ids) = (true, erasure.spend_ids.clone())
            }
            _ => {}
        }
        return Ok(Figures::default());
    };
    let spend = entry::spend(step)?;
    traits.sponsor_id.push_str(&spend.sponsor_id);
    traits.approver_ids.extend(spend.approvals.iter().map(|approval| approval.member_id.clone()));
    if spend.state() == State::Declined && !traits.approver_ids.contains(&traits.actor_id) {
        traits.approver_ids.push(traits.actor_id.clone());
    }
    traits.tool.push_str(&spend.tool);
    traits.destination.push_str(&spend.destination);
    traits.currency.extend(spend.amount.as_ref().map(|sum| sum.currency.as_str()));
    (traits.state, traits.reason, traits.flagged) = (spend.state, spend.reason, spend.flagged);
    traits.is_request = step.number == 1 && !spend.unrequested;
    (traits.is_refund, traits.is_payment) = (step.refund.is_some(), is_payment(step, spend));
    let (before, after) = (paid(spend, step.previous_state())?, paid(spend, spend.state())?);
    traits.payments = i32::from(after.is_some()) - i32::from(before.is_some());
    let refunded = step.refund.as_ref().and_then(|refund| refund.amount.as_ref());
    let amount =
        money::amount(refunded.or(spend.settled_amount.as_ref()).or(spend.amount.as_ref()))?;
    Ok(Figures { amount, paid: after.unwrap_or_default() - before.unwrap_or_default() })
}

pub(super) fn terms(traits: &Traits) -> Vec<Term<'_>> {
    let is_step = traits.state != 0;
    let only = |holds: bool, text| Cow::Borrowed(if holds { text } else { "" });
    let mut terms = vec![
        (AGENT, traits.agent.as_str().into()),
        (PAYEE, payee_name::key(&traits.payee).into()),
        (ACTOR, traits.actor_id.as_str().into()),
        (SPONSOR, traits.sponsor_id.as_str().into()),
        (TOOL, traits.tool.to_ascii_lowercase().into()),
        (DESTINATION, destination::key(&traits.destination).into()),
        (CURRENCY, traits.currency.as_str().into()),
        (STATE, only(is_step, traits.state().as_str_name())),
        (REASON, only(is_step, traits.reason().as_str_name())),
        (FLAGGED, only(traits.flagged, "yes")),
        (KIND, if is_step { Kind::Steps } else { Kind::Changes }.as_str_name().into()),
        (KIND, only(traits.is_payment, Kind::Payments.as_str_name())),
        (KIND, only(traits.is_erasure, Kind::Erasures.as_str_name())),
    ];
    terms.extend(traits.approver_ids.iter().map(|id| (APPROVER, id.as_str().into())));
    terms.extend(traits.spend_ids.iter().map(|id| (SPEND, id.as_str().into())));
    terms.retain(|(_, text)| !text.is_empty());
    terms
}

/// A term as it is stored.
pub(super) fn name((Field(letter), text): &Term) -> Vec<u8> {
    [&[*letter], text.as_bytes()].concat()
}

/// How many bits an amount has. Amounts are indexed by that.
pub(super) fn magnitude(amount: Millionths) -> u32 {
    Millionths::BITS - amount.leading_zeros()
}

pub(super) fn magnitude_name(magnitude: u32) -> Vec<u8> {
    name(&(MAGNITUDE, magnitude.to_string().into()))
}
