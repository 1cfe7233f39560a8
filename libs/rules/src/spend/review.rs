//! Which reviews a spend needs.

use outlay_api::{
    Reason, Result,
    time::{self, HOUR, MINUTE, Micros, SECOND},
    v1::{Payee, Quorum, Review, ReviewRule, Reviewer, Scope, Spend},
    word,
};

use super::quorum;
use crate::{
    Config, Moment, Proposal,
    allowlist::find_destination,
    money, payee_name,
    policy::{REFERENCES_METER, period},
    text::{self, quoted},
};

const CARD_LIFETIME: Micros = HOUR;
/// Someone is watching, and what they saw goes stale sooner than they would come back to it.
const IN_APP_CARD_LIFETIME: Micros = 10 * MINUTE;

/// The reviews that apply to a spend, the gravest first. Every one must be satisfied.
#[derive(Default)]
pub(super) struct Reviews {
    pub list: Vec<Review>,
    lifetime: Option<Micros>,
}

impl Reviews {
    pub fn of(
        config: &Config,
        spend: &Spend,
        payee: Option<&Payee>,
        moment: Moment,
        proposal: &mut Proposal,
    ) -> Result<Self> {
        let mut reviews = Self::default();
        reviews.list.extend(doubt_about_payee(config, spend, payee));
        reviews.list.extend(doubt_about_reference(spend, moment, proposal)?);
        let sum = spend.amount.as_ref();
        let currency = sum.map_or("", |sum| &sum.currency);
        let rules = &config.policy.terms.review_rules;
        let is_comparable =
            |rule: &ReviewRule| rule.above.as_ref().is_some_and(|above| above.currency == currency);
        let covering = || rules.iter().enumerate().filter(|(_, rule)| covers(rule, spend));
        let no_threshold = || {
            by_sponsor(
                Reason::CurrencyWithoutThreshold,
                format!("The policy has no review threshold in {currency}."),
            )
        };

        for (index, rule) in covering() {
            let review = |reason: Reason, message| Review {
                reason: reason.into(),
                message,
                quorum: rule.quorum,
                rule: rule_name(rule),
            };
            let tripped = match &rule.above {
                None => Some(review(
                    Reason::AlwaysReviewed,
                    "The policy reviews every such spend.".into(),
                )),
                // Another currency must not be a way round a threshold, nor round the people it names.
                Some(_) if !is_comparable(rule) => {
                    let has_another = covering().any(|(_, rule)| is_comparable(rule));
                    (!has_another).then(|| Review { quorum: rule.quorum, ..no_threshold() })
                }
                Some(above) if rule.scope() == Scope::Unspecified => {
                    let is_above = money::amount(sum)? > money::amount(Some(above))?;
                    is_above
                        .then(|| review(Reason::AboveThreshold, format!("It is above {above}.")))
                }
                Some(above) => {
                    let review = review(
                        Reason::AboveRunningTotal,
                        format!("It takes a total above {above} {}.", total(rule)),
                    );
                    let most = money::amount(Some(above))? - money::amount(sum)?;
                    // A card keeps this review even if the total has fallen since.
                    let mut is_above = spend.reviews.contains(&review);
                    for meter in config.policy.threshold_meters(index, moment.now) {
                        if let Some(subject) = meter.subject(spend) {
                            is_above =
                                is_above || !proposal.assume(moment, meter.id, &subject, most)?;
                        }
                    }
                    is_above.then_some(review)
                }
            };
            if let Some(review) = tripped {
                reviews.add(review, rule.expires_after_seconds * SECOND);
            }
        }
        let has_threshold = |rule: &ReviewRule| rule.above.is_some();
        if rules.iter().any(has_threshold)
            && !rules.iter().any(is_comparable)
            && !covering().any(|(_, rule)| has_threshold(rule))
        {
            reviews.add(no_threshold(), 0);
        }
        Ok(reviews)
    }

    /// Why no set of today's members could approve the spend, if that is so.
    pub fn impossible(&self, config: &Config, spend: &Spend) -> Option<String> {
        self.list.iter().find_map(|review| {
            let needed = review.quorum.unwrap_or_default();
            let able = quorum::able(config, needed, spend);
            (quorum::lacking(needed, able) > 0).then(|| {
                format!(
                    "{} That needs {}, and {able} can give it, going by roles, tools and approval \
                     limits. Ask an owner to change those or the rule.",
                    review.message,
                    quorum::people(needed),
                )
            })
        })
    }

