//! Finding a page of the entries that match a filter. The index only suggests: each entry that it
//! names is read and matched.

use std::ops::RangeInclusive;

use outlay_api::{
    Result, WorkspaceId,
    internal::{FindPeriodResponse, ReadTotalsRequest},
    time,
    v1::EntryFilter,
};
use outlay_proof::Damage;
use outlay_rules::{
    History, entry,
    query::{Filter, read_postings},
};

use crate::{
    Ledger,
    index::SEGMENT_MAX,
    store::{PAGE_BYTES_MAX, Placed, Reading, Store},
};

/// How many entries a page reads before it returns what it has.
const READ_MAX: usize = 20_000;
const CHUNK_MAX: usize = 1000;
/// So few entries are read without asking the index.
const DIRECT_MAX: i64 = 256;
/// The stretch that the index is asked about grows eightfold, so a rare term takes few reads.
const STRETCHES: RangeInclusive<i64> = SEGMENT_MAX..=64 * SEGMENT_MAX;

pub struct Scan {
    pub workspace: WorkspaceId,
    pub filter: EntryFilter,
    pub after: i64,
    pub before: Option<i64>,
    pub newest_first: bool,
    pub size: usize,
    pub reading: Reading,
}

pub struct Found {
    pub rows: Vec<Placed>,
    /// The last sequence that was looked at.
    pub reached: i64,
    pub more: bool,
}

/// Where the sequences that may match come from.
enum Source {
    Every,
    Listed(Vec<i64>),
    /// The index, up to this sequence, and every entry after it.
    Index(i64),
}

pub async fn period(
    store: &Store,
    workspace: WorkspaceId,
    filter: &EntryFilter,
) -> Result<FindPeriodResponse> {
    let head = store.head(workspace).await?.sequence;
    let mut period = FindPeriodResponse { first: 1, last: head, head };
    if let Some(since) = filter.since_time {
        period.first = store.first_at(workspace, time::micros(since), head).await?;
    }
    if let Some(until) = filter.until_time {
        period.last = store.first_at(workspace, time::micros(until), head).await? - 1;
    }
    Ok(period)
}

impl Scan {
    pub async fn run(&self, ledger: &Ledger) -> Result<Found> {
        let filter = Filter::new(&self.filter)?;
        let period = period(&ledger.store, self.workspace, &self.filter).await?;
        let first = period.first.max(self.after.min(period.head) + 1);
        let last = period.last.min(self.before.map_or(i64::MAX, |before| before.max(1) - 1));
        let last = last.min(self.reading.last_steps_at.unwrap_or(last));
        let source = self.source(ledger, &filter, last - first, period.head).await?;

        let mut found = Found {
            rows: Vec::new(),
            reached: if self.newest_first { last + 1 } else { first - 1 },
            more: first <= last,
        };
        let (mut length, mut read, mut bytes) = (*STRETCHES.start(), 0, 0);
        let end = if self.newest_first { first } else { last };
        while found.more {
            let stretch = match self.newest_first {
                true => first.max(found.reached - length)..=found.reached - 1,
                false => found.reached + 1..=last.min(found.reached + length),
            };
            let (candidates, edge) = self.candidates(ledger, &filter, &source, stretch).await?;
            let mut candidates = candidates.as_slice();
            while !candidates.is_empty() {
                let chunk = &candidates[..candidates.len().min(self.size.max(read).min(CHUNK_MAX))];
                let rows = ledger.store.read(self.workspace, chunk, self.reading).await?;
                let size: usize =
                    rows.iter().map(|(_, row)| row.entry.len() + row.details.len()).sum();
                let covered = match rows.last() {
                    Some((last, _)) if size >= PAGE_BYTES_MAX => {
                        chunk.iter().take_while(|sequence| *sequence != last).count() + 1
                    }
                    _ => chunk.len(),
                };
                if rows.len() < covered && self.reading.last_steps_at.is_none() {
                    let missing =
                        chunk.iter().find(|due| !rows.iter().any(|(sequence, _)| sequence == *due));
                    return Err(Damage::Dropped(missing.copied().unwrap_or_default()).into());
                }
                for (sequence, row) in rows {
                    if filter.matches_all() || filter.matches(&entry::decode(&row.entry)?)? {
                        bytes += row.entry.len() + row.details.len();
                        found.rows.push((sequence, row));
                    }
                    if found.rows.len() == self.size || bytes >= PAGE_BYTES_MAX {
                        return Ok(Found { reached: sequence, more: sequence != end, ..found });
                    }
                }
                found.reached = chunk[covered - 1];
                read += covered;
                candidates = &candidates[covered..];
                if read >= READ_MAX {
                    return Ok(Found { more: found.reached != end, ..found });
                }
            }
            found.reached = edge;
            found.more = edge != end;
            length = (8 * length).min(*STRETCHES.end());
        }
        Ok(found)
    }

