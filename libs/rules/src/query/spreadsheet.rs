//! Entries and payments as CSV, in which no one's text can become a formula or steer a terminal.

use std::borrow::Cow;

use outlay_api::{
    Refusal, Result,
    v1::{Money, Payment, Record, Spend},
    visible,
};

use crate::{Config, entry, summary};

const SPEND_HEADINGS: &str = "spend_id,state,reason,agent,sponsor,tool,payee,destination,amount,currency,settled_amount,refunded_amount,reference,approvers,policy_version,executor";

pub struct Spreadsheet(csv::Writer<Vec<u8>>);

pub fn entry_headings() -> String {
    format!("sequence,time,actor,summary,{SPEND_HEADINGS},memo,note,arguments\n")
}

pub fn payment_headings() -> String {
    format!(
        "sequence,time,paid_amount,allowed_by,{SPEND_HEADINGS},policy_author,policy_confirmer,memo\n"
    )
}

impl Default for Spreadsheet {
    fn default() -> Self {
        Self(csv::Writer::from_writer(Vec::new()))
    }
}

impl Spreadsheet {
    pub fn add_entry(&mut self, config: &Config, record: Record) -> Result<()> {
        let entry = record.entry.unwrap_or_default();
        let details = record.details.unwrap_or_default();
        self.cells(&[
            &entry.sequence.to_string(),
            &entry.time.unwrap_or_default().to_string(),
            &record.actor,
            &record.summary,
        ])?;
        match entry::step(&entry) {
            Some(step) => self.spend(config, entry::spend(step)?)?,
            None => SPEND_HEADINGS.split(',').try_for_each(|_| self.cells(&[""]))?,
        }
        self.end(&[&details.memo, &details.note, &details.arguments])
    }

    pub fn add_payment(&mut self, config: &Config, payment: Payment) -> Result<()> {
        let spend = payment.spend.unwrap_or_default();
        self.cells(&[
            &payment.sequence.to_string(),
            &payment.pay_time.unwrap_or_default().to_string(),
            value(&payment.paid_amount),
            &payment.allowed_by,
        ])?;
        self.spend(config, &spend)?;
        self.end(&[&payment.policy_author, &payment.policy_confirmer, &spend.memo])
    }

    pub fn finish(self) -> Result<String> {
        String::from_utf8(self.0.into_inner().map_err(Refusal::internal)?)
            .map_err(Refusal::internal)
    }

    fn spend(&mut self, config: &Config, spend: &Spend) -> Result<()> {
        let currency = spend.amount.as_ref().map_or("", |sum| &sum.currency);
        self.cells(&[
            &spend.id,
            spend.state().as_str_name(),
            spend.reason().as_str_name(),
            &spend.agent,
            &config.email(&spend.sponsor_id),
        ])?;
        self.cells(&[
            &spend.tool,
            &spend.payee,
            &spend.destination,
            value(&spend.amount),
            currency,
        ])?;
        self.cells(&[
            value(&spend.settled_amount),
            value(&spend.refunded_amount),
            &spend.reference,
        ])?;
        self.cells(&[
            &summary::approvers(config, spend),
            &spend.policy_version.to_string(),
            &spend.executor,
        ])
    }

    fn cells(&mut self, texts: &[&str]) -> Result<()> {
        texts
            .iter()
            .try_for_each(|text| self.0.write_field(&*cell(text)))
            .map_err(Refusal::internal)
    }

    fn end(&mut self, texts: &[&str]) -> Result<()> {
        self.cells(texts)?;
        self.0.write_record(None::<&[u8]>).map_err(Refusal::internal)
    }
}

fn value(sum: &Option<Money>) -> &str {
    sum.as_ref().map_or("", |sum| &sum.value)
}

/// Where lists are written with semicolons, a spreadsheet starts a cell after each of those too.
fn cell(text: &str) -> Cow<'_, [u8]> {
    let is_formula = |text: &str| {
        text.trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b';') && !is_formula(text) {
        return text.as_bytes().into();
    }
    let shown = visible::text(text);
    let parts =
        shown.split_inclusive(';').flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]);
    parts.collect::<String>().into_bytes().into()
}
