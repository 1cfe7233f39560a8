//! Previews: what a spend's arguments resolve to must be the same when it is approved and redeemed.

use outlay_api::{
    Reason, Refusal, Result, State,
    v1::{Details, Resolver, Spend},
};

use super::{Request, Stored};
use crate::{Config, Moment, Proposal, canonical, entry};

/// Some thousands of recipients. For more, send a digest of the list.
const PREVIEW_BYTES_MAX: usize = 256 * 1024;

/// What to ask a tool's resolver.
pub struct Question {
    pub resolver: Resolver,
    /// The spend, with its arguments.
    pub spend: Spend,
}

/// What a resolver answered during this call.
#[derive(Debug)]
pub struct Resolved {
    resolver: Resolver,
    pub(super) preview: String,
}

impl Question {
    /// The question that a request must put first, unless it is denied anyway.
    pub fn for_request(config: &Config, request: &Request, proposal: &Proposal) -> Option<Self> {
        let draft = proposal.drafts.first().filter(|_| !request.is_resolved)?;
        let spend = entry::step(&draft.entry)?
            .spend
            .as_ref()
            .filter(|spend| spend.state() != State::Denied)?;
        Self::about(config, spend, &draft.details)
    }

    /// The question for a step that was refused with `PREVIEW_UNAVAILABLE`.
    pub fn for_step(config: &Config, stored: &Stored) -> Option<Self> {
        Self::about(config, &stored.spend, &stored.details)
    }

    pub fn answered(self, json: &str) -> Result<Resolved> {
        let preview = Some(read(json)?).filter(|preview| !preview.is_empty());
        Ok(Resolved {
            resolver: self.resolver,
            preview: preview.ok_or_else(|| Refusal::invalid("preview", "it is empty"))?,
        })
    }

    fn about(config: &Config, spend: &Spend, details: &Details) -> Option<Self> {
        let resolver = config.resolver(&spend.tool)?.clone();
        Some(Self {
            resolver,
            spend: Spend { arguments: details.arguments.clone(), ..spend.clone() },
        })
    }
}

impl Stored {
    /// A tool's resolver has the only word. Without one, the caller is trusted to have resolved it.
    pub(super) fn check_preview(
        &self,
        config: &Config,
        passed: &str,
        moment: Moment,
    ) -> Result<()> {
        let fresh = match config.resolver(&self.spend.tool) {
            Some(resolver) => {
                let resolved = moment.resolved.filter(|resolved| resolved.resolver == *resolver);
                let unasked = || {
                    Refusal::new(
                        Reason::PreviewUnavailable,
                        "The resolver was changed just now. Try again.",
                    )
                };
                resolved.ok_or_else(unasked)?.preview.clone()
            }
            None => read(passed)?,
        };
        let message = match fresh.as_str() {
            fresh if fresh == self.details.preview => return Ok(()),
            "" => "This spend has a preview. Resolve it again and send the result.",
            _ => "The preview has changed since it was asked. The agent must ask again.",
        };
        Err(Refusal::new(Reason::PreviewChanged, message))
    }
}

pub(super) fn read(text: &str) -> Result<String> {
    canonical::json("preview", text, PREVIEW_BYTES_MAX)
}
