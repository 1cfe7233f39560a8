//! The click. It checks everything again, and the last approval takes the hold.

use outlay_api::{
    Reason, Refusal, State,
    internal::VoteRequest,
    time::Micros,
    v1::{Actor, Approval, Spend},
};

use super::{
    Next, Stored,
    decide::{self, set_state},
    review,
};
use crate::{Caller, Config, Room, admin::payees::confirm_destination};

pub fn vote(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    vote: &VoteRequest,
    now: Micros,
) -> Next {
    if stored.spend.state() != State::Pending {
        return Err(stored.wrong_state(if vote.approve { "approved" } else { "declined" }));
    }
    let (actor, asked) = (caller.actor(), stored.step.config_version);
    let checked = decide::check(config, &stored.spend, now)?;
    let mut spend = stored.spend.clone();
    // The rules in force say who decides. If they no longer ask for anyone, the card's own do.
    if let Ok(allowed) = &checked
        && !allowed.reviews.is_empty()
    {
        spend.reviews.clone_from(&allowed.reviews.list);
    }
    check_voter(config, &actor, &spend, asked)?;

    if !vote.approve {
        let message = "A person declined it. Do not ask for it again.";
        set_state(&mut spend, State::Declined, Reason::DeclinedByApprover, message);
        return stored.next(config, actor, spend, &vote.note, now).map(Some);
    }

    let allowed = checked?;
    stored.check_preview(&vote.preview)?;
    let voted_before = spend.approvals.iter().any(|approval| approval.member_id == actor.member_id);
    spend.approvals.retain(|approval| approval.member_id != actor.member_id);
    spend.approvals.push(Approval {
        member_id: actor.member_id.clone(),
        role: actor.role,
        ..Approval::default()
    });
    if !review::are_satisfied(config, &spend, asked) {
        if voted_before {
            let message = "You have approved it already. It waits for others.";
            return Err(Refusal::new(Reason::WrongState, message));
        }
        review::keep_pending(&mut spend);
        return stored.next(config, actor, spend, &vote.note, now).map(Some);
    }

    // The record names only those whose approval counted.
    let mut approvals = std::mem::take(&mut spend.approvals);
    approvals.retain(|approval| counts_at_all(config, &approval.member_id, &spend, asked));
    spend.approvals = approvals;
    decide::authorize(config, &mut spend, Reason::Approved, now);
    let confirmation = confirm_destination(config, actor.clone(), &spend);
    let mut proposal = stored.next(config, actor, spend, &vote.note, now)?;
    proposal.drafts.extend(confirmation);
    decide::need_room(&mut proposal, Room::Take, allowed.charges, now)?;
    Ok(Some(proposal))
}

fn check_voter(config: &Config, voter: &Actor, spend: &Spend, asked: i64) -> Result<(), Refusal> {
    if counts_at_all(config, &voter.member_id, spend, asked) {
        return Ok(());
    }
    let mut people: Vec<_> = spend
        .reviews
        .iter()
        .map(|review| review::people(review.quorum.unwrap_or_default()))
        .collect();
    people.dedup();
    let message = format!(
        "This card is for {} to decide, among those who were members when it was made.",
        people.join(" and ")
    );
    Err(Refusal::new(Reason::NotAllowed, message))
}

fn counts_at_all(config: &Config, member_id: &str, spend: &Spend, asked: i64) -> bool {
    spend.reviews.iter().any(|review| review::counts(config, member_id, review, spend, asked))
}
