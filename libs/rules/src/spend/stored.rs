//! A spend as the ledger has it, and how its next step is put together.

use outlay_api::{
    Reason, Refusal, Result, State, WorkspaceId,
    internal::Row,
    time::{self, Micros},
    v1::{Actor, Details, Entry, Refund, Role, Spend, Step},
    word,
};

use super::{Links, card};
use crate::{Caller, Config, Draft, Hold, Proposal, Tally, entry, text, usage};

#[derive(Clone, Debug)]
pub struct Stored {
    pub(super) spend: Spend,
    /// The last step, less its spend and refund.
    pub(super) step: Step,
    /// The request's details, with the latest note.
    pub(super) details: Details,
    pub(super) refunds: Vec<Refund>,
    pub(super) is_erased: bool,
    settle_time: Option<Micros>,
    /// Whether its last step has a valid ticket.
    is_genuine: bool,
}

/// What a command does to a spend. `None` means that it repeats the last step, and has its answer.
pub type Next = Result<Option<Proposal>>;

impl Stored {
    /// Reads a spend's rows, in order. There are none if it does not exist. `honours` says whether
    /// a ticket is Outlay's own for some terms.
    pub fn read(rows: &[Row], honours: impl Fn(&[u8; 32], &[u8]) -> bool) -> Result<Option<Self>> {
        let mut stored = None;
        for row in rows {
            let (entry, details) = entry::open(row)?;
            stored = Some(Self::after(stored, entry, details)?);
        }
        Ok(stored.zip(rows.last()).map(|(stored, last)| {
            let terms = card::ticket_terms(&stored.step, &stored.spend, &stored.details);
            Self { is_genuine: terms.is_some_and(|terms| honours(&terms, &last.ticket)), ..stored }
        }))
    }

    /// The spend after one more step.
    pub fn after(before: Option<Self>, entry: Entry, mut details: Details) -> Result<Self> {
        let is_erased =
            before.as_ref().map_or(entry::is_erased(&entry, &details), |before| before.is_erased);
        let time = entry.time.map(time::micros);
        let mut step = entry::into_step(entry)?;
        let spend = *step.spend.take().ok_or_else(|| Refusal::internal("a step has no spend"))?;
        let mut refunds = Vec::new();
        let mut settle_time = time.filter(|_| spend.state() == State::Settled);
        if let Some(before) = before {
            settle_time = before.settle_time.or(settle_time);
            let note = if details.note.is_empty() { before.details.note } else { details.note };
            (details, refunds) = (Details { note, ..before.details }, before.refunds);
        }
        refunds.extend(step.refund.take());
        Ok(Self { spend, step, details, refunds, is_erased, settle_time, is_genuine: false })
    }

    /// For a rehearsal, which has no database to distrust.
    pub(crate) fn trusted(self) -> Self {
        Self { is_genuine: true, ..self }
    }

    pub(crate) fn parts(&self) -> (&Spend, &Details) {
        (&self.spend, &self.details)
    }

    pub(crate) fn card_digest(&self) -> String {
        card::digest(&self.spend, &self.details)
    }

    pub fn id(&self) -> &str {
        &self.spend.id
    }

    pub fn due(&self) -> Option<Micros> {
        entry::due(&self.spend)
    }

    /// A spend that the caller may not see looks like one that does not exist.
    pub fn is_visible_to(&self, config: &Config, caller: &Caller) -> bool {
        let spend = &self.spend;
        match caller {
            Caller::Agent { name, .. } => *name == spend.agent,
            Caller::Executor { name, .. } => {
                let serves = |tools| text::find_tool(tools, &spend.tool).is_some();
                *name == spend.executor
                    || config.executor(name).is_ok_and(|executor| serves(&executor.tools))
            }
            Caller::Member { id, role, .. } => {
                *id == spend.sponsor_id
                    || *role == Role::Auditor
                    || caller.is_at_least(if spend.reviews.is_empty() {
                        Role::Admin
                    } else {
                        Role::Approver
                    })
            }
            Caller::Anonymous | Caller::Operator | Caller::Invitee(_) => false,
        }
    }