    async fn source(
        &self,
        ledger: &Ledger,
        filter: &Filter,
        length: i64,
        head: i64,
    ) -> Result<Source> {
        if let Some(as_of) = self.reading.last_steps_at
            && History::lists(self.filter.state())
        {
            let request = ReadTotalsRequest { waiting_in: self.filter.state, ..Default::default() };
            let waiting = ledger.sequencer.read(self.workspace, request).await?.waiting;
            let (mut listed, newer): (Vec<_>, Vec<_>) =
                waiting.into_iter().partition(|&sequence| sequence <= as_of);
            listed.extend(ledger.store.steps_as_of(self.workspace, &newer, as_of).await?);
            return Ok(Source::Listed(listed));
        } else if filter.matches_all() || length <= DIRECT_MAX {
            return Ok(Source::Every);
        }
        Ok(Source::Index(ledger.indexer.cover(self.workspace, head).await?.last))
    }

    /// The sequences that may match at the near end of a stretch, in order, and how far that reaches.
    async fn candidates(
        &self,
        ledger: &Ledger,
        filter: &Filter,
        source: &Source,
        stretch: RangeInclusive<i64>,
    ) -> Result<(Vec<i64>, i64)> {
        let (mut first, mut last) = stretch.into_inner();
        let indexed = if let Source::Index(indexed) = source { *indexed } else { 0 };
        let near = if self.newest_first { last } else { first };
        let mut sequences = match source {
            Source::Listed(listed) => listed.clone(),
            _ if near <= indexed => {
                last = last.min(indexed);
                self.look_up(&ledger.store, filter, first..=last).await?
            }
            _ => {
                let length = i64::try_from(CHUNK_MAX).unwrap_or(1);
                (first, last) =
                    (first.max(indexed + 1).max(near - length + 1), last.min(near + length - 1));
                (first..=last).collect()
            }
        };
        sequences.retain(|sequence| (first..=last).contains(sequence));
        sequences.sort_unstable();
        if self.newest_first {
            sequences.reverse();
        }
        Ok((sequences, if self.newest_first { first } else { last }))
    }

    async fn look_up(
        &self,
        store: &Store,
        filter: &Filter,
        stretch: RangeInclusive<i64>,
    ) -> Result<Vec<i64>> {
        let mut common = None::<Vec<i64>>;
        for names in filter.clauses() {
            let mut sequences = Vec::new();
            for (_, last, list) in store
                .index_rows(self.workspace, &names, *stretch.start()..=stretch.end() + SEGMENT_MAX)
                .await?
            {
                let is_common = |sequence: &i64| {
                    common.as_ref().is_none_or(|common| common.binary_search(sequence).is_ok())
                };
                sequences.extend(
                    read_postings(last, &list)?
                        .filter(|sequence| stretch.contains(sequence) && is_common(sequence)),
                );
            }
            sequences.sort_unstable();
            if common.insert(sequences).len() <= self.size {
                break;
            }
        }
        let mut sequences = common.unwrap_or_default();
        if let Some(spend) = filter.spend {
            sequences.extend(store.steps_of(self.workspace, spend).await?);
            sequences.sort_unstable();
            sequences.dedup();
        }
        Ok(sequences)
    }
}
