//! From the hold to the money: cancel, redeem, settle and fail.

use outlay_api::{
    Reason, Refusal, Result, State,
    time::Micros,
    v1::{
        Actor, CancelSpendRequest, FailSpendRequest, Quantity, RedeemSpendRequest,
        SettleSpendRequest, Spend,
    },
};
use sha2::{Digest, Sha256};

use super::{Next, Stored, decide::set_state};
use crate::{Caller, Config, Moment, Proposal, admin::agents, money, policy::Unit, text};

/// Too long for two executors to pick the same one by chance, if it is random.
const ATTEMPT_BYTES_MIN: usize = 16;

pub fn cancel(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &CancelSpendRequest,
    moment: Moment,
) -> Next {
    match (stored.spend.state(), caller) {
        (State::Authorized, _) if request.only_pending => {
            return Err(stored.wrong_state("cancelled here"));
        }
        (State::Authorized, Caller::Agent { .. }) if stored.spend.self_paid => {
            check_self_settle(config, stored)?
        }
        (State::Pending | State::Authorized, _) => {}
        _ => return Err(stored.wrong_state("cancelled")),
    }
    let mut spend = stored.spend.clone();
    set_state(
        &mut spend,
        State::Cancelled,
        Reason::CancelledByCaller,
        "It was cancelled. Do not pay it.",
    );
    stored.next(config, caller.actor(), spend, "", moment.now).map(Some)
}

pub fn redeem(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &RedeemSpendRequest,
    moment: Moment,
) -> Next {
    if text::key("attempt_id", &request.attempt_id)?.len() < ATTEMPT_BYTES_MIN {
        return Err(Refusal::invalid("attempt_id", "it is under 16 bytes; send a random UUID"));
    }
    match stored.spend.state() {
        State::Redeemed if is_the_attempt(caller, stored, &request.attempt_id) => {
            return stored.check_ticket().map(|()| None);
        }
        State::Authorized if stored.spend.self_paid => {
            let message = "Its agent pays this spend itself, so no executor may.";
            return Err(Refusal::new(Reason::WrongState, message));
        }
        State::Authorized => stored.check_ticket()?,
        _ => return Err(stored.wrong_state("redeemed")),
    }
    stored.check_preview(config, &request.preview, moment)?;
    let mut redeemed = stored.clone();
    redeemed.step.attempt_digest = attempt_digest(&request.attempt_id).into();
    let mut spend = stored.spend.clone();
    spend.executor = caller.actor().executor;
    let message = "An executor is paying it, or did not learn the outcome. It stays counted until that is reported.";
    set_state(&mut spend, State::Redeemed, Reason::PaymentStarted, message);
    redeemed.next(config, caller.actor(), spend, "", moment.now).map(Some)
}

pub fn settle(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &SettleSpendRequest,
    moment: Moment,
) -> Next {
    let spend = paid(stored, &request.amount, &request.quantities)?;
    if spend == stored.spend && is_the_attempt(caller, stored, &request.attempt_id) {
        return Ok(None);
    }
    let was_released = spend.authorize_time.is_some()
        && !is_held(&stored.spend)
        && stored.spend.state() != State::Settled;
    match caller {
        Caller::Executor { .. } if request.late && was_released && !spend.self_paid => {}
        Caller::Agent { .. } if request.late && was_released && spend.self_paid => {
            check_self_settle(config, stored)?
        }
        _ => check_payer(config, caller, stored, &request.attempt_id, "settled").map_err(
            |mut refusal| {
                if was_released && refusal.reason() == Reason::WrongState {
                    refusal.message += " If the money moved all the same, settle it as late.";
                }
                refusal
            },
        )?,
    }
    record_payment(config, caller, stored, spend, "", moment.now).map(Some)
}

/// The spend with what was really paid and delivered. What is left out is as it was asked for.
pub(super) fn paid(stored: &Stored, amount: &str, quantities: &[Quantity]) -> Result<Spend> {
    let mut spend = stored.spend.clone();
    let asked = spend.amount.clone().unwrap_or_default();
    let amount = money::parse("amount", if amount.is_empty() { &asked.value } else { amount })?;
    spend.settled_amount = Some(money::money(amount, asked.currency));
    spend.settled_quantities.clone_from(&spend.quantities);
    for delivered in money::read_quantities(quantities)? {
        let asked = spend.settled_quantities.iter_mut().find(|asked| asked.name == delivered.name);
        let unasked = || {
            Refusal::invalid("quantities", format!("the spend did not ask for {}", delivered.name))
        };
        asked.ok_or_else(unasked)?.value = delivered.value;
    }
    Ok(spend)
}

