//! Exports, a page at a time. The period is fixed at the first page.

use std::sync::Arc;

use futures_util::future::try_join_all;
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{
        ExportPosition, FindPeriodRequest, ProveRequest, ReadEntriesRequest, Row,
        ScanEntriesRequest, ScanEntriesResponse,
    },
    v1::{export_ledger_request::Format, *},
};
use outlay_proof::line;
use outlay_rules::{
    Config, page,
    query::{
        self, receipt,
        spreadsheet::{self, Spreadsheet},
    },
};
use outlay_runtime::{Context, Page};
use prost::Message;

use crate::{Author, entries};

const CHECKPOINTS_MAX: usize = 100;
/// A page is this many parts, so that one is read while another is written out.
const PARTS: i64 = 4;
const PART_ENTRIES: i64 = 1000;
/// Well inside the 4 MiB that a gRPC client takes by default.
const MESSAGE_BYTES_MAX: usize = 1024 * 1024;

pub async fn page(
    author: Arc<Author>,
    call: Context,
    request: ExportLedgerRequest,
) -> Result<Page<ExportLedgerRequest>> {
    let filter =
        author.read(&call, |config, _| query::resolve(config, request.filter.as_ref())).await?;
    let format = Format::try_from(request.format)
        .map_err(|_| Refusal::invalid("format", "give jsonl, csv, payments_csv or bytes"))?
        .max(Format::Jsonl);
    let sizes = checkpoint_sizes(call.workspace, &request.checkpoints)?;
    let (mut at, mut texts) = match request.resume_token.as_str() {
        "" => (
            begin(&author, call.workspace, format, &filter, &sizes).await?,
            Vec::from_iter(headings(format)),
        ),
        token => (read_token(token)?, Vec::new()),
    };
    let mut messages = Vec::new();
    if at.reached < at.last && format == Format::Bytes {
        let bare = |_, read: ScanEntriesResponse| async move {
            Ok(ExportLedgerResponse {
                lines: read.rows.iter().map(line::bare).collect(),
                ..Default::default()
            })
        };
        (messages, at.reached) = in_parts(&author, call.workspace, &at, bare).await?;
    } else if at.reached < at.last {
        texts.extend(match format {
            Format::Csv => vec![entry_rows(&author, &call, filter, &mut at).await?],
            Format::PaymentsCsv => vec![payment_rows(&author, &call, &request, &mut at).await?],
            _ => lines(&author, &call, sizes, &mut at).await?,
        });
    }
    // Only the last piece of a page says that the export may go on from after it.
    let resume_token =
        if at.reached < at.last { hex::encode(at.encode_to_vec()) } else { String::new() };
    let (done, total) = (at.reached + 1 - at.first, at.last + 1 - at.first);

    messages.extend(
        texts
            .into_iter()
            .flat_map(pieces)
            .map(|text| ExportLedgerResponse { text, ..Default::default() }),
    );
    messages
        .push(ExportLedgerResponse { resume_token: resume_token.clone(), ..Default::default() });
    messages.iter_mut().for_each(|message| (message.done, message.total) = (done, total));
    Ok(Page {
        messages,
        next: (at.reached < at.last).then_some(ExportLedgerRequest { resume_token, ..request }),
    })
}

async fn begin(
    author: &Author,
    workspace: WorkspaceId,
    format: Format,
    filter: &EntryFilter,
    sizes: &[i64],
) -> Result<ExportPosition> {
    if matches!(format, Format::Jsonl | Format::Bytes) && !query::Filter::new(filter)?.matches_all()
    {
        return Err(Refusal::invalid(
            "filter",
            "JSON Lines and bytes have no gaps, so they take only a period; use CSV, or list the entries",
        ));
    }
    let mut checkpoint = None;
    if format == Format::Jsonl {
        // A damaged ledger is still exported, so that it can be compared with an older checkpoint.
        checkpoint = match author.parts.ledger.call(workspace, &ProveRequest::default()).await {
            Err(refusal) if refusal.reason() == Reason::LedgerDamaged => None,
            proved => proved?.checkpoint,
        };
    }
    let period = author
        .parts
        .ledger
        .call(workspace, &FindPeriodRequest { filter: Some(filter.clone()) })
        .await?;
    let size = checkpoint.as_ref().map_or(period.head, |checkpoint| checkpoint.size);
    if let Some(larger) = sizes.iter().find(|&&asked| asked > size) {
        return Err(Refusal::new(
            Reason::LedgerDamaged,
            format!("A checkpoint covers {larger} entries, and the ledger has only {size}."),
        ));
    }
    let (mut first, mut last) = (period.first, period.last.min(size).max(period.first - 1));
    // A period with no entry is proved by one beside it.
    if last < first && format == Format::Jsonl {
        (first, last) = (last.clamp(1, size), last.clamp(1, size));
    }
    Ok(ExportPosition { first, last, reached: first - 1, checkpoint })
}

