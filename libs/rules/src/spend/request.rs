//! An agent's request, checked for form.

use outlay_api::{
    Reason, Refusal, Result, SpendId, WorkspaceId,
    v1::{Details, Money, RequestSpendRequest},
};
use sha2::{Digest, Sha256};

use super::Stored;
use crate::{canonical, money, text};

/// Far more than a tool call has, and small enough to store with every spend.
const ARGUMENTS_BYTES_MAX: usize = 64 * 1024;
/// Some thousands of recipients. For more, send a digest of the list.
const PREVIEW_BYTES_MAX: usize = 256 * 1024;

/// A well-formed request, in the one spelling that is stored and compared.
#[derive(Debug)]
pub struct Request {
    pub dry_run: bool,
    idempotency_key: String,
    pub(super) tool: String,
    pub(super) amount: Money,
    pub(super) payee: String,
    pub(super) destination: String,
    pub(super) reference: String,
    pub(super) details: Details,
}

impl Request {
    pub fn read(request: &RequestSpendRequest) -> Result<Self> {
        let sum = request.amount.as_ref().ok_or_else(|| {
            Refusal::invalid("amount", "it is missing; give a value and a currency")
        })?;
        let amount = money::parse("amount", &sum.value)?;
        if !(request.dry_run && request.idempotency_key.is_empty()) {
            text::key("idempotency_key", &request.idempotency_key)?;
        }
        Ok(Self {
            dry_run: request.dry_run,
            idempotency_key: request.idempotency_key.clone(),
            tool: text::tool("tool", &request.tool)?,
            amount: money::money(amount, money::currency("currency", &sum.currency)?),
            payee: text::line("payee", &request.payee)?.into(),
            destination: text::optional_line("destination", &request.destination)?.into(),
            reference: text::optional_line("reference", &request.reference)?.into(),
            details: Details {
                arguments: canonical::json("arguments", &request.arguments, ARGUMENTS_BYTES_MAX)?,
                preview: preview(&request.preview)?,
                memo: text::note("memo", &request.memo)?.into(),
                ..Details::default()
            },
        })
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
        let fields = [
            ("tool", self.tool.eq_ignore_ascii_case(&spend.tool)),
            ("amount", spend.amount.as_ref() == Some(&self.amount)),
            ("payee", text::payee_key(&self.payee) == text::payee_key(&spend.payee)),
            ("destination", same_destination),
            ("reference", self.reference == spend.reference),
            ("arguments", self.details.arguments == details.arguments),
            ("preview", self.details.preview == details.preview),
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

pub(super) fn preview(text: &str) -> Result<String> {
    canonical::json("preview", text, PREVIEW_BYTES_MAX)
}
