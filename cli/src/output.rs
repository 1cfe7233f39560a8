//! Everything that is printed goes through here, so that no one's text can steer a terminal.

use std::io::{self, Write};

use jiff::Timestamp;
use outlay_api::{Refusal, time, visible};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// One line on stdout. A line break in `text` is shown, not obeyed.
    pub fn line(self, text: &str) -> io::Result<()> {
        writeln!(io::stdout(), "{}", visible::text(text))
    }

    /// JSON, or else these lines.
    pub fn either(self, json: &Value, lines: &[String]) -> io::Result<()> {
        if self.json {
            return writeln!(io::stdout(), "{}", visible::json(&json.to_string()));
        }
        lines.iter().try_for_each(|line| self.line(line))
    }

    /// A file that a user wrote, whole, so that it can be saved and applied again.
    pub fn file(self, text: &str) -> io::Result<()> {
        let is_layout = |letter| matches!(letter, '\n' | '\r' | '\t' | '\u{feff}');
        write!(
            io::stdout(),
            "{}",
            visible::escape(text, |letter| letter.is_control() && !is_layout(letter))
        )
    }

    /// Rows under a header, in aligned columns.
    pub fn table(self, header: &[&str], rows: Vec<Vec<String>>) -> io::Result<()> {
        let header = header.iter().map(|&title| title.into()).collect();
        let visible_row = |row: Vec<String>| row.iter().map(|cell| visible::text(cell)).collect();
        let rows: Vec<Vec<String>> = std::iter::once(header).chain(rows).map(visible_row).collect();
        let width = |column| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let mut out = io::BufWriter::new(io::stdout().lock());
        for row in &rows {
            // Not a format width, which panics past 65,535.
            let padded = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width() + 2));
            writeln!(out, "{}", padded.collect::<String>().trim_end())?;
        }
        out.flush()
    }

    /// Progress and hints, on stderr.
    pub fn note(self, text: &str) {
        drop(writeln!(io::stderr(), "{}", visible::text(text)));
    }

    pub fn error(self, text: &str, refusal: Option<&Refusal>) {
        let error = match refusal {
            _ if !self.json => return self.note(&format!("error: {text}")),
            Some(refusal) => outlay_api::json::write_refusal(refusal),
            None => json!({ "code": "unknown", "reason": "COMMAND_FAILED", "message": text }),
        };
        drop(writeln!(io::stderr(), "{}", visible::json(&error.to_string())));
    }
}

/// An instant, to the second, or nothing.
pub fn instant(time: Option<prost_types::Timestamp>) -> String {
    let second =
        time.and_then(|time| Timestamp::from_second(time::micros(time) / time::SECOND).ok());
    second.map(|time| time.to_string()).unwrap_or_default()
}
