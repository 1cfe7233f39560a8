//! Totals, from the index's columns and the entries after them.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result,
    internal::{Segment, SumEntriesRequest, SumEntriesResponse},
};
use outlay_rules::query::Sums;
use outlay_runtime::Context;
use prost::Message;

use crate::{
    Ledger,
    index::{SEGMENT, SEGMENT_MAX},
    scan,
};

/// The entries whose segments are read at once: a few megabytes.
const STRIDE: i64 = 4 * SEGMENT_MAX;

pub async fn sum(
    ledger: Arc<Ledger>,
    call: Context,
    request: SumEntriesRequest,
) -> Result<SumEntriesResponse> {
    let (workspace, request) = (call.workspace, request.totals.unwrap_or_default());
    let period =
        scan::period(&ledger.store, workspace, &request.filter.clone().unwrap_or_default()).await?;
    let (mut sums, sequences) = (Sums::new(request)?, period.first..=period.last);
    let (mark, tail) = ledger.indexer.with_tail(workspace).await?;
    sums.add(&tail.builder.into_segment()?, &sequences)?;
    let (mut next, last) = (period.first, mark.last.min(period.last + SEGMENT_MAX));
    while next <= last {
        let rows = ledger
            .store
            .index_rows(workspace, &[SEGMENT.into()], next..=last.min(next + STRIDE - 1))
            .await?;
        let sequences = sequences.clone();
        // Off the thread that commits decisions.
        let adding = tokio::task::spawn_blocking(move || {
            for (_, _, data) in rows {
                sums.add(&Segment::decode(&*data).map_err(Refusal::internal)?, &sequences)?;
            }
            Ok::<_, Refusal>(sums)
        });
        (sums, next) = (adding.await.map_err(Refusal::internal)??, next + STRIDE);
    }
    Ok(SumEntriesResponse { totals: Some(sums.finish()?) })
}