/// Money that really moved is recorded, whatever the caps say.
pub(super) fn record_payment(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    mut spend: Spend,
    note: &str,
    now: Micros,
) -> Result<Proposal> {
    let quantities = spend.quantities.iter().map(|quantity| Unit::Quantity(quantity.name.clone()));
    let (mut is_over, mut is_beyond_tolerance) = (false, false);
    for unit in quantities.chain([Unit::Amount]) {
        let (asked, paid) = (i128::from(unit.asked(&spend)?), i128::from(unit.settled(&spend)?));
        is_over |= paid > asked;
        is_beyond_tolerance |=
            100 * paid > asked * i128::from(100 + config.policy.terms.overage_tolerance_percent);
    }
    let (reason, message) = match (is_over, is_beyond_tolerance) {
        (true, true) => {
            (Reason::Overage, "It came to more than was authorized, so its agent was blocked.")
        }
        (true, false) => {
            (Reason::Overage, "It came to more than was authorized, within the policy's tolerance.")
        }
        _ if is_held(&stored.spend) => (Reason::Paid, "It was paid."),
        _ => (Reason::LateSettlement, "It was paid after its hold had been released."),
    };
    spend.flagged = reason != Reason::Paid;
    set_state(&mut spend, State::Settled, reason, message);
    let mut proposal = stored.next(config, caller.actor(), spend, note, now)?;
    if is_beyond_tolerance {
        proposal.drafts.extend(
            agents::set_blocked(config, Actor::default(), &stored.spend.agent, true)?.drafts,
        );
    }
    Ok(proposal)
}

pub(super) fn record_failure(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    note: &str,
    now: Micros,
) -> Result<Proposal> {
    let mut spend = stored.spend.clone();
    let message = "The payment failed and no money moved. To try again, ask with a new key.";
    set_state(&mut spend, State::Failed, Reason::PaymentFailed, message);
    stored.next(config, caller.actor(), spend, note, now)
}

pub fn fail(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &FailSpendRequest,
    moment: Moment,
) -> Next {
    if stored.spend.state() == State::Failed && is_the_attempt(caller, stored, &request.attempt_id)
    {
        return Ok(None);
    }
    check_payer(config, caller, stored, &request.attempt_id, "failed")?;
    record_failure(config, caller, stored, &request.note, moment.now).map(Some)
}

pub fn attempt_digest(attempt_id: &str) -> Vec<u8> {
    Sha256::digest(attempt_id).to_vec()
}

fn is_held(spend: &Spend) -> bool {
    matches!(spend.state(), State::Authorized | State::Redeemed)
}

/// Only whoever paid may say what became of the payment.
fn check_payer(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    attempt_id: &str,
    verb: &str,
) -> Result<()> {
    let spend = &stored.spend;
    let not_allowed = |message| Err(Refusal::new(Reason::NotAllowed, message));
    match (caller, spend.state()) {
        (Caller::Agent { .. }, _) if !spend.self_paid => {
            not_allowed("An agent may report only on its self-paid spends.")
        }
        (Caller::Agent { .. }, State::Authorized) => check_self_settle(config, stored),
        (Caller::Executor { name, .. }, State::Redeemed) => {
            let same_attempt = attempt_id.is_empty() || is_the_attempt(caller, stored, attempt_id);
            if *name == spend.executor && same_attempt {
                return Ok(());
            }
            not_allowed("Another executor or attempt redeemed this spend, and only it may report.")
        }
        (_, State::Authorized) if !spend.self_paid => Err(Refusal::new(
            Reason::WrongState,
            format!("Redeem {} before it is {verb}.", spend.id),
        )),
        _ => Err(stored.wrong_state(verb)),
    }
}

fn check_self_settle(config: &Config, stored: &Stored) -> Result<()> {
    if config.agent(&stored.spend.agent)?.agent.self_settle {
        return Ok(());
    }
    let message =
        "A self-paid spend counts in full. Ask an admin to cancel it, or to grant self-settle.";
    Err(Refusal::new(Reason::NotAllowed, message))
}

fn is_the_attempt(caller: &Caller, stored: &Stored, attempt_id: &str) -> bool {
    matches!(caller, Caller::Executor { name, .. } if *name == stored.spend.executor)
        && *stored.step.attempt_digest == *attempt_digest(attempt_id)
}
