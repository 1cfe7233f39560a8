//! The reads that need no book: stored entries, by spend or by page.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, SpendId, WorkspaceId,
    internal::*,
    time::Micros,
    v1::{Spend, entry_filter::Kind},
};
use outlay_rules::{entry, page};
use outlay_runtime::{
    Context,
    batch::{Batcher, answer},
};
use prost::Message;

use crate::{
    Ledger,
    scan::{self, Scan},
    store::{PAGE_BYTES_MAX, Placed, Reading, Store},
};

/// How many entries a page of payable spends looks at before it returns what it has.
const SCAN_MAX: i64 = 50_000;
const SCAN_CHUNK: i64 = 1000;
/// Few enough that a chunk of the largest spends is a few megabytes.
const SPENDS_CHUNK: usize = 32;

/// Reads the spends that are being asked for at once in one statement.
pub struct SpendReader(Batcher<(WorkspaceId, SpendId), Result<Vec<Row>>>);

impl SpendReader {
    pub fn spawn(store: Store) -> Self {
        Self(Batcher::spawn(move |batch| {
            let store = store.clone();
            async move {
                let ids: Vec<SpendId> = batch.iter().map(|&((_, id), _)| id).collect();
                let found = store.spends(&ids).await;
                for (key, to) in batch {
                    let rows =
                        found.as_ref().map(|found| found.get(&key).cloned().unwrap_or_default());
                    answer(to, rows.map_err(Refusal::clone));
                }
            }
        }))
    }
}

pub async fn changes(
    ledger: Arc<Ledger>,
    call: Context,
    request: ReadChangesRequest,
) -> Result<Rows> {
    ledger.store.changes(call.workspace, request.after).await.map(rows)
}

pub async fn spend(ledger: Arc<Ledger>, call: Context, request: ReadSpendRequest) -> Result<Rows> {
    let rows = ledger.spends.0.ask((call.workspace, request.id.parse()?)).await??;
    Ok(Rows { rows })
}

pub async fn entries(
    ledger: Arc<Ledger>,
    call: Context,
    request: ScanEntriesRequest,
) -> Result<ScanEntriesResponse> {
    let ScanEntriesRequest { filter, after, before, limit, newest_first, bare } = request;
    let filter = filter.unwrap_or_default();
    let size = page::size(limit)?;
    let reading = Reading { bare, last_steps_at: None };
    let found =
        Scan { workspace: call.workspace, filter, after, before, newest_first, size, reading }
            .run(&ledger)
            .await?;
    Ok(ScanEntriesResponse {
        rows: rows(found.rows).rows,
        reached: found.reached,
        more: found.more,
    })
}

pub async fn period(
    ledger: Arc<Ledger>,
    call: Context,
    request: FindPeriodRequest,
) -> Result<FindPeriodResponse> {
    scan::period(&ledger.store, call.workspace, &request.filter.unwrap_or_default()).await
}

pub async fn by_sequence(
    ledger: Arc<Ledger>,
    call: Context,
    request: ReadEntriesRequest,
) -> Result<ScanEntriesResponse> {
    let (placed, last) = match request.sequences.last() {
        Some(&last) => {
            (ledger.store.read(call.workspace, &request.sequences, Reading::default()).await?, last)
        }
        None => (
            ledger.store.entries(call.workspace, request.first..=request.last).await?,
            request.last,
        ),
    };
    let reached = placed.last().map_or(last, |&(sequence, _)| sequence);
    Ok(ScanEntriesResponse { rows: rows(placed).rows, reached, more: reached < last })
}

