//! Which reviews a spend needs, and who can satisfy them.

use outlay_api::{
    Reason, Result, State,
    time::{self, HOUR, Micros, SECOND},
    v1::{Payee, Quorum, Review, ReviewRule, Reviewer, Role, Spend},
};

use super::decide::set_state;
use crate::{
    Config,
    admin::payees::find_destination,
    caller::ranks,
    config::MemberRecord,
    money,
    text::{self, quoted},
};

const CARD_LIFETIME: Micros = HOUR;

/// The reviews that apply to a spend, the gravest first. Every one must be satisfied.
#[derive(Default)]
pub(super) struct Reviews {
    pub list: Vec<Review>,
    lifetime: Option<Micros>,
}

impl Reviews {
    pub fn of(config: &Config, spend: &Spend, payee: Option<&Payee>) -> Result<Self> {
        let mut reviews = Self::default();
        let (name, to) = (|| quoted(&spend.payee), || quoted(&spend.destination));
        match payee.map(|payee| find_destination(payee, &spend.destination)) {
            None => reviews.add(Reason::UnknownPayee, format!("{} is not a listed payee.", name())),
            Some(None) => reviews.add(
                Reason::ChangedDestination,
                format!("{} is not a listed destination of {}.", to(), name()),
            ),
            Some(Some(listed)) if listed.needs_review => reviews.add(
                Reason::NewDestination,
                format!("This is the first payment to {} at {}.", name(), to()),
            ),
            Some(Some(_)) => {}
        }

        let sum = spend.amount.as_ref();
        let currency = sum.map_or("", |sum| &sum.currency);
        let rules = &config.policy.terms.review_rules;
        let comparable =
            |rule: &ReviewRule| rule.above.as_ref().is_some_and(|above| above.currency == currency);
        let covering = || rules.iter().filter(|rule| covers(rule, spend));
        // Another currency must not be a way round a threshold, nor round the people it names.
        let named_anywhere = rules.iter().any(comparable);
        let named_here = covering().any(comparable);
        for rule in covering() {
            match &rule.above {
                None => reviews.add_rule(
                    rule,
                    Reason::AlwaysReviewed,
                    "The policy reviews every such spend.".into(),
                ),
                Some(above) if comparable(rule) => {
                    if money::amount(sum)? > money::amount(Some(above))? {
                        reviews.add_rule(
                            rule,
                            Reason::AboveThreshold,
                            format!("It is above {above}."),
                        );
                    }
                }
                Some(_) if !named_here => {
                    reviews.add_rule(rule, Reason::CurrencyWithoutThreshold, no_threshold(currency))
                }
                Some(_) => {}
            }
        }
        let unnamed = !named_anywhere && rules.iter().any(|rule| rule.above.is_some());
        if unnamed && !covering().any(|rule| rule.above.is_some()) {
            reviews.add(Reason::CurrencyWithoutThreshold, no_threshold(currency));
        }
        Ok(reviews)
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Why no set of today's members could approve the spend, if that is so.
    pub fn impossible(&self, config: &Config, spend: &Spend) -> Option<String> {
        self.list.iter().find_map(|review| {
            let quorum = review.quorum.unwrap_or_default();
            let able =
                config.members.values().filter(|record| is_eligible(record, quorum, spend)).count();
            (!is_enough(able, quorum)).then(|| {
                format!(
                    "{} That needs {}, and the workspace has {able}. Ask an owner to add \
                     approvers or change the rule.",
                    review.message,
                    people(quorum),
                )
            })
        })
    }

    pub fn hold_for_review(self, spend: &mut Spend, now: Micros) {
        spend.expire_time = Some(time::timestamp(now + self.lifetime.unwrap_or(CARD_LIFETIME)));
        spend.reviews = self.list;
        keep_pending(spend);
    }

    fn add(&mut self, reason: Reason, message: String) {
        let sponsor = Quorum { by: Reviewer::Sponsor.into(), size: 1, exclude_sponsor: false };
        self.list.push(Review { reason: reason.into(), message, quorum: Some(sponsor) });
    }

    fn add_rule(&mut self, rule: &ReviewRule, reason: Reason, message: String) {
        let review = Review { reason: reason.into(), message, quorum: rule.quorum };
        if !self.list.contains(&review) {
            self.list.push(review);
        }
        if rule.expires_after_seconds > 0 {
            let lifetime = rule.expires_after_seconds * SECOND;
            self.lifetime = Some(self.lifetime.map_or(lifetime, |other| other.min(lifetime)));
        }
    }
}

/// Marks a spend as waiting for its reviews, and says for whom.
pub(super) fn keep_pending(spend: &mut Spend) {
    let (mut causes, mut needed) = (Vec::new(), Vec::new());
    for review in &spend.reviews {
        let people = people(review.quorum.unwrap_or_default());
        for (list, item) in [(&mut causes, review.message.clone()), (&mut needed, people)] {
            if !list.contains(&item) {
                list.push(item);
            }
        }
    }
    let message = format!(
        "{} It needs the approval of {}. Do not pay yet.",
        causes.join(" "),
        needed.join(" and ")
    );
    let reason = spend.reviews.first().map(Review::reason).unwrap_or_default();
    set_state(spend, State::Pending, reason, message);
}

/// Whether a member's vote counts on a card that was made at configuration `version`. Someone who
/// came later does not, so an owner cannot invite a second self to fill a quorum.
pub(super) fn counts(
    config: &Config,
    member_id: &str,
    review: &Review,
    spend: &Spend,
    version: i64,
) -> bool {
    config.member(member_id).is_some_and(|record| {
        record.admission <= version && is_eligible(record, review.quorum.unwrap_or_default(), spend)
    })
}

/// Whether each of a spend's reviews has its approvals, from people who are still eligible.
pub(super) fn are_satisfied(config: &Config, spend: &Spend, version: i64) -> bool {
    spend.reviews.iter().all(|review| {
        let approvers = spend.approvals.iter().map(|approval| &approval.member_id);
        let votes = approvers.filter(|id| counts(config, id, review, spend, version)).count();
        is_enough(votes, review.quorum.unwrap_or_default())
    })
}

pub(super) fn people(quorum: Quorum) -> String {
    let besides = if quorum.exclude_sponsor { " besides the sponsor" } else { "" };
    match (quorum.by(), quorum.size) {
        (Reviewer::AnyApprover, 1) => format!("an approver{besides}"),
        (Reviewer::AnyApprover, size) => format!("{size} approvers{besides}"),
        _ => "the agent's sponsor".into(),
    }
}

fn is_enough(people: usize, quorum: Quorum) -> bool {
    usize::try_from(quorum.size).is_ok_and(|size| people >= size.max(1))
}

fn is_eligible(record: &MemberRecord, quorum: Quorum, spend: &Spend) -> bool {
    let (member, is_sponsor) = (&record.member, record.member.id == spend.sponsor_id);
    !member.removed
        && match quorum.by() {
            Reviewer::Sponsor => is_sponsor && ranks(member.role(), Role::Member),
            Reviewer::AnyApprover => {
                ranks(member.role(), Role::Approver) && !(is_sponsor && quorum.exclude_sponsor)
            }
            Reviewer::Unspecified => false,
        }
}

fn covers(rule: &ReviewRule, spend: &Spend) -> bool {
    (rule.tools.is_empty() || text::find_tool(&rule.tools, &spend.tool).is_some())
        && (rule.agents.is_empty() || rule.agents.contains(&spend.agent))
        && (rule.teams.is_empty() || rule.teams.contains(&spend.team))
}

fn no_threshold(currency: &str) -> String {
    format!("The policy has no review threshold in {currency}.")
}
