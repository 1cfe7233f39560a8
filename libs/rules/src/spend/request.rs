//! An agent's request, checked for form.

use outlay_api::{
    Reason, Refusal, Result, SpendId, WorkspaceId,
    v1::{Details, Money, Quantity, RequestSpendRequest, Step},
};
use sha2::{Digest, Sha256};

use super::{Resolved, Stored, preview};
use crate::{Config, canonical, destination, entry, money, payee_name, text};

/// Far more than a tool call has, and small enough to store with every spend.
const ARGUMENTS_BYTES_MAX: usize = 64 * 1024;

/// A well-formed request, in the one spelling that is stored and compared.
#[derive(Debug)]
pub struct Request {
    pub dry_run: bool,
    idempotency_key: String,
    pub(super) in_app: bool,
    pub(super) default_preview: bool,
    pub(super) is_resolved: bool,
    pub(super) quantities: Vec<Quantity>,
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
            is_resolved: false,
            quantities: money::read_quantities(&request.quantities)?,
            payee: text::optional_line("payee", &request.payee)?.into(),
            destination: destination::read("destination", &request.destination)?,
            reference: text::optional_line("reference", &request.reference)?.into(),
            details: Details {
                arguments: canonical::json("arguments", &request.arguments, ARGUMENTS_BYTES_MAX)?,
                preview: preview::read(&request.preview)?,
                memo: text::note("memo", &request.memo)?.into(),
                ..Details::default()
            },
        })
    }

    /// The request that a step answered.
    pub(super) fn behind(step: &Step, details: &Details) -> Result<Self> {
        let spend = entry::spend(step)?.clone();
        Ok(Self {
            dry_run: false,
            in_app: false,
            idempotency_key: String::new(),
            default_preview: step.default_preview,
            is_resolved: true,
            tool: spend.tool,
            amount: spend.amount.unwrap_or_default(),
            quantities: spend.quantities,
            payee: if step.payee_alias.is_empty() { spend.payee } else { step.payee_alias.clone() },
            destination: if step.default_destination { String::new() } else { spend.destination },
            reference: spend.reference,
            details: details.clone(),
        })
    }

    /// Takes the resolver's answer as the preview. One that the agent passed must agree with it.
    pub fn fill_preview(&mut self, resolved: Resolved) -> Result<()> {
        self.default_preview = self.details.preview.is_empty();
        if !self.default_preview && self.details.preview != resolved.preview {
            let message = "The preview is not what the tool's resolver gives now. Leave it out, or resolve it again.";
            return Err(Refusal::new(Reason::PreviewChanged, message));
        }
        (self.details.preview, self.is_resolved) = (resolved.preview, true);
        Ok(())
    }

    /// All of a first step but its spend.
    pub(super) fn first_step(&self, config: &Config) -> Step {
        let payee = config.payee(&self.payee);
        let is_alias = payee.is_some_and(|payee| {
            payee.name != self.payee
                && payee_name::spelling(&payee.name) != payee_name::spelling(&self.payee)
        });
        Step {
            number: 1,
            config_version: config.version,
            default_destination: self.destination.is_empty(),
            default_preview: self.default_preview,
            payee_alias: if is_alias { self.payee.clone() } else { String::new() },
            unlisted_payee: payee.is_none() && !self.payee.is_empty(),
            ..Step::default()
        }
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
            asked => destination::same(asked, &spend.destination),
        };
        let left_out = self.default_preview || self.details.preview.is_empty();
        let same_preview =
            (left_out && stored.step.default_preview) || self.details.preview == details.preview;
        let alias = Some(&stored.step.payee_alias).filter(|alias| !alias.is_empty());
        let mut names = [&spend.payee].into_iter().chain(alias);
        let fields = [
            ("tool", self.tool.eq_ignore_ascii_case(&spend.tool)),
            ("amount", spend.amount.as_ref() == Some(&self.amount)),
            ("quantities", self.quantities == spend.quantities),
            (
                "payee",
                names.any(|name| payee_name::spelling(name) == payee_name::spelling(&self.payee)),
            ),
            ("destination", same_destination),
            ("reference", self.reference == spend.reference),
            ("arguments", stored.is_erased || self.details.arguments == details.arguments),
            ("preview", stored.is_erased || same_preview),
            ("memo", stored.is_erased || self.details.memo == details.memo),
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