    /// The spend as callers get it: with its details and card, and with emails for ids.
    pub fn into_answer(self, config: &Config, links: &Links, workspace: WorkspaceId) -> Spend {
        let Self { mut spend, details, step, refunds, is_erased: erased, settle_time, .. } = self;
        spend.settle_time = settle_time.map(time::timestamp);
        for approval in &mut spend.approvals {
            approval.email = config.email(&approval.member_id);
        }
        for cap in spend.room.iter_mut().chain(&mut spend.alerts).chain(spend.cap.as_deref_mut()) {
            usage::name_member(config, cap);
        }
        if spend.state() == State::Pending {
            spend.card = Some(card::card(config, &spend, &details, links, workspace).into());
        }
        let Details { arguments, preview, memo, note, .. } = details;
        Spend { arguments, preview, memo, note, refunds, erased, steps: step.number, ..spend }
    }

    /// The proposal that the spend become `spend`, with whatever that releases or adds.
    pub(super) fn next(
        &self,
        config: &Config,
        actor: Actor,
        mut spend: Spend,
        note: &str,
        now: Micros,
    ) -> Result<Proposal> {
        if entry::due(&spend).is_none() && spend.state() != State::Expired {
            spend.expire_time = None;
        }
        let step = Step {
            spend: Some(spend.into()),
            number: self.step.number + 1,
            previous_state: self.spend.state,
            ..self.step.clone()
        };
        let holds = adjustments(config, &step, now)?;
        let details = Details { note: text::note("note", note)?.into(), ..Details::default() };
        let ticket_terms = card::ticket_terms(&step, entry::spend(&step)?, &self.details);
        let draft = Draft { ticket_terms, ..Draft::step(actor, step, details) };
        let mut proposal = Proposal::new(vec![draft], config.version, now);
        proposal.holds = holds;
        if let Some(due) = entry::due(&self.spend) {
            proposal.only_during(if now < due { Micros::MIN..due } else { due..Micros::MAX });
        }
        Ok(proposal)
    }

    /// Comes before any step towards payment. Closing a spend needs no ticket.
    pub(super) fn check_ticket(&self) -> Result<()> {
        if self.is_genuine {
            return Ok(());
        }
        let message = "The stored spend does not match its ticket, so it may have been altered. \
                       Tell the operator, and have the agent ask again.";
        Err(Refusal::new(Reason::BadTicket, message))
    }

    pub(super) fn wrong_state(&self, verb: &str) -> Refusal {
        let Spend { id, message, .. } = &self.spend;
        let state = word(self.spend.state().as_str_name());
        let cause = match self.spend.state() {
            State::Authorized => String::new(),
            _ => format!(" {message}"),
        };
        Refusal::new(Reason::WrongState, format!("{id} is {state}, so it cannot be {verb}.{cause}"))
    }
}

/// The answer to a request that repeats an earlier one.
pub fn replayed(mut spend: Spend) -> Spend {
    if spend.self_paid && spend.state() == State::Authorized {
        spend.message =
            "This key was authorized before. If you have paid it, do not pay again.".into();
    }
    Spend { replayed: true, ..spend }
}

/// The answer to a dry run. It names nothing that could be mistaken for a real spend.
pub fn rehearsed(spend: Spend) -> Spend {
    let message = format!(
        "Dry run: nothing was recorded, so pay nothing. A real request would be told: {}",
        spend.message
    );
    Spend { id: String::new(), card: None, steps: 0, dry_run: true, message, ..spend }
}

pub fn is_denied(spend: &Spend) -> bool {
    spend.state() == State::Denied
}

/// Whether someone who watches a spend has more to wait for.
pub fn is_undecided(spend: &Spend) -> bool {
    spend.state() == State::Pending
}

/// What a step changes on the counters, in the windows that the hold came from.
pub(super) fn adjustments(config: &Config, step: &Step, now: Micros) -> Result<Vec<Hold>> {
    let spend = entry::spend(step)?;
    let Some(authorize_time) = spend.authorize_time.map(time::micros) else {
        return Ok(Vec::new());
    };
    let mut holds = Vec::new();
    for charge in config.policy.running_charges(spend, now)? {
        let amount = Tally::of_step(step, charge.meter)?.total();
        if amount != 0 && charge.meter.period.span(now)?.contains(&authorize_time) {
            holds.push(Hold {
                meter: charge.meter.id,
                window_start: charge.meter.period.window(now)?.start,
                subject: charge.subject.into(),
                amount: amount.try_into().map_err(Refusal::internal)?,
                limit: charge.limit,
            });
        }
    }
    Ok(holds)
}
