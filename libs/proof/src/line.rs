//! One line of an export: an entry's hashed bytes, and the same as readable JSON.

use base64::{Engine, engine::general_purpose::STANDARD};
use outlay_api::{
    Refusal, Result,
    internal::Row,
    json::Form,
    v1::{Closing, Details, Entry, Line, Opening},
};
use outlay_rules::{canonical, entry};
use prost::{Message, bytes::Bytes};

use crate::tree::{self, Hash};

/// An entry whose readable form has been checked against its bytes.
pub struct Checked {
    pub entry: Entry,
    pub bytes: Bytes,
    pub leaf: Hash,
    /// Empty if it has none, or they were erased.
    pub details: Bytes,
    pub opening: Option<Box<Opening>>,
    pub closing: Option<Box<Closing>>,
}

pub fn form() -> Result<Form> {
    Form::of("Line")
}

/// A stored entry with its bytes, and its readable form where that can be made.
pub fn of(row: &Row) -> Line {
    let details = Details::decode(&*row.details).ok().filter(|_| !row.details.is_empty());
    Line { entry: Entry::decode(&*row.entry).ok(), details, ..bare(row) }
}

pub fn bare(row: &Row) -> Line {
    Line { entry_bytes: row.entry.clone(), details_bytes: row.details.clone(), ..Line::default() }
}

/// Writes a [`bare`] line in full, without its line break. Bytes that were damaged go out by
/// themselves, so that a verifier can name them.
pub fn write(form: Form, line: &Line, out: &mut Vec<u8>) -> Result<()> {
    // A row's fields have the numbers of a line's readable ones, so nothing need be decoded.
    let readable = Row {
        entry: line.entry_bytes.clone(),
        details: line.details_bytes.clone(),
        ..Row::default()
    };
    let (start, mut encoded) = (out.len(), Vec::with_capacity(2 * readable.encoded_len() + 16));
    readable.encode(&mut encoded).and(line.encode(&mut encoded)).map_err(Refusal::internal)?;
    if form.write(&encoded, out).is_err() {
        out.truncate(start);
        form.write(&line.encode_to_vec(), out).map_err(Refusal::internal)?;
    }
    Ok(())
}

/// The error says what is wrong with the line.
pub fn read(form: Form, text: &str) -> Result<Checked, String> {
    // A line that is just as Outlay writes it needs no closer reading.
    let untouched = || {
        let mut last = text[text.rfind('}').and_then(|end| text[..end].rfind('}'))?..].split('"');
        let [entry_bytes, details_bytes] =
            [3, 3].map(|skipped| STANDARD.decode(last.nth(skipped).unwrap_or_default()));
        let line = Line {
            entry_bytes: entry_bytes.ok()?.into(),
            details_bytes: details_bytes.ok()?.into(),
            ..Line::default()
        };
        let mut written = Vec::with_capacity(text.len());
        write(form, &line, &mut written).ok()?;
        (written == text.as_bytes() && text.starts_with("{\"entry\":")).then_some(line)
    };
    match untouched() {
        Some(line) => open(line),
        None => check(
            form.read(canonical::value(text).map_err(|error| {
                if error.is_eof() {
                    "its line is cut short".into()
                } else {
                    format!("it is not valid JSON: {error}")
                }
            })?)
            .map_err(|problem| format!("{problem} (unless a newer Outlay wrote it)"))?,
        ),
    }
}

pub fn check(line: Line) -> Result<Checked, String> {
    let hashed = of(&Row {
        entry: line.entry_bytes.clone(),
        details: line.details_bytes.clone(),
        ..Row::default()
    });
    if (&line.entry, &line.details) != (&hashed.entry, &hashed.details) {
        return Err("its readable JSON is not what its hashed bytes say".into());
    }
    open(line)
}

fn open(line: Line) -> Result<Checked, String> {
    let Line { entry_bytes: bytes, details_bytes: details, opening, closing, .. } = line;
    let entry = Entry::decode(&*bytes)
        .ok()
        .filter(|entry| entry.sequence > 0)
        .ok_or("its bytes are not an entry")?;
    if !details.is_empty() && entry.details_digest != entry::details_digest(&details) {
        return Err("its details do not hash to its digest of them".into());
    }
    Ok(Checked {
        entry,
        leaf: tree::leaf(&bytes),
        bytes,
        details,
        opening: opening.map(Box::new),
        closing: closing.map(Box::new),
    })
}

impl Checked {
    pub fn lacks_details(&self) -> bool {
        self.details.is_empty() && !self.entry.details_digest.is_empty()
    }
}
