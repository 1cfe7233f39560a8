//! The click. It checks everything again, and the last approval takes the hold.

use outlay_api::{
    Reason, Refusal, Result, State,
    internal::VoteRequest,
    v1::{Actor, Approval, Spend},
};

use super::{
    Next, Stored,
    decide::{self, set_state},
    quorum,
};
use crate::{Caller, Config, Moment, Proposal, Room, admin::payees::confirm_destination, passkey};

pub fn vote(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    vote: &VoteRequest,
    moment: Moment,
) -> Next {
    if stored.spend.state() != State::Pending {
        return Err(stored.wrong_state(if vote.approve { "approved" } else { "declined" }));
    }
    let (actor, asked, now) = (caller.actor(), stored.step.config_version, moment.now);
    let mut assumed = Proposal::new(Vec::new(), config.version, now);
    let checked = decide::check(config, &stored.spend, &stored.details, moment, &mut assumed)?;
    let mut spend = stored.spend.clone();
    // The rules in force say who decides. If they no longer ask for anyone, the card's own do.
    if let Ok(allowed) = &checked
        && !allowed.reviews.list.is_empty()
    {
        spend.reviews.clone_from(&allowed.reviews.list);
    }
    check_voter(config, &actor, &spend, asked)?;

    if !vote.approve {
        let message = "A person declined it. Do not ask for it again.";
        set_state(&mut spend, State::Declined, Reason::DeclinedByApprover, message);
        return stored.next(config, actor, spend, &vote.note, now).map(Some);
    }

    stored.check_ticket()?;
    check_digest(stored, &vote.card_digest)?;
    if vote.signature.is_some() || quorum::needs_passkey(config, &actor.member_id, &spend, asked) {
        passkey::check(
            config,
            &actor.member_id,
            vote.signature.as_ref(),
            &passkey::approval(&vote.card_digest),
        )?;
    }
    let allowed = checked?;
    stored.check_preview(config, &vote.preview, moment)?;
    let voted_before = spend.approvals.iter().any(|approval| {
        approval.member_id == actor.member_id
            && approval.signature.is_some() >= vote.signature.is_some()
    });
    spend.approvals.retain(|approval| approval.member_id != actor.member_id);
    spend.approvals.push(Approval {
        member_id: actor.member_id.clone(),
        role: actor.role,
        signature: vote.signature.clone(),
        ..Approval::default()
    });
    if !quorum::is_met(config, &spend, asked) {
        if voted_before {
            return Err(Refusal::new(
                Reason::WrongState,
                "You have approved it already. It waits for others.",
            ));
        }
        quorum::keep_pending(config, &mut spend, asked);
        return Ok(Some(Proposal {
            assumptions: assumed.assumptions,
            ..stored.next(config, actor, spend, &vote.note, now)?
        }));
    }

    // The record names only those whose approval counted.
    let mut approvals = std::mem::take(&mut spend.approvals);
    approvals.retain(|approval| quorum::has_a_say(config, &approval.member_id, &spend, asked));
    spend.approvals = approvals;
    decide::authorize(config, &mut spend, Reason::Approved, now);
    let confirmation = confirm_destination(config, actor.clone(), &spend);
    let mut proposal = Proposal {
        assumptions: assumed.assumptions,
        ..stored.next(config, actor, spend, &vote.note, now)?
    };
    proposal.drafts.extend(confirmation);
    (proposal.holds, proposal.room) =
        (decide::holds(&mut proposal, allowed.charges, now)?, Room::Take);
    proposal.only_during(assumed.valid);
    Ok(Some(proposal))
}

fn check_voter(config: &Config, voter: &Actor, spend: &Spend, asked: i64) -> Result<()> {
    if quorum::has_a_say(config, &voter.member_id, spend, asked) {
        return Ok(());
    }
    let member = config.member(&voter.member_id);
    let message = match member {
        Some(record) if record.admission > asked => {
            "You were invited after this card was made, so you cannot decide it.".into()
        }
        Some(record) if !quorum::is_within_limit(&record.member, spend.amount.as_ref()) => {
            "It is beyond your approval limit.".into()
        }
        Some(record) if !quorum::may_use_tool(&record.member, spend) => {
            format!("You may not decide spends through {}.", spend.tool)
        }
        _ => format!("This card is for {} to decide.", quorum::everyone(spend)),
    };
    Err(Refusal::new(Reason::NotAllowed, message))
}

fn check_digest(stored: &Stored, shown: &str) -> Result<()> {
    if shown.is_empty() {
        return Err(Refusal::invalid(
            "card_digest",
            "it is missing; send that of the card that was shown",
        ));
    } else if shown != stored.card_digest() {
        return Err(Refusal::new(
            Reason::CardChanged,
            "This is not the card that was shown. Look at it again.",
        ));
    }
    Ok(())
}
