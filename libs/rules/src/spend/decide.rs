//! The decision. Any denial beats any review, and any review beats allow.

use outlay_api::{
    Reason, Refusal, Result, SpendId, State,
    time::{self, HOUR, Micros},
    v1::{Details, Spend, Step, Usage, Window},
};

use super::{Request, card, checks, grant, review::Reviews};
use crate::{
    Caller, Config, Draft, Hold, Moment, Proposal, Room,
    allowlist::find_destination,
    entry,
    policy::Charge,
    text::{self, quoted},
    window,
};

/// How long an executor has to redeem a spend before its hold is released.
pub const HOLD_LIFETIME: Micros = HOUR;

/// Why the policy says no.
pub(crate) struct Denial {
    reason: Reason,
    message: String,
    cap: Option<Usage>,
}

/// What a spend that is not denied still needs.
pub(super) struct Allowed<'a> {
    pub charges: Vec<Charge<'a>>,
    pub reviews: Reviews,
}

/// Decides all but the running caps, which the proposal's holds put to the counters and the ledger.
pub fn decide(
    config: &Config,
    caller: &Caller,
    id: SpendId,
    request: &Request,
    moment: Moment,
) -> Result<Proposal> {
    let (actor, now) = (caller.actor(), moment.now);
    let asked = resolve(config, &actor.agent, id, request)?;
    if asked.payee.is_empty()
        && !(asked.destination.is_empty() && checks::needs_no_payee(config, &asked))
    {
        return Err(Refusal::invalid("payee", "it is missing; give one"));
    }
    let mut proposal = Proposal::new(Vec::new(), config.version, now);
    let checked = check(config, &asked, &request.details, moment, &mut proposal)?;
    let checked = match checked {
        Ok(Allowed { charges, reviews }) => Ok((holds(&mut proposal, charges, now)?, reviews)),
        Err(denial) => Err(denial),
    };
    let mut spend = asked;
    match checked {
        Err(denial) => deny(&mut spend, denial),
        Ok(_) if spend.destination.is_empty() && !spend.payee.is_empty() => {
            return Err(missing_destination(config, &spend));
        }
        Ok((holds, reviews)) => {
            spend.reviews.clone_from(&reviews.list);
            if spend.reviews.is_empty() {
                authorize(config, &mut spend, Reason::WithinPolicy, now);
            } else if grant::answer_reviews(config, &mut spend, moment, &mut proposal)? {
                authorize(config, &mut spend, Reason::Granted, now);
            } else {
                reviews.open_card(config, &mut spend, request.in_app || actor.operator, now);
            }
            let takes = spend.state() == State::Authorized && !request.dry_run;
            (proposal.room, proposal.holds) = (if takes { Room::Take } else { Room::Check }, holds);
        }
    }

    proposal.dry_run = request.dry_run;
    proposal.only_during(Micros::MIN..entry::due(&spend).unwrap_or(Micros::MAX));
    let action = (spend.state() == State::Pending).then(|| card::action(&spend, &request.details));
    let step = Step { spend: Some(spend.into()), ..request.first_step(config) };
    let ticket_terms = card::ticket_terms(&step, entry::spend(&step)?, &request.details);
    proposal.drafts.push(Draft {
        ticket_terms,
        action,
        ..Draft::step(actor, step, request.details.clone())
    });
    Ok(proposal)
}

/// Decides once more the request that a step answered.
pub(crate) fn decide_again(
    config: &Config,
    step: &Step,
    details: &Details,
    moment: Moment,
) -> Result<Proposal> {
    let spend = entry::spend(step)?;
    let caller = Caller::Agent { name: spend.agent.clone(), minted: false };
    decide(config, &caller, spend.id.parse()?, &Request::behind(step, details)?, moment)
}

/// The checks that a request and a click share, in the documented order. What they assume about
/// totals and the time is added to `proposal`, for the ledger to confirm.
pub(super) fn check<'a>(
    config: &'a Config,
    spend: &'a Spend,
    details: &Details,
    moment: Moment,
    proposal: &mut Proposal,
) -> Result<Result<Allowed<'a>, Denial>> {
    let payee = config.payee(&spend.payee);
    if let Some(denial) =
        checks::authority(config, spend)?.or_else(|| checks::payee(config, spend, payee))
    {
        return Ok(Err(denial));
    }
    let conditional_reviews = match checks::conditions(config, spend, details)? {
        Ok(reviews) => reviews,
        Err(denial) => return Ok(Err(denial)),
    };
    let mut charges = config.policy.charges(spend, moment.now)?;
    charges
        .iter()
        .for_each(|charge| proposal.only_during(charge.meter.steady(&charge.subject, moment.now)));
    if let Some(denial) = checks::caps(config, spend, &charges, moment.now)? {
        return Ok(Err(denial));
    }
    let mut reviews = Reviews::of(config, spend, payee, moment, proposal)?;
    conditional_reviews.into_iter().for_each(|review| reviews.add(review, 0));
    if let Some(message) = reviews.impossible(config, spend) {
        return Ok(Err(Denial::new(Reason::NoApprover, message)));
    }
    charges.retain(|charge| charge.meter.is_running());
    Ok(Ok(Allowed { charges, reviews }))
}