async fn lines(
    author: &Author,
    call: &Context,
    sizes: Vec<i64>,
    at: &mut ExportPosition,
) -> Result<Vec<String>> {
    let (position, sizes, form) = (&*at, &sizes, line::form()?);
    let write = |first, read: ScanEntriesResponse| async move {
        let mut lines: Vec<_> = read.rows.iter().map(line::bare).collect();
        if let Some(line) = lines.first_mut().filter(|_| first == position.first && first > 1) {
            line.opening = Some(opening(author, call.workspace, first).await?);
        }
        if let Some(line) = lines.last_mut().filter(|_| read.reached == position.last) {
            line.closing = Some(closing(author, call, position, sizes.clone()).await?);
        }
        // Off the thread that decides spends.
        let writing = tokio::task::spawn_blocking(move || {
            let mut text = Vec::with_capacity(2 * MESSAGE_BYTES_MAX);
            for line in &lines {
                line::write(form, line, &mut text)?;
                text.push(b'\n');
            }
            String::from_utf8(text).map_err(Refusal::internal)
        });
        writing.await.map_err(Refusal::internal)?
    };
    let texts;
    (texts, at.reached) = in_parts(author, call.workspace, position, write).await?;
    Ok(texts)
}

/// Reads the next page's parts at once, and returns what `make` made of each, and how far they reach.
async fn in_parts<T, F: Future<Output = Result<T>>>(
    author: &Author,
    workspace: WorkspaceId,
    at: &ExportPosition,
    make: impl Fn(i64, ScanEntriesResponse) -> F + Copy,
) -> Result<(Vec<T>, i64)> {
    let firsts = (0..PARTS).map(|part| at.reached + 1 + part * PART_ENTRIES);
    let parts = firsts.filter(|&first| first <= at.last).map(|first| async move {
        let last = at.last.min(first + PART_ENTRIES - 1);
        let read = author
            .parts
            .ledger
            .call(workspace, &ReadEntriesRequest { first, last, ..Default::default() })
            .await?;
        Ok::<_, Refusal>((read.reached, read.more, make(first, read).await?))
    });
    let (mut made, mut reached) = (Vec::new(), at.reached);
    for (end, is_short, part) in try_join_all(parts).await? {
        made.push(part);
        reached = end;
        if is_short {
            break;
        }
    }
    Ok((made, reached))
}

async fn opening(author: &Author, workspace: WorkspaceId, first: i64) -> Result<Opening> {
    let proved = author
        .parts
        .ledger
        .call(
            workspace,
            &ProveRequest { size: first, subtrees_of: first - 2, ..Default::default() },
        )
        .await?;
    Ok(Opening {
        previous_entry: entry(author, workspace, first - 1).await?.entry,
        subtrees: proved.subtrees,
    })
}

async fn closing(
    author: &Author,
    call: &Context,
    at: &ExportPosition,
    mut old_sizes: Vec<i64>,
) -> Result<Closing> {
    let Some(Checkpoint { note, size, .. }) = at.checkpoint.clone() else {
        return Ok(Closing::default());
    };
    let mut closing = Closing { checkpoint: note, ..Closing::default() };
    if at.last < size {
        closing.next_entry = entry(author, call.workspace, at.last + 1).await?.entry;
        old_sizes.push(at.last + 1);
    }
    closing.consistency = author
        .parts
        .ledger
        .call(call.workspace, &ProveRequest { size, old_sizes, ..Default::default() })
        .await?
        .consistency;
    let erasures = author
        .read(call, |config, _| Ok(receipt::later_erasures(config, &(at.first..=at.last))))
        .await?;
    if !erasures.is_empty() {
        closing.erasures.push(author.receipt(call.workspace, erasures).await?);
    }
    Ok(closing)
}

