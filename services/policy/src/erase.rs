//! Finding the details that an erasure is to remove.

use std::sync::Arc;

use futures_util::future::try_join_all;
use outlay_api::{
    Reason, Refusal, Result,
    internal::{Rows, ScanEntriesRequest, ScanSpendsRequest},
    v1::{EntryFilter, EraseDetailsRequest, EraseDetailsResponse, entry_filter::Kind},
};
use outlay_rules::{
    Caller, Config,
    admin::{Edit, erasure},
    page, query,
};
use outlay_runtime::Context;

use crate::Author;

pub async fn details(
    author: Arc<Author>,
    call: Context,
    request: EraseDetailsRequest,
) -> Result<EraseDetailsResponse> {
    author.admit(&call).await?;
    match (request.email.trim(), request.spend_ids.as_slice(), request.payee.trim()) {
        (email, [], "") if !email.is_empty() => {
            let sequences = personal(&author, &call, email).await?;
            erase(&author, &call, &request, |config, caller| {
                erasure::of_member(config, caller, email, &sequences)
            })
            .await
        }
        ("", ids, "") if (1..=erasure::SPENDS_MAX).contains(&ids.len()) => {
            let spends =
                try_join_all(ids.iter().map(|id| author.steps(call.workspace, id))).await?;
            erase(&author, &call, &request, |config, caller| closed(config, caller, &spends)).await
        }
        ("", [], payee) if !payee.is_empty() => {
            let filter = EntryFilter { payee: payee.into(), ..Default::default() };
            let filter =
                Some(author.read(&call, |config, _| query::resolve(config, Some(&filter))).await?);
            // Any step, and not the last, so that a spend that moves on meanwhile is not passed over.
            let after = page::position(&request.page_token)?.unwrap_or_default();
            let scan = ScanSpendsRequest { filter, after, limit: 1000, ..Default::default() };
            let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
            let erased = erase(&author, &call, &request, |config, caller| {
                erasure::of_spends(config, caller, &scanned.spends)
            })
            .await?;
            Ok(EraseDetailsResponse {
                next_page_token: page::next(scanned.more, scanned.reached),
                ..erased
            })
        }
        _ => {
            Err(Refusal::invalid("email", "name one of: a former member, 1 to 100 spends, a payee"))
        }
    }
}

fn closed(config: &Config, caller: &Caller, spends: &[Rows]) -> Result<Edit<EraseDetailsResponse>> {
    let edit = erasure::of_spends(config, caller, spends)?;
    match edit.answer.open_spend_ids.first() {
        Some(id) => Err(Refusal::new(
            Reason::WrongState,
            format!(
                "{id} may still be paid, so it needs its details. Cancel or reconcile it first."
            ),
        )),
        None => Ok(edit),
    }
}

async fn personal(author: &Author, call: &Context, email: &str) -> Result<Vec<i64>> {
    let member = author.read(call, |config, _| erasure::former_member(config, email)).await?;
    let mut sequences = Vec::new();
    for (only, actor) in [(Kind::Changes, ""), (Kind::Steps, &member.id)] {
        let filter =
            Some(EntryFilter { only: only.into(), actor: actor.into(), ..Default::default() });
        let mut scan = ScanEntriesRequest { filter, limit: 1000, ..Default::default() };
        loop {
            let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
            for row in &scanned.rows {
                sequences.extend(erasure::personal(&member, row)?);
            }
            scan.after = scanned.reached;
            if !scanned.more {
                break;
            }
        }
    }
    Ok(sequences)
}

async fn erase(
    author: &Arc<Author>,
    call: &Context,
    request: &EraseDetailsRequest,
    rule: impl Fn(&Config, &Caller) -> Result<Edit<EraseDetailsResponse>>,
) -> Result<EraseDetailsResponse> {
    if request.dry_run {
        return author.read(call, |config, caller| Ok(rule(config, &caller)?.answer)).await;
    }
    author.edit(call, |config, caller, _| rule(config, caller)).await
}