    pub fn open_card(&self, config: &Config, spend: &mut Spend, in_app: bool, now: Micros) {
        let usual = if in_app { IN_APP_CARD_LIFETIME } else { CARD_LIFETIME };
        spend.expire_time = Some(time::timestamp(now + self.lifetime.unwrap_or(usual)));
        quorum::keep_pending(config, spend, config.version);
    }

    pub fn add(&mut self, review: Review, lifetime: Micros) {
        if !self.list.contains(&review) {
            self.list.push(review);
        }
        if lifetime > 0 {
            self.lifetime = Some(self.lifetime.map_or(lifetime, |other| other.min(lifetime)));
        }
    }
}

/// It is asked once, at the request: a card keeps the doubt, and a later repeat does not add it.
fn doubt_about_reference(
    spend: &Spend,
    moment: Moment,
    proposal: &mut Proposal,
) -> Result<Option<Review>> {
    let reason = Reason::DuplicateReference;
    let is_repeat = match spend.create_time {
        _ if spend.reference.is_empty() => false,
        Some(_) => spend.reviews.iter().any(|review| review.reason() == reason),
        None => !proposal.assume(moment, REFERENCES_METER, &payee_name::key(&spend.payee), 0)?,
    };
    Ok(is_repeat.then(|| {
        by_sponsor(
            reason,
            format!("Another spend to this payee has the reference {}.", quoted(&spend.reference)),
        )
    }))
}

/// Why an unlisted name is not trusted.
pub(super) fn unlisted(config: &Config, name: &str) -> (Reason, String) {
    match config.payees.lookalike(name) {
        Some(listed) => {
            let (name, listed) = (name.escape_default(), quoted(&listed.name));
            (
                Reason::LookalikePayee,
                format!("\"{name}\" is not a listed payee, and looks like {listed}."),
            )
        }
        None => (Reason::UnknownPayee, format!("{} is not a listed payee.", quoted(name))),
    }
}

fn doubt_about_payee(config: &Config, spend: &Spend, payee: Option<&Payee>) -> Option<Review> {
    let (name, to) = (|| quoted(&spend.payee), || quoted(&spend.destination));
    Some(match payee.map(|payee| (payee, find_destination(payee, &spend.destination))) {
        None if spend.payee.is_empty() => return None,
        None => {
            let (reason, message) = unlisted(config, &spend.payee);
            by_sponsor(reason, message)
        }
        Some((payee, None)) => {
            let listed = match payee.destinations.as_slice() {
                [only] => format!("at {}", quoted(&only.address)),
                several => format!("with {} other destinations", several.len()),
            };
            by_sponsor(
                Reason::ChangedDestination,
                format!("{} is listed {listed}, and this goes to {}.", name(), to()),
            )
        }
        Some((_, Some(listed))) if listed.needs_review => by_sponsor(
            Reason::NewDestination,
            format!("This is the first payment to {} at {}.", name(), to()),
        ),
        Some(_) => return None,
    })
}

fn by_sponsor(reason: Reason, message: String) -> Review {
    let quorum = Some(Quorum { by: Reviewer::Sponsor.into(), size: 1, ..Quorum::default() });
    Review { reason: reason.into(), message, quorum, rule: word(reason.as_str_name()) }
}

fn covers(rule: &ReviewRule, spend: &Spend) -> bool {
    text::covers_tool(&rule.tools, &spend.tool)
        && (rule.agents.is_empty() || rule.agents.contains(&spend.agent))
        && (rule.teams.is_empty() || rule.teams.contains(&spend.team))
}

/// A rule in a few words, which stay the same from one version of the policy to the next.
pub(crate) fn rule_name(rule: &ReviewRule) -> String {
    let mut name = rule.above.as_ref().map_or("always".into(), |above| format!("above {above}"));
    if rule.scope() != Scope::Unspecified {
        name += &format!(" {}", total(rule));
    }
    for (label, names) in [("tools", &rule.tools), ("agents", &rule.agents), ("teams", &rule.teams)]
    {
        if !names.is_empty() {
            name += &format!(", {label} {}", names.join(" "));
        }
    }
    name
}

fn total(rule: &ReviewRule) -> String {
    format!(
        "{} for the {}",
        period::spoken(rule.per(), rule.rolling_seconds),
        word(rule.scope().as_str_name())
    )
}
