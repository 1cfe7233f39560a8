//! Payments that were made with no request: an executor's charge, and opening usage.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use outlay_api::{
    Reason, Result,
    v1::{ImportReport, ImportUsageRequest, RecordChargeRequest, Spend, imported_row::Effect},
};
use outlay_rules::{
    Moment,
    spend::{self, Unasked},
};
use outlay_runtime::{Context, Router};

use crate::{
    Author,
    propose::{Attempts, Proposed},
    workspace::admit,
};

const ROWS_IN_FLIGHT: usize = 256;

pub fn routes(router: Router<Author>) -> Router<Author> {
    router.on(charge).on(import)
}

async fn charge(author: Arc<Author>, call: Context, request: RecordChargeRequest) -> Result<Spend> {
    let asked = request.charge.unwrap_or_default();
    let charge = author
        .read(&call, |config, caller| {
            Unasked::charge(config, &caller, call.workspace, &request.agent, &asked)
        })
        .await?;
    let is_new = record(&author, &call, &charge).await?;
    let spend = author
        .step(&call, &charge.id.to_string(), |_, _, stored, _: Moment| {
            charge.check_repeats(stored).map(|()| None)
        })
        .await?;
    Ok(if is_new { spend } else { spend::replayed(spend) })
}

/// The whole file is checked before any row is written. If the call is cut short, a repeat adds the rest.
async fn import(
    author: Arc<Author>,
    call: Context,
    request: ImportUsageRequest,
) -> Result<ImportReport> {
    let now = author.parts.clock.now();
    let (payments, mut report) = author
        .read(&call, |config, _| {
            Unasked::import(config, call.workspace, &request.csv, request.dry_run, now)
        })
        .await?;
    let (author, call, workspace) = (&author, &call, &author.workspace(call.workspace));
    let rows = stream::iter(payments).map(|payment| async move {
        if !request.dry_run {
            return record(author, call, &payment).await;
        }
        match author.current(workspace, &payment.id.to_string()).await {
            Err(refusal) if refusal.reason() == Reason::NotFound => Ok(true),
            found => found.map(|_| false),
        }
    });
    let are_new: Vec<bool> = rows.buffered(ROWS_IN_FLIGHT).try_collect().await?;
    for (row, _) in report.rows.iter_mut().zip(are_new).filter(|(_, is_new)| !is_new) {
        row.set_effect(Effect::Unchanged);
    }
    Ok(report)
}

/// Returns whether it is new.
async fn record(author: &Arc<Author>, call: &Context, payment: &Unasked) -> Result<bool> {
    let workspace = author.workspace(call.workspace);
    let mut attempts = Attempts::new(&author.parts.clock);
    loop {
        attempts.begin().await?;
        let proposal = {
            let (config, now) = (workspace.config.read(), attempts.now());
            payment.propose(&config, &admit(&config, call, now)?, now)?
        };
        match author.propose(&workspace, proposal, &mut attempts).await? {
            Proposed::Confirmed(confirmed) => {
                author.withdraw_after(&workspace, &confirmed.entries).await;
                return Ok(true);
            }
            Proposed::Taken => return Ok(false),
            Proposed::Refused(refusal) => return Err(refusal),
            Proposed::Stale => author.refresh(&workspace).await?,
        }
    }
}
