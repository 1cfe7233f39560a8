//! The reads that need no book: stored entries, by spend or by page.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, SpendId, WorkspaceId,
    internal::{
        FindAttemptRequest, FindAttemptResponse, ListDueRequest, ListDueResponse,
        ReadChangesRequest, ReadSpendRequest, Row, Rows, ScanEntriesRequest, ScanEntriesResponse,
        ScanOpenRequest, ScanPayableRequest, ScanSpendsRequest, ScanSpendsResponse,
        ScanVotesRequest,
    },
    time::{self, Micros},
    v1::Spend,
};
use outlay_rules::{entry, page};
use outlay_runtime::{
    Context,
    batch::{Batcher, answer},
};
use prost::Message;

use crate::{
    Ledger,
    store::{PAGE_BYTES_MAX, Placed, Store},
};

/// How many entries a filtered page looks at before it returns what it has.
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
    let (store, workspace, filter) =
        (&ledger.store, call.workspace, request.filter.unwrap_or_default());
    let size = page::size(filter.page_size)?;
    let (agent, payee) = (filter.agent, filter.payee);
    let mut last = store.head(workspace).await?.sequence;
    let mut reached = request.after.clamp(0, last);
    if let Some(since) = filter.since_time {
        reached = reached.max(store.first_at(workspace, time::micros(since), last).await? - 1);
    }
    if let Some(until) = filter.until_time {
        last = store.first_at(workspace, time::micros(until), last).await? - 1;
    }

    let chunk = if agent.is_empty() && payee.is_empty() {
        size.try_into().unwrap_or(SCAN_CHUNK)
    } else {
        SCAN_CHUNK
    };
    let (mut rows, mut bytes, stop) = (Vec::new(), 0, last.min(reached + SCAN_MAX));
    'scan: while reached < stop {
        let end = stop.min(reached + chunk);
        let read = if filter.changes_only {
            store.changes(workspace, reached).await?
        } else {
            store.entries(workspace, reached + 1..=end).await?
        };
        if filter.changes_only && read.first().is_none_or(|&(sequence, _)| sequence > last) {
            reached = last;
        } else if read.is_empty() {
            return Err(Refusal::internal(format!("entry {end} of {workspace} is missing")));
        }
        for (sequence, row) in read.into_iter().take_while(|&(sequence, _)| sequence <= last) {
            reached = sequence;
            let entry = entry::decode(&row.entry)?;
            if (agent.is_empty() || entry::agent(&entry) == Some(&agent))
                && (payee.is_empty() || entry::payee(&entry).as_ref() == Some(&payee))
            {
                bytes += rows.push_mut(row).encoded_len();
                if rows.len() == size || bytes >= PAGE_BYTES_MAX {
                    break 'scan;
                }
            }
        }
    }
    Ok(ScanEntriesResponse { rows, reached, more: reached < last })
}

pub async fn spends(
    ledger: Arc<Ledger>,
    call: Context,
    request: ScanSpendsRequest,
) -> Result<ScanSpendsResponse> {
    let (store, workspace, size) = (&ledger.store, call.workspace, page::size(request.limit)?);
    let chunk =
        if request.agent.is_empty() { size.try_into().unwrap_or(SCAN_CHUNK) } else { SCAN_CHUNK };
    let (mut matches, mut next) = (Vec::new(), request.before);
    for _ in 0..SCAN_MAX / SCAN_CHUNK {
        if next == 0 || matches.len() >= size {
            break;
        }
        let steps = store.last_steps(workspace, request.state(), next, chunk).await?;
        next = steps.last().map_or(0, |&(sequence, _)| sequence);
        for (sequence, row) in steps {
            let spend = decode_spend(&row)?;
            if request.agent.is_empty() || spend.agent == request.agent {
                matches.push((sequence, spend.id.parse::<SpendId>()?));
            }
        }
    }

    let (mut spends, mut bytes) = (Vec::new(), 0);
    for matches in matches.chunks(SPENDS_CHUNK) {
        let ids: Vec<_> = matches.iter().map(|&(_, id)| id).collect();
        let mut found = store.spends(&ids).await?;
        for &(sequence, id) in matches {
            let rows = found.remove(&(workspace, id)).unwrap_or_default();
            bytes += spends.push_mut(Rows { rows }).encoded_len();
            if spends.len() == size || bytes >= PAGE_BYTES_MAX {
                return Ok(ScanSpendsResponse { spends, next: sequence });
            }
        }
    }
    Ok(ScanSpendsResponse { spends, next })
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
    Ok(entry::into_step(entry::decode(&row.entry)?)?.spend.unwrap_or_default())
}

fn rows(placed: Vec<Placed>) -> Rows {
    Rows { rows: placed.into_iter().map(|(_, row)| row).collect() }
}
