//! From the hold to the money: cancel, redeem, settle and fail.

use outlay_api::{
    Reason, Refusal, Result, State,
    v1::{Actor, CancelSpendRequest, FailSpendRequest, RedeemSpendRequest, SettleSpendRequest},
};
use sha2::{Digest, Sha256};

use super::{Next, Stored, decide::set_state};
use crate::{Caller, Config, Moment, admin::agents, money, text};

/// Too long for two executors to pick the same one by chance, if it is random.
const ATTEMPT_BYTES_MIN: usize = 16;

pub fn cancel(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    _: &CancelSpendRequest,
    moment: Moment,
) -> Next {
    match (stored.spend.state(), caller) {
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
    redeemed.step.attempt_digest = Sha256::digest(&request.attempt_id).to_vec().into();
    let mut spend = stored.spend.clone();
    spend.executor = caller.actor().executor;
    let message = "An executor is paying it. It stays counted until it is settled or failed.";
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
    let asked = stored.spend.amount.clone().unwrap_or_default();
    let authorized = money::amount(Some(&asked))?;
    let paid = if request.amount.is_empty() {
        authorized
    } else {
        money::parse("amount", &request.amount)?
    };
    let mut spend = stored.spend.clone();
    spend.settled_amount = Some(money::money(paid, asked.currency.clone()));
    if spend == stored.spend && is_the_attempt(caller, stored, &request.attempt_id) {
        return Ok(None);
    }
    check_payer(config, caller, stored, &request.attempt_id, "settled")?;

    // Money that really moved is recorded whatever the caps say.
    let mut block = Vec::new();
    if paid > authorized {
        let message =
            format!("It cost more than the {asked} authorized, so its agent was blocked.");
        set_state(&mut spend, State::Settled, Reason::Overage, message);
        block = agents::set_blocked(config, Actor::default(), &spend.agent, true)?.drafts;
    } else {
        set_state(&mut spend, State::Settled, Reason::Paid, "It was paid.");
    }
    let mut proposal = stored.next(config, caller.actor(), spend, "", moment.now)?;
    proposal.drafts.extend(block);
    Ok(Some(proposal))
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
    let mut spend = stored.spend.clone();
    let message = "The payment failed and no money moved. To try again, ask with a new key.";
    set_state(&mut spend, State::Failed, Reason::PaymentFailed, message);
    stored.next(config, caller.actor(), spend, &request.note, moment.now).map(Some)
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
        (Caller::Executor(name), State::Redeemed) => {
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
    matches!(caller, Caller::Executor(name) if *name == stored.spend.executor)
        && *stored.step.attempt_digest == *Sha256::digest(attempt_id)
}