pub async fn spends(
    ledger: Arc<Ledger>,
    call: Context,
    request: ScanSpendsRequest,
) -> Result<ScanSpendsResponse> {
    let ScanSpendsRequest { filter, after, before, limit, by_last_step, as_of } = request;
    let (workspace, mut filter) = (call.workspace, filter.unwrap_or_default());
    filter.only = filter.only.max(Kind::Steps.into());
    // A spend that takes a step during the scan would otherwise move ahead of it, and be missed.
    let as_of = match as_of {
        None if by_last_step => Some(ledger.store.head(workspace).await?.sequence),
        given => given,
    };
    let reading = Reading { bare: true, last_steps_at: as_of };
    let found = Scan {
        workspace,
        filter,
        after,
        before,
        newest_first: by_last_step,
        size: page::size(limit)?,
        reading,
    }
    .run(&ledger)
    .await?;
    let (mut spends, mut bytes) = (Vec::new(), 0);
    for steps in found.rows.chunks(SPENDS_CHUNK) {
        let ids = steps
            .iter()
            .map(|(_, row)| decode_spend(row)?.id.parse())
            .collect::<Result<Vec<_>>>()?;
        let mut whole = ledger.store.spends(&ids).await?;
        for (&(sequence, _), id) in steps.iter().zip(ids) {
            bytes += spends
                .push_mut(Rows { rows: whole.remove(&(workspace, id)).unwrap_or_default() })
                .encoded_len();
            if bytes >= PAGE_BYTES_MAX {
                return Ok(ScanSpendsResponse { spends, reached: sequence, more: true, as_of });
            }
        }
    }
    Ok(ScanSpendsResponse { spends, reached: found.reached, more: found.more, as_of })
}

pub async fn open_spends(
    ledger: Arc<Ledger>,
    call: Context,
    request: ScanOpenRequest,
) -> Result<Rows> {
    let after = (request.after_due, request.after_sequence);
    ledger.store.open_steps(call.workspace, after, request.due_by, SCAN_CHUNK).await.map(rows)
}

pub async fn payable(
    ledger: Arc<Ledger>,
    call: Context,
    request: ScanPayableRequest,
) -> Result<ScanEntriesResponse> {
    let (store, workspace) = (&ledger.store, call.workspace);
    let last = store.head(workspace).await?.sequence;
    let after = match request.after {
        Some(after) => after.clamp(0, last),
        None => store.first_at(workspace, request.since, last).await? - 1,
    };
    let end = if request.approved_only { last } else { last.min(after + SCAN_MAX) };
    let placed = store.payable_steps(workspace, after + 1..=end, request.approved_only).await?;
    let reached = placed.last().map_or(end, |&(sequence, _)| sequence);
    Ok(ScanEntriesResponse { rows: rows(placed).rows, reached, more: reached < last })
}

pub async fn attempt(
    ledger: Arc<Ledger>,
    call: Context,
    request: FindAttemptRequest,
) -> Result<FindAttemptResponse> {
    let id = ledger.store.redeemed_by(call.workspace, &request.attempt_digest).await?;
    Ok(FindAttemptResponse { id: id.map(|id| id.to_string()).unwrap_or_default() })
}

pub async fn votes(
    ledger: Arc<Ledger>,
    call: Context,
    request: ScanVotesRequest,
) -> Result<ScanEntriesResponse> {
    let (store, workspace) = (&ledger.store, call.workspace);
    let first =
        store.first_at(workspace, request.since, store.head(workspace).await?.sequence).await?;
    let placed = store.votes(workspace, request.after.max(first - 1)).await?;
    let reached = placed.last().map(|&(sequence, _)| sequence);
    Ok(ScanEntriesResponse {
        rows: rows(placed).rows,
        reached: reached.unwrap_or_default(),
        more: reached.is_some(),
    })
}

/// Also moves each head's `due` past the spends that have closed, so that none is looked at twice.
pub async fn due_workspaces(
    ledger: Arc<Ledger>,
    _: Context,
    _: ListDueRequest,
) -> Result<ListDueResponse> {
    let (store, now) = (&ledger.store, ledger.clock.now());
    let mut workspaces = Vec::new();
    for (workspace, head) in store.due_heads(now).await? {
        let first = store.open_steps(workspace, (0, 0), Micros::MAX, 1).await?;
        // One workspace's bad row must not stop the others' expiries.
        let Ok(spend) = first.first().map(|(_, row)| decode_spend(row)).transpose() else {
            continue;
        };
        let due = spend.as_ref().and_then(entry::due).unwrap_or(Micros::MAX);
        if store.advance_due(workspace, &head, due).await.is_ok() && due <= now {
            workspaces.push(workspace.0);
        }
    }
    Ok(ListDueResponse { workspaces })
}

fn decode_spend(row: &Row) -> Result<Spend> {
    Ok(*entry::into_step(entry::decode(&row.entry)?)?.spend.unwrap_or_default())
}

fn rows(placed: Vec<Placed>) -> Rows {
    Rows { rows: placed.into_iter().map(|(_, row)| row).collect() }
}
