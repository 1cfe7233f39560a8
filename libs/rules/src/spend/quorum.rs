//! Who may satisfy a review, and whether enough of them have.
//!
//! Votes are counted again at each use, by the configuration in force. `asked` is the version on
//! which the spend was requested.

use std::collections::BTreeSet;

use outlay_api::{
    State,
    v1::{Member, Money, Quorum, Review, Reviewer, Role, Spend},
};

use super::decide::set_state;
use crate::{Config, caller::ranks, money, text};

/// Whether a member's vote counts towards any of a spend's reviews.
pub(super) fn has_a_say(config: &Config, member_id: &str, spend: &Spend, asked: i64) -> bool {
    spend.reviews.iter().any(|review| counts(config, member_id, review, spend, asked))
}

/// Whether a review that a member's vote counts towards asks for a passkey.
pub(super) fn needs_passkey(config: &Config, member_id: &str, spend: &Spend, asked: i64) -> bool {
    spend
        .reviews
        .iter()
        .any(|review| wants_passkey(review) && counts(config, member_id, review, spend, asked))
}

pub(crate) fn is_met(config: &Config, spend: &Spend, asked: i64) -> bool {
    spend.reviews.iter().all(|review| votes_lacking(config, review, spend, asked) == 0)
}

/// Marks a spend as waiting, and says for whom.
pub(super) fn keep_pending(config: &Config, spend: &mut Spend, asked: i64) {
    let (mut causes, mut needed) = (Vec::new(), Vec::new());
    for review in &spend.reviews {
        if !causes.contains(&review.message) {
            causes.push(review.message.clone());
        }
        let size = votes_lacking(config, review, spend, asked);
        let people = people(Quorum { size, ..review.quorum.unwrap_or_default() });
        if size > 0 && !needed.contains(&people) {
            needed.push(people);
        }
    }
    let still = if spend.approvals.is_empty() { "" } else { " still" };
    let (causes, needed) = (causes.join(" "), needed.join(" and "));
    let message = format!("{causes} It{still} needs the approval of {needed}. Do not pay yet.");
    let reason = spend.reviews.first().map(Review::reason).unwrap_or_default();
    set_state(spend, State::Pending, reason, message);
}

/// How many members could approve the spend today.
pub(super) fn able(config: &Config, quorum: Quorum, spend: &Spend) -> usize {
    config.members.values().filter(|record| is_eligible(&record.member, quorum, spend)).count()
}

pub(super) fn lacking(quorum: Quorum, people: usize) -> i32 {
    (quorum.size.max(1) - i32::try_from(people).unwrap_or(i32::MAX)).max(0)
}

pub(super) fn people(quorum: Quorum) -> String {
    let besides = if quorum.exclude_sponsor { " besides the sponsor" } else { "" };
    let people = match (quorum.by(), quorum.size) {
        (Reviewer::AnyApprover, 1) => format!("an approver{besides}"),
        (Reviewer::AnyApprover, size) => format!("{size} approvers{besides}"),
        _ => "the agent's sponsor".into(),
    };
    if quorum.passkey { people + ", with a passkey" } else { people }
}

/// All whom a spend's reviews name.
pub(super) fn everyone(spend: &Spend) -> String {
    let people: BTreeSet<_> =
        spend.reviews.iter().map(|review| people(review.quorum.unwrap_or_default())).collect();
    Vec::from_iter(people).join(" and ")
}

pub(super) fn may_use_tool(member: &Member, spend: &Spend) -> bool {
    text::covers_tool(&member.tools, &spend.tool)
}

/// Whether a sum is within a member's own approval limit.
pub(crate) fn is_within_limit(member: &Member, sum: Option<&Money>) -> bool {
    let covers = |limit: &Money| {
        let amounts = money::amount(sum).ok().zip(money::amount(Some(limit)).ok());
        sum.is_some_and(|sum| sum.currency == limit.currency)
            && amounts.is_some_and(|(sum, limit)| sum <= limit)
    };
    member.approval_limits.is_empty() || member.approval_limits.iter().any(covers)
}

fn wants_passkey(review: &Review) -> bool {
    review.quorum.is_some_and(|quorum| quorum.passkey)
}

fn votes_lacking(config: &Config, review: &Review, spend: &Spend, asked: i64) -> i32 {
    let votes = spend
        .approvals
        .iter()
        .filter(|approval| approval.signature.is_some() || !wants_passkey(review));
    let votes = votes.filter(|approval| counts(config, &approval.member_id, review, spend, asked));
    lacking(review.quorum.unwrap_or_default(), votes.count())
}

/// Someone who came after the card does not count, so an owner cannot invite a second self to fill
/// its quorum.
fn counts(config: &Config, member_id: &str, review: &Review, spend: &Spend, asked: i64) -> bool {
    config.member(member_id).is_some_and(|record| {
        record.admission <= asked
            && is_eligible(&record.member, review.quorum.unwrap_or_default(), spend)
    })
}

fn is_eligible(member: &Member, quorum: Quorum, spend: &Spend) -> bool {
    let is_sponsor = member.id == spend.sponsor_id;
    let has_role = match quorum.by() {
        Reviewer::Sponsor => is_sponsor && ranks(member.role(), Role::Member),
        Reviewer::AnyApprover => {
            ranks(member.role(), Role::Approver) && !(is_sponsor && quorum.exclude_sponsor)
        }
        Reviewer::Unspecified => false,
    };
    has_role
        && !member.removed
        && may_use_tool(member, spend)
        && is_within_limit(member, spend.amount.as_ref())
}