async fn entry(author: &Author, workspace: WorkspaceId, sequence: i64) -> Result<Row> {
    author
        .entries(workspace, &[sequence])
        .await?
        .pop()
        .ok_or_else(|| outlay_proof::Damage::Dropped(sequence).into())
}

async fn entry_rows(
    author: &Author,
    call: &Context,
    filter: EntryFilter,
    at: &mut ExportPosition,
) -> Result<String> {
    let filter = Some(EntryFilter { since_time: None, until_time: None, ..filter });
    let scan = ScanEntriesRequest {
        filter,
        after: at.reached,
        before: Some(at.last + 1),
        limit: 1000,
        ..Default::default()
    };
    let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
    at.reached = if scanned.more { scanned.reached } else { at.last };
    let write = |config: &Config, _| {
        let mut sheet = Spreadsheet::default();
        scanned
            .rows
            .iter()
            .try_for_each(|row| sheet.add_entry(config, outlay_rules::record(config, row)?))?;
        sheet.finish()
    };
    author.read(call, write).await
}

async fn payment_rows(
    author: &Author,
    call: &Context,
    request: &ExportLedgerRequest,
    at: &mut ExportPosition,
) -> Result<String> {
    let filter = request.filter.clone().map(|filter| EntryFilter { since_time: None, ..filter });
    let listed = entries::payments(
        author,
        call,
        ListPaymentsRequest { filter, page_size: 1000, page_token: page::token(at.reached) },
    )
    .await?;
    at.reached = page::position(&listed.next_page_token)?.unwrap_or(at.last).min(at.last);
    let write = |config: &Config, _| {
        let mut sheet = Spreadsheet::default();
        listed
            .payments
            .into_iter()
            .filter(|payment| payment.sequence <= at.last)
            .try_for_each(|payment| sheet.add_payment(config, payment))?;
        sheet.finish()
    };
    author.read(call, write).await
}

fn headings(format: Format) -> Option<String> {
    match format {
        Format::Csv => Some(spreadsheet::entry_headings()),
        Format::PaymentsCsv => Some(spreadsheet::payment_headings()),
        Format::Jsonl | Format::Bytes | Format::Unspecified => None,
    }
}

fn pieces(mut text: String) -> Vec<String> {
    let mut pieces = Vec::new();
    while text.len() > 2 * MESSAGE_BYTES_MAX {
        pieces.push(text.split_off(text.floor_char_boundary(text.len() - MESSAGE_BYTES_MAX)));
    }
    pieces.push(text);
    pieces.reverse();
    pieces
}

fn checkpoint_sizes(workspace: WorkspaceId, notes: &[String]) -> Result<Vec<i64>> {
    if notes.len() > CHECKPOINTS_MAX {
        return Err(Refusal::invalid("checkpoints", format!("give at most {CHECKPOINTS_MAX}")));
    }
    let size = |note: &String| match outlay_proof::Checkpoint::claimed_by(note) {
        Ok(checkpoint) if checkpoint.origin == outlay_proof::origin(workspace) => {
            Ok(checkpoint.size.cast_signed())
        }
        Ok(_) => Err(Refusal::invalid("checkpoints", "one is of another workspace")),
        Err(problem) => Err(Refusal::invalid("checkpoints", problem)),
    };
    notes.iter().map(size).collect()
}

fn read_token(token: &str) -> Result<ExportPosition> {
    let position = hex::decode(token).ok().and_then(|bytes| ExportPosition::decode(&*bytes).ok());
    let is_sound = |at: &ExportPosition| {
        0 < at.first && at.first - 1 <= at.reached && at.reached < at.last && at.last < 1 << 62
    };
    position.filter(is_sound).ok_or_else(|| {
        Refusal::invalid(
            "resume_token",
            "it is not one that an export gave; leave it out to start again",
        )
    })
}
