//! An agent's request, checked for form.

use outlay_api::{
    Reason, Refusal, Result, SpendId, WorkspaceId,
    v1::{Details, Money, RequestSpendRequest},
};
use sha2::{Digest, Sha256};

use super::{Resolved, Stored, preview};
use crate::{canonical, money, text};

/// Far more than a tool call has, and small enough to store with every spend.
const ARGUMENTS_BYTES_MAX: usize = 64 * 1024;

/// A well-formed request, in the one spelling that is stored and compared.
#[derive(Debug)]
pub struct Request {
    pub dry_run: bool,
    idempotency_key: String,
    pub(super) in_app: bool,
    pub(super) default_preview: bool,
    pub(super) tool: String,
    pub(super) amount: Money,
    pub(super) payee: String,
    pub(super) destination: String,
    pub(super) reference: String,
    pub(super) details: Details,
}

impl Request {
    pub fn read(request: &RequestSpendRequest) -> Result<Self> {
        let amount = money::read("amount", request.amount.as_ref())?;
        if !(request.dry_run && request.idempotency_key.is_empty()) {
            text::key("idempotency_key", &request.idempotency_key)?;
        }
        Ok(Self {
            dry_run: request.dry_run,
            idempotency_key: request.idempotency_key.clone(),
            tool: text::tool("tool", &request.tool)?,
            amount,
            in_app: request.in_app,
            default_preview: false,
            payee: text::line("payee", &request.payee)?.into(),
            destination: text::optional_line("destination", &request.destination)?.into(),
            reference: text::optional_line("reference", &request.reference)?.into(),
            details: Details {
                arguments: canonical::json("arguments", &request.arguments, ARGUMENTS_BYTES_MAX)?,
                preview: preview::read(&request.preview)?,
                memo: text::note("memo", &request.memo)?.into(),
                ..Details::default()
            },
        })
    }

    /// Takes the resolver's answer for the preview that the request left out.
    pub fn fill_preview(&mut self, resolved: Resolved) {
        (self.details.preview, self.default_preview) = (resolved.preview, true);
    }

    /// One key of one agent names one id for ever, so the ledger's index of steps settles retries.
    pub fn spend_id(&self, workspace: WorkspaceId, agent: &str) -> SpendId {
        // An agent's name has no zero byte, so the two texts cannot run together.
        let digest = Sha256::new()
            .chain_update(workspace.0.to_be_bytes())
            .chain_update(agent)
            .chain_update([0])
            .chain_update(&self.idempotency_key)
            .finalize();
        SpendId(std::array::from_fn(|index| digest[index]))
    }

    /// Refuses unless this is the request that made `stored`.
    pub fn check_repeats(&self, stored: &Stored) -> Result<()> {
        let (spend, details) = (&stored.spend, &stored.details);
        let same_destination = match self.destination.as_str() {
            "" => stored.step.default_destination,
            destination => destination == spend.destination,
        };
        let left_out = self.default_preview || self.details.preview.is_empty();
        let same_preview =
            (left_out && stored.step.default_preview) || self.details.preview == details.preview;
        let fields = [
            ("tool", self.tool.eq_ignore_ascii_case(&spend.tool)),
            ("amount", spend.amount.as_ref() == Some(&self.amount)),
            ("payee", text::payee_key(&self.payee) == text::payee_key(&spend.payee)),
            ("destination", same_destination),
            ("reference", self.reference == spend.reference),
            ("arguments", self.details.arguments == details.arguments),
            ("preview", same_preview),
            ("memo", self.details.memo == details.memo),
        ];
        match fields.iter().find(|(_, same)| !same) {
            None => Ok(()),
            Some((field, _)) => Err(Refusal::new(
                Reason::IdempotencyConflict,
                format!(
                    "This idempotency key names {}, which differs in its {field}. \
                     Repeat that request exactly, or use a new key for a new spend.",
                    spend.id
                ),
            )),
        }
    }
}