pub(super) fn authorize(config: &Config, spend: &mut Spend, reason: Reason, now: Micros) {
    spend.self_paid = !config.has_executor_for(&spend.tool);
    // The agent may pay a self-paid spend at any time, so its hold can never lapse.
    spend.expire_time = (!spend.self_paid).then(|| time::timestamp(now + HOLD_LIFETIME));
    (spend.policy_version, spend.allowance_version) =
        (config.policy.version, config.policy.allowance.version);
    let message = if spend.self_paid {
        "Pay it yourself, once. It counts in full."
    } else {
        "An executor may now redeem and pay it."
    };
    set_state(spend, State::Authorized, reason, message);
}

pub(crate) fn deny(spend: &mut Spend, denial: Denial) {
    set_state(spend, State::Denied, denial.reason, denial.message);
    (spend.cap, spend.expire_time, spend.self_paid) = (denial.cap.map(Box::new), None, false);
    (spend.reviews, spend.approvals, spend.grant_id) = Default::default();
}

pub(super) fn set_state(
    spend: &mut Spend,
    state: State,
    reason: Reason,
    message: impl Into<String>,
) {
    (spend.state, spend.reason, spend.message) = (state.into(), reason.into(), message.into());
}

/// The charges as the counters take them. The proposal stands for as long as their windows last.
pub(super) fn holds(
    proposal: &mut Proposal,
    charges: Vec<Charge>,
    now: Micros,
) -> Result<Vec<Hold>> {
    let mut holds = Vec::with_capacity(charges.len());
    for Charge { meter, subject, amount, limit } in charges {
        let window = meter.period.window(now)?;
        holds.push(Hold {
            meter: meter.id,
            subject: subject.into(),
            window_start: window.start,
            amount,
            limit,
        });
        proposal.only_during(window);
    }
    Ok(holds)
}

/// The spend as it will be stored: with its agent's scopes, and names spelt as the workspace does.
pub(super) fn resolve(
    config: &Config,
    agent: &str,
    id: SpendId,
    request: &Request,
) -> Result<Spend> {
    config.policy.check_currency(&request.amount.currency)?;
    let agent = &config.agent(agent)?.agent;
    let payee = config.payee(&request.payee);
    let listed = payee.and_then(|payee| match payee.destinations.as_slice() {
        [only] if request.destination.is_empty() => Some(only),
        _ => find_destination(payee, &request.destination),
    });
    let destination = listed.map_or(&request.destination, |listed| &listed.address);
    Ok(Spend {
        id: id.to_string(),
        agent: agent.name.clone(),
        sponsor_id: agent.sponsor_id.clone(),
        team: agent.team.clone(),
        tool: text::find_tool(&agent.tools, &request.tool).unwrap_or(&request.tool).clone(),
        amount: Some(request.amount.clone()),
        payee: payee.map_or(&request.payee, |payee| &payee.name).clone(),
        destination: destination.clone(),
        reference: request.reference.clone(),
        quantities: request.quantities.clone(),
        allowance_version: config.policy.allowance.version,
        policy_version: config.policy.version,
        ..Spend::default()
    })
}

fn missing_destination(config: &Config, spend: &Spend) -> Refusal {
    let cause = if config.payee(&spend.payee).is_some() { "has several" } else { "is not listed" };
    let problem = format!("{} {cause}, so say where the money goes", quoted(&spend.payee));
    Refusal::invalid("destination", problem)
}

impl Denial {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), cap: None }
    }

    pub fn over_cap(cap: Usage) -> Self {
        let Usage { rule, left, unit, .. } = &cap;
        if cap.prepaid {
            let message = format!(
                "The prepaid balance has {left} {unit} left. Ask for less, or have it topped up."
            );
            return Self { reason: Reason::InsufficientBalance, message, cap: Some(cap) };
        }
        let reset = cap.reset_time.map(|reset| window::spoken(time::micros(reset)));
        let room = match (cap.per(), reset) {
            (Window::Spend, _) => String::new(),
            (Window::Rolling, Some(reset)) => {
                format!(": {left} {unit} left, and more from {reset}")
            }
            (_, Some(reset)) => format!(": {left} {unit} left until it resets at {reset}"),
            (_, None) => format!(": {left} {unit} left"),
        };
        let message =
            format!("Over the cap of {rule}{room}. Ask for less, or ask an admin to raise it.");
        Self { reason: Reason::OverCap, message, cap: Some(cap) }
    }

    pub fn recently_declined(until: Micros) -> Self {
        let message = format!(
            "A person declined this same action. Do not ask for it again before {}.",
            window::spoken(until)
        );
        Self::new(Reason::RecentlyDeclined, message)
    }
}

/// At a click, what would deny a request refuses the click, and the card stays.
impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self { cap: denial.cap.map(Box::new), ..Self::new(denial.reason, denial.message) }
    }
}
