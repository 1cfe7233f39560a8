//! Payments that no one requested: a charge that an executor reports, and imported usage.

use std::collections::BTreeMap;

use outlay_api::{
    Reason, Refusal, Result, SpendId, State, WorkspaceId,
    time::{self, Micros},
    v1::{
        Actor, ImportReport, ImportedRow, Money, RequestSpendRequest, Spend, Step,
        imported_row::Effect,
    },
};

use super::{
    Request, Stored,
    decide::{resolve, set_state},
    proxy, stored,
};
use crate::{
    Caller, Config, Draft, Proposal,
    admin::{agents, import::Import},
    money,
    table::{Column, Table},
    text,
    window::Calendar,
};

/// Neither is an agent's name, so their keys are apart from any agent's.
const CHARGES: &str = "/charge";
const IMPORTS: &str = "/import";
/// So that an import ends well within a call's deadline. Sum the rows of a larger file.
const IMPORT_ROWS_MAX: usize = 10_000;
const USAGE: [Column; 9] = [
    Column { headings: &["agent"], is_required: true },
    Column { headings: &["tool"], is_required: true },
    Column { headings: &["amount"], is_required: true },
    Column { headings: &["currency"], is_required: true },
    Column { headings: &["date", "time"], is_required: true },
    Column { headings: &["payee"], is_required: false },
    Column { headings: &["destination"], is_required: false },
    Column { headings: &["reference"], is_required: false },
    Column { headings: &["quantities", "quantity"], is_required: false },
];

/// A payment that was made with no request.
pub struct Unasked {
    pub id: SpendId,
    pub request: Request,
    agent: String,
    /// When it was made, if it is imported.
    time: Option<Micros>,
}

impl Unasked {
    /// An executor's report of a charge through one of its tools.
    pub fn charge(
        config: &Config,
        caller: &Caller,
        workspace: WorkspaceId,
        agent: &str,
        charge: &RequestSpendRequest,
    ) -> Result<Self> {
        let request = Request::read(&RequestSpendRequest { dry_run: false, ..charge.clone() })?;
        proxy::check_serves(config, &caller.actor().executor, &request)?;
        Ok(Self {
            id: request.spend_id(workspace, CHARGES),
            agent: config.agent(agent)?.agent.name.clone(),
            request,
            time: None,
        })
    }

    /// The payments in a file of opening usage, each with its row of the report. A row's id derives
    /// from what it says, so importing it again adds nothing.
    pub fn import(
        config: &Config,
        workspace: WorkspaceId,
        csv: &str,
        dry_run: bool,
        now: Micros,
    ) -> Result<(Vec<Self>, ImportReport)> {
        let table = Table::read(csv, &USAGE)?;
        let calendar = Calendar::new(config.policy.terms.calendar.as_ref())?;
        if table.rows().count() > IMPORT_ROWS_MAX {
            return Err(Refusal::invalid(
                "csv",
                format!("it has over {IMPORT_ROWS_MAX} rows; split it, or add its rows up by day"),
            ));
        }
        let mut import = Import::new(&table);
        let mut payments = Vec::new();
        let mut repeats = BTreeMap::new();
        import.each_row(&table, |import, row| {
            let agent = config.agent(&row.text("agent"))?.agent.name.clone();
            let time = calendar.read_time("date", &row.text("date"))?;
            if time > now {
                return Err(Refusal::invalid("date", "it is in the future"));
            }
            let quantities = row
                .list("quantities", &[';', '|'])
                .into_iter()
                .map(|text| money::parse_quantity("quantities", &text));
            let request = Request::read(&RequestSpendRequest {
                idempotency_key: "row".into(),
                tool: row.text("tool"),
                amount: Some(Money {
                    value: row.decimal("amount")?,
                    currency: row.text("currency"),
                }),
                payee: row.text("payee"),
                destination: row.identifier("destination")?,
                reference: row.identifier("reference")?,
                quantities: quantities.collect::<Result<_>>()?,
                ..RequestSpendRequest::default()
            })?;
            config.policy.check_currency(&request.amount.currency)?;
            let Request { tool, amount, reference, .. } = &request;
            if text::find_tool(&config.agent(&agent)?.agent.tools, tool).is_none() {
                return Err(Refusal::invalid(
                    "tool",
                    format!("agent {agent} does not have {tool}; correct it, or grant it first"),
                ));
            }
            let payee = config.payee(&request.payee).map_or(&request.payee, |listed| &listed.name);
            let to = match config.payee(payee) {
                _ if payee.is_empty() => String::new(),
                Some(_) => format!(" to {}", text::quoted(payee)),
                None => format!(" to {}, which is not listed,", text::quoted(payee)),
            };
            let content =
                format!("{IMPORTS} {agent} {time} {tool} {amount} {payee:?} {reference:?}")
                    .to_lowercase();
            // Two rows that say the same are two payments.
            let repeat =
                repeats.entry(content.clone()).and_modify(|count| *count += 1).or_insert(0_u32);
            let id = request.spend_id(workspace, &format!("{content} {repeat}"));
            let change = format!(
                "{amount}{to} by {agent} through {tool} at {}",
                crate::window::spoken(time)
            );
            import.report.rows.push(ImportedRow {
                row: row.number(),
                name: id.to_string(),
                effect: Effect::Created.into(),
                change,
                secret: String::new(),
            });
            payments.push(Self { id, request, agent, time: Some(time) });
            Ok(())
        });
        Ok((payments, import.finish(dry_run)?.answer))
    }

    pub fn propose(&self, config: &Config, caller: &Caller, now: Micros) -> Result<Proposal> {
        let mut spend = resolve(config, &self.agent, self.id, &self.request)?;
        (spend.settled_amount, spend.settled_quantities) =
            (spend.amount.clone(), spend.quantities.clone());
        spend.authorize_time = Some(time::timestamp(self.time.unwrap_or(now)));
        spend.unrequested = true;
        let mut block = Vec::new();
        if self.time.is_some() {
            // It was not paid out of any prepaid balance.
            spend.allowance_version = 0;
            set_state(
                &mut spend,
                State::Settled,
                Reason::Imported,
                "It was paid before Outlay was in use.",
            );
        } else {
            (spend.flagged, spend.executor) = (true, caller.actor().executor);
            set_state(
                &mut spend,
                State::Settled,
                Reason::UnrequestedCharge,
                "It was paid with no request, so its agent was blocked.",
            );
            block = agents::set_blocked(config, Actor::default(), &self.agent, true)?.drafts;
        }
        let step = Step { spend: Some(spend.into()), ..self.request.first_step(config) };
        let holds = stored::adjustments(config, &step, now)?;
        let drafts = [Draft::step(caller.actor(), step, self.request.details.clone())]
            .into_iter()
            .chain(block);
        let mut proposal =
            Proposal { holds, ..Proposal::new(drafts.collect(), config.version, now) };
        // A window that the ledger has not reached would never count it.
        proposal.only_during(self.time.unwrap_or(now)..Micros::MAX);
        Ok(proposal)
    }

    /// Refuses unless this is the charge that made `stored`.
    pub fn check_repeats(&self, stored: &Stored) -> Result<()> {
        let Spend { agent, .. } = &stored.spend;
        if *agent != self.agent {
            return Err(Refusal::new(
                Reason::IdempotencyConflict,
                format!("This key names a charge to {agent}. Use a new key."),
            ));
        }
        self.request.check_repeats(stored)
    }
}
