//! Bringing a book up to the head that the database has.

use std::{ops::RangeInclusive, sync::Arc};

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::Snapshot,
    v1::{Entry, change::Subject},
};
use outlay_proof::tree;
use outlay_rules::{
    History, Totals,
    entry::{self, Touched},
    policy::Policy,
};
use prost::Message;

use crate::{
    book::Book,
    store::{Head, Store},
};

/// Starts from the book in memory, else from the snapshot, else from nothing. The first two are
/// trusted only if the entries since lead from their hash to the head's.
pub async fn load(store: &Store, workspace: WorkspaceId, known: Option<Book>) -> Result<Book> {
    let snapshot = if known.is_none() { store.snapshot(workspace).await? } else { None };
    let head = store.head(workspace).await?;
    let mut policy =
        known.as_ref().map(|book| Arc::clone(book.totals.policy())).unwrap_or_default();
    if !head.is_under(&policy) {
        policy = Arc::new(read_policy(store, workspace, &head, &policy).await?);
    }

    let restored = snapshot.and_then(|bytes| restore(workspace, &bytes, &policy, &head));
    let witnessed = known.as_ref().map_or(0, |book| book.head.time.max(book.witnessed));
    if let Some(mut book) = known.or(restored) {
        if follow(store, &mut book, &policy, &head).await? {
            return Ok(book);
        }
        tracing::error!(%workspace, "the stored ledger does not continue the one seen before");
    }
    let mut book =
        Book::new(workspace, Head::default(), Totals::new(Arc::default(), 0)?, head.version);
    book.witnessed = witnessed;
    book.is_damaged = !follow(store, &mut book, &policy, &head).await?;
    Ok(book)
}

fn restore(
    workspace: WorkspaceId,
    bytes: &[u8],
    policy: &Arc<Policy>,
    head: &Head,
) -> Option<Book> {
    let mut snapshot = Snapshot::decode(bytes).ok()?;
    let history = History::take_from(&mut snapshot);
    let saved =
        Head { sequence: snapshot.sequence, hash: snapshot.hash.to_vec(), ..Head::default() };
    let totals = Totals::restore(Arc::clone(policy), snapshot).ok()?;
    Some(Book { history, ..Book::new(workspace, saved, totals, head.version) })
}

/// Returns whether the book's ledger is the start of the stored one.
async fn follow(store: &Store, book: &mut Book, policy: &Arc<Policy>, head: &Head) -> Result<bool> {
    let (workspace, reached) = (book.workspace, book.head.sequence);
    if reached > head.sequence {
        return Ok(false);
    }

    // A cap added in the middle of a window starts from the ledger.
    let mut lacking = book.totals.lacking(Arc::clone(policy))?;
    if let Some(start) = lacking.earliest() {
        let first = store.first_at(workspace, start, reached).await?;
        book.unsaved += visit(store, workspace, first..=reached, |entry, _| {
            entry::step(entry).map_or(Ok(()), |step| lacking.add(step))
        })
        .await?;
    }
    book.totals.adopt(lacking);

    let (mut hash, mut is_linked) = (book.head.hash.clone(), true);
    let replayed = visit(store, workspace, reached + 1..=head.sequence, |entry, bytes| {
        is_linked &= entry.previous_hash == hash;
        hash = tree::leaf(bytes).0.into();
        let time = entry::time(entry);
        book.totals.advance(time)?;
        match entry::step(entry) {
            Some(step) => {
                book.totals.add(step).and(book.history.add(step, entry.sequence, time))?
            }
            None => book.remember(entry.sequence, Touched::by(entry)),
        }
        Ok(())
    })
    .await?;
    book.unsaved += replayed;
    book.head = head.clone();
    Ok(is_linked && hash == head.hash)
}

/// Hands each entry in a range to `each`, with its bytes, and returns how many there were.
async fn visit(
    store: &Store,
    workspace: WorkspaceId,
    range: RangeInclusive<i64>,
    mut each: impl FnMut(&Entry, &[u8]) -> Result<()>,
) -> Result<usize> {
    let (mut next, last) = range.into_inner();
    let mut visited = 0;
    while next <= last {
        let before = next;
        for (sequence, row) in store.bare_entries(workspace, next..=last).await? {
            if sequence != next {
                break;
            }
            each(&entry::decode(&row.entry)?, &row.entry)?;
            (next, visited) = (next + 1, visited + 1);
        }
        if next == before {
            return Err(Refusal::internal(format!("entry {next} of {workspace} is missing")));
        }
    }
    Ok(visited)
}

/// Reads whatever of the policy and the allowance is newer than `known`.
async fn read_policy(
    store: &Store,
    workspace: WorkspaceId,
    head: &Head,
    known: &Policy,
) -> Result<Policy> {
    let missing = |version| {
        Refusal::internal(format!("entry {version} of {workspace} is not what its head says"))
    };
    let (version, mut terms) = (head.policy_version, Default::default());
    if version != 0 {
        visit(store, workspace, version..=version, |entry, _| {
            let Some(Subject::Policy(stored)) = entry::subject(entry).cloned() else {
                return Err(missing(version));
            };
            terms = stored;
            Ok(())
        })
        .await?;
    }
    let mut allowance = Some(known.allowance.clone())
        .filter(|known| known.version <= head.allowance)
        .unwrap_or_default();
    while allowance.version < head.allowance {
        let before = allowance.version;
        for (_, row) in store.allowances(workspace, before + 1..=head.allowance).await? {
            allowance.apply(&entry::decode(&row.entry)?)?;
        }
        if allowance.version == before {
            return Err(missing(head.allowance));
        }
    }
    Policy::compile(version, terms, allowance)
}
