//! Questions to the ledger: entries, the live feed, totals and payments.

use std::{sync::Arc, time::Duration};

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{
        FindPeriodRequest, ReadEntriesRequest, Row, ScanEntriesRequest, ScanSpendsRequest,
        SumEntriesRequest,
    },
    v1::{entry_filter::Kind, *},
};
use outlay_rules::{Config, page, query};
use outlay_runtime::{Context, Page, Router};

use crate::Author;

/// The longest that a new entry goes unseen by a feed.
const FEED_POLL: Duration = Duration::from_millis(200);
/// A quiet feed checks its caller's authority again after this many polls.
const FEED_POLLS: u32 = 5;

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(list)
        .on(|author: Arc<Author>, call, request| async move { payments(&author, &call, request).await })
        .on(totals)
        .on_stream(watch)
}

async fn list(
    author: Arc<Author>,
    call: Context,
    request: ListEntriesRequest,
) -> Result<ListEntriesResponse> {
    let filter = Some(
        author.read(&call, |config, _| query::resolve(config, request.filter.as_ref())).await?,
    );
    let (position, newest_first) = (page::position(&request.page_token)?, request.newest_first);
    let (after, before) =
        if newest_first { (0, position) } else { (position.unwrap_or_default(), None) };
    let scan = ScanEntriesRequest {
        filter,
        after,
        before,
        limit: request.page_size,
        newest_first,
        bare: false,
    };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
    Ok(ListEntriesResponse {
        records: records(&author, &call, &scanned.rows).await?,
        next_page_token: page::next(scanned.more, scanned.reached),
        resume_token: page::next(!newest_first, scanned.reached),
    })
}

async fn watch(
    author: Arc<Author>,
    call: Context,
    request: WatchEntriesRequest,
) -> Result<Page<WatchEntriesRequest>> {
    let filter = Some(
        author.read(&call, |config, _| query::resolve(config, request.filter.as_ref())).await?,
    );
    let (ledger, position) = (&author.parts.ledger, page::position(&request.resume_token)?);
    let after = match position {
        None if request.from_now => {
            ledger.call(call.workspace, &FindPeriodRequest::default()).await?.head
        }
        _ => position.unwrap_or_default(),
    };
    let mut scan = ScanEntriesRequest { filter, after, limit: 1000, ..Default::default() };
    let mut rows = Vec::new();
    for _ in 0..FEED_POLLS {
        let scanned = ledger.call(call.workspace, &scan).await?;
        (scan.after, rows) = (scanned.reached, scanned.rows);
        if !rows.is_empty() || scanned.more || position.is_none() {
            break;
        }
        tokio::time::sleep(FEED_POLL).await;
    }
    let resume_token = page::token(scan.after);
    let mut messages = Vec::new();
    if !rows.is_empty() || position.is_none() {
        messages.push(WatchEntriesResponse {
            records: records(&author, &call, &rows).await?,
            resume_token: resume_token.clone(),
        });
    }
    Ok(Page { messages, next: Some(WatchEntriesRequest { resume_token, ..request }) })
}

/// The configuration is read again, so that it knows everyone whom these entries name.
async fn records(author: &Author, call: &Context, rows: &[Row]) -> Result<Vec<Record>> {
    author
        .read(call, |config, _| rows.iter().map(|row| outlay_rules::record(config, row)).collect())
        .await
}

async fn totals(
    author: Arc<Author>,
    call: Context,
    request: ListTotalsRequest,
) -> Result<ListTotalsResponse> {
    let totals =
        Some(author.read(&call, |config, _| query::resolve_totals(config, &request)).await?);
    let mut response = author
        .parts
        .ledger
        .call(call.workspace, &SumEntriesRequest { totals })
        .await?
        .totals
        .unwrap_or_default();
    author
        .read(&call, |config, _| {
            query::name_groups(config, &request, &mut response.totals);
            Ok(response)
        })
        .await
}

pub async fn payments(
    author: &Author,
    call: &Context,
    request: ListPaymentsRequest,
) -> Result<ListPaymentsResponse> {
    let filter =
        author.read(call, |config, _| query::resolve(config, request.filter.as_ref())).await?;
    if !matches!(filter.only(), Kind::Unspecified | Kind::Payments) {
        return Err(Refusal::invalid("only", "a report has only payments; leave it out"));
    }
    let filter = Some(EntryFilter { only: Kind::Payments.into(), ..filter });
    let after = page::position(&request.page_token)?.unwrap_or_default();
    let scan = ScanSpendsRequest { filter, after, limit: request.page_size, ..Default::default() };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
    let rows = |config: &Config, _| {
        let payment = |rows| {
            query::payments::payment(config, rows, |stored| {
                stored.into_answer(config, &author.parts.links, call.workspace)
            })
        };
        scanned.spends.iter().map(payment).collect()
    };
    Ok(ListPaymentsResponse {
        payments: author.read(call, rows).await?,
        next_page_token: page::next(scanned.more, scanned.reached),
    })
}

impl Author {
    /// The entries that have these sequences, which are in order. One that does not exist is left out.
    pub async fn entries(&self, workspace: WorkspaceId, mut sequences: &[i64]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while !sequences.is_empty() {
            let read = self
                .parts
                .ledger
                .call(
                    workspace,
                    &ReadEntriesRequest { sequences: sequences.into(), ..Default::default() },
                )
                .await?;
            rows.extend(read.rows);
            sequences =
                &sequences[sequences.partition_point(|&sequence| sequence <= read.reached)..];
        }
        Ok(rows)
    }
}
