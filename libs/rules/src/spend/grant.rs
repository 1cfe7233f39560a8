//! Using a grant in place of a click.

use outlay_api::{
    Reason, Result,
    time::{self, Micros},
    v1::{Approval, Review, Spend},
};

use super::quorum;
use crate::{Config, Moment, Proposal, money, policy::GRANTS_METER};

/// If a grant can answer all of a spend's reviews, records its maker as the approver.
pub(super) fn answer_reviews(
    config: &Config,
    spend: &mut Spend,
    moment: Moment,
    proposal: &mut Proposal,
) -> Result<bool> {
    // A grant speaks of how much. It cannot vouch for a destination, nor for what must always be seen.
    let is_about_amount = |review: &Review| {
        matches!(
            review.reason(),
            Reason::AboveThreshold | Reason::AboveRunningTotal | Reason::CurrencyWithoutThreshold
        )
    };
    if !spend.reviews.iter().all(is_about_amount) {
        return Ok(false);
    }
    let sum = spend.amount.clone().unwrap_or_default();
    for (grant, maker) in config.grants_in_force(&spend.payee, moment.now) {
        let Some(limit) = grant.limit.as_ref().filter(|limit| limit.currency == sum.currency)
        else {
            continue;
        };
        spend.approvals =
            vec![Approval { member_id: maker.id.clone(), role: maker.role, ..Approval::default() }];
        let most = money::amount(Some(limit))? - money::amount(Some(&sum))?;
        if (grant.agent.is_empty() || grant.agent == spend.agent)
            && quorum::is_met(config, spend, config.version)
            && proposal.assume(moment, GRANTS_METER, &grant.id, most)?
        {
            spend.grant_id.clone_from(&grant.id);
            proposal.only_during(Micros::MIN..grant.expire_time.map_or(0, time::micros));
            return Ok(true);
        }
    }
    spend.approvals.clear();
    Ok(false)
}
