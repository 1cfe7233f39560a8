//! The decision. Any denial beats any review, and any review beats allow.

use outlay_api::{
    Reason, Refusal, Result, SpendId, State,
    time::{self, HOUR, Micros},
    v1::{Spend, Step, Usage, Window},
};

use super::{Request, card, grant, review::Reviews};
use crate::{
    Caller, Config, Draft, Hold, Moment, Proposal, Room, Tally, entry,
    policy::{Charge, Unit},
    text::{self, quoted},
    window,
};

/// How long an executor has to redeem a spend before its hold is released.
const HOLD_LIFETIME: Micros = HOUR;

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
    let mut proposal = Proposal::new(Vec::new(), config.version, now);
    let mut spend = asked.clone();
    match check(config, &asked, moment, &mut proposal)? {
        Err(denial) => deny(&mut spend, denial),
        Ok(_) if spend.destination.is_empty() => return Err(missing_destination(config, &spend)),
        Ok(Allowed { charges, reviews }) => {
            spend.reviews.clone_from(&reviews.list);
            if spend.reviews.is_empty() {
                authorize(config, &mut spend, Reason::WithinPolicy, now);
            } else if grant::answer_reviews(config, &mut spend, moment, &mut proposal)? {
                authorize(config, &mut spend, Reason::Granted, now);
            } else {
                reviews.open_card(config, &mut spend, request.in_app || actor.operator, now);
            }
            let takes = spend.state() == State::Authorized && !request.dry_run;
            need_room(&mut proposal, if takes { Room::Take } else { Room::Check }, charges, now)?;
        }
    }

    proposal.dry_run = request.dry_run;
    proposal.only_during(Micros::MIN..entry::due(&spend).unwrap_or(Micros::MAX));
    let action = (spend.state() == State::Pending).then(|| card::action(&spend, &request.details));
    let step = Step {
        spend: Some(spend),
        number: 1,
        config_version: config.version,
        default_destination: request.destination.is_empty(),
        default_preview: request.default_preview,
        ..Step::default()
    };
    let ticket_terms = card::ticket_terms(&step, entry::spend(&step)?, &request.details);
    proposal.drafts.push(Draft {
        ticket_terms,
        action,
        ..Draft::step(actor, step, request.details.clone())
    });
    Ok(proposal)
}

/// The checks that a request and a click share, in the documented order. What they assume about
/// running totals is added to `proposal`, for the ledger to confirm.
pub(super) fn check<'a>(
    config: &'a Config,
    spend: &'a Spend,
    moment: Moment,
    proposal: &mut Proposal,
) -> Result<Result<Allowed<'a>, Denial>> {
    let denied = |reason, message| Ok(Err(Denial { reason, message, cap: None }));
    let (agent, policy) = (&spend.agent, &config.policy);
    if policy.version == 0 {
        return denied(
            Reason::NoPolicy,
            "The workspace has no policy. Ask an admin to apply one.".into(),
        );
    }
    if config.sponsor(&spend.sponsor_id).is_none() {
        let message = format!("Agent {agent} has no active sponsor. Ask an admin to give it one.");
        return denied(Reason::SponsorInactive, message);
    }
    if text::find_tool(&config.agent(agent)?.agent.tools, &spend.tool).is_none() {
        let message =
            format!("Agent {agent} may not use {}. Ask an admin to grant it.", spend.tool);
        return denied(Reason::ToolNotGranted, message);
    }
    let payee = config.payee(&spend.payee);
    if payee.is_none() && !policy.terms.review_unknown_payees {
        let message =
            format!("{} is not a listed payee. Ask an admin to add it.", quoted(&spend.payee));
        return denied(Reason::UnknownPayee, message);
    }
    let mut charges = policy.charges(spend, moment.now)?;
    if !charges.iter().any(|charge| matches!(charge.meter.unit, Unit::Currency(_))) {
        let currency = spend.amount.as_ref().map_or("", |sum| &sum.currency);
        let message = format!("No cap in {currency} covers this spend. Ask an admin to add one.");
        return denied(Reason::NoCap, message);
    }
    let too_large = charges
        .iter()
        .filter(|charge| !charge.meter.is_running() && !charge.fits(Tally::default()));
    if let Some(charge) = too_large.min_by_key(|charge| charge.limit) {
        return Ok(Err(Denial::over_cap(charge.usage(Tally::default(), moment.now)?)));
    }
    let reviews = Reviews::of(config, spend, payee, moment, proposal)?;
    if let Some(message) = reviews.impossible(config, spend) {
        return denied(Reason::NoApprover, message);
    }
    charges.retain(|charge| charge.meter.is_running());
    Ok(Ok(Allowed { charges, reviews }))
}

pub(super) fn authorize(config: &Config, spend: &mut Spend, reason: Reason, now: Micros) {
    spend.self_paid = !config.has_executor_for(&spend.tool);
    // The agent may pay a self-paid spend at any time, so its hold can never lapse.
    spend.expire_time = (!spend.self_paid).then(|| time::timestamp(now + HOLD_LIFETIME));
    spend.policy_version = config.policy.version;
    let message = if spend.self_paid {
        "Pay it yourself, once. It counts in full."
    } else {
        "An executor may now redeem and pay it."
    };
    set_state(spend, State::Authorized, reason, message);
}

pub(crate) fn deny(spend: &mut Spend, denial: Denial) {
    set_state(spend, State::Denied, denial.reason, denial.message);
    (spend.cap, spend.expire_time, spend.self_paid) = (denial.cap, None, false);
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

/// Puts the charges to the counters, for as long as their windows last.
pub(super) fn need_room(
    proposal: &mut Proposal,
    room: Room,
    charges: Vec<Charge>,
    now: Micros,
) -> Result<()> {
    proposal.room = room;
    for Charge { meter, subject, amount, limit } in charges {
        let window = meter.window(now)?;
        let subject = subject.into_owned();
        proposal.holds.push(Hold {
            meter: meter.id,
            subject,
            window_start: window.start,
            amount,
            limit,
        });
        proposal.only_during(window);
    }
    Ok(())
}

/// The spend as it will be stored: with its agent's scopes, and names spelt as the workspace does.
fn resolve(config: &Config, agent: &str, id: SpendId, request: &Request) -> Result<Spend> {
    let agent = &config.agent(agent)?.agent;
    let payee = config.payee(&request.payee);
    let destination = match payee.map(|payee| payee.destinations.as_slice()) {
        Some([only]) if request.destination.is_empty() => &only.address,
        _ => &request.destination,
    };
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
    pub fn over_cap(cap: Usage) -> Self {
        let Usage { rule, left, unit, .. } = &cap;
        let reset = cap.reset_time.map(|reset| window::spoken(time::micros(reset)));
        let room = match (cap.per(), reset) {
            (Window::Spend, _) => String::new(),
            (_, Some(reset)) => format!(": {left} {unit} left until it resets at {reset}"),
            (_, None) => format!(": {left} {unit} left"),
        };
        let message =
            format!("Over the cap of {rule}{room}. Ask for less, or ask an admin to raise it.");
        Self { reason: Reason::OverCap, message, cap: Some(cap) }
    }

    pub fn recently_declined(until: Micros) -> Self {
        let message = format!(
            "A person declined this same action. Change it, or do not ask again before {}.",
            window::spoken(until)
        );
        Self { reason: Reason::RecentlyDeclined, message, cap: None }
    }
}

/// At a click, what would deny a request refuses the click, and the card stays.
impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        Self::new(denial.reason, denial.message)
    }
}
