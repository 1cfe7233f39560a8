//! CSV as spreadsheets save it: any common separator, a title above the header, blank rows, and
//! headings in any case.

use csv::{ReaderBuilder, StringRecord, Trim};
use outlay_api::{Refusal, Result};

use crate::text::quoted;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a file its header is looked for.
const TITLE_ROWS_MAX: usize = 50;

/// A column's own name comes first, and then the other headings that mean it.
pub struct Column {
    pub headings: &'static [&'static str],
    pub is_required: bool,
}

pub struct Table {
    columns: &'static [Column],
    /// Where each column is in the file.
    places: Vec<Option<usize>>,
    width: usize,
    separator: u8,
    /// Each with its line in the file.
    records: Vec<(i32, StringRecord)>,
    pub ignored_columns: Vec<String>,
}

pub struct Row<'a> {
    table: &'a Table,
    number: i32,
    record: &'a StringRecord,
}

impl Table {
    pub fn read(text: &str, columns: &'static [Column]) -> Result<Self> {
        let column_of = |heading: &str| {
            let heading: String = heading
                .chars()
                .filter(|letter| letter.is_alphanumeric())
                .flat_map(char::to_lowercase)
                .collect();
            columns.iter().position(|column| {
                column.headings.iter().any(|known| known.replace('_', "") == heading)
            })
        };
        let required = || columns.iter().enumerate().filter(|(_, column)| column.is_required);
        let is_header = |record: &StringRecord| {
            required()
                .all(|(index, _)| record.iter().any(|heading| column_of(heading) == Some(index)))
        };

        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for separator in SEPARATORS {
            let reader = ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .trim(Trim::All)
                .from_reader(text.as_bytes());
            let mut records = reader
                .into_records()
                .map(|record| record.map_err(|error| Refusal::invalid("csv", error)));
            let Some(header) = records
                .by_ref()
                .take(TITLE_ROWS_MAX)
                .find(|record| record.as_ref().is_ok_and(is_header))
                .transpose()?
            else {
                continue;
            };

            let (mut places, mut ignored_columns) = (vec![None; columns.len()], Vec::new());
            for (place, heading) in
                header.iter().enumerate().filter(|(_, heading)| !heading.is_empty())
            {
                match column_of(heading) {
                    Some(index) if places[index].replace(place).is_some() => {
                        let problem = format!(
                            "two columns mean `{}`; remove or rename {}",
                            columns[index].headings[0],
                            quoted(heading)
                        );
                        return Err(Refusal::invalid("csv", problem));
                    }
                    Some(_) => {}
                    None => ignored_columns.push(heading.into()),
                }
            }
            let mut records = records.collect::<Result<Vec<_>>>()?;
            records.retain(|record| {
                record.iter().any(|cell| !cell.is_empty()) && !record.iter().eq(&header)
            });
            let records: Vec<_> =
                records.into_iter().map(|record| (line(&text, &record), record)).collect();
            // A quote that is never closed would take all the later rows into one cell.
            if let Some((line, record)) =
                records.last().filter(|_| text.matches('"').count() % 2 == 1)
                && record.as_slice().contains('\n')
            {
                return Err(Refusal::invalid(
                    "csv",
                    format!("row {line} opens a quote and never closes it"),
                ));
            } else if records.is_empty() {
                return Err(Refusal::invalid("csv", "it has a header and no rows"));
            }
            return Ok(Self {
                columns,
                places,
                width: header.len(),
                separator,
                records,
                ignored_columns,
            });
        }
        let names: Vec<_> = required().map(|(_, column)| column.headings[0]).collect();
        Err(Refusal::invalid(
            "csv",
            format!("no row has the headings {}; add a header", names.join(", ")),
        ))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.records.iter().map(|(number, record)| Row { table: self, number: *number, record })
    }
}

impl<'a> Row<'a> {
    /// Its line in the file.
    pub fn number(&self) -> i32 {
        self.number
    }

    /// A cell past the header means that a separator in some value has moved the rest along.
    pub fn check_width(&self) -> Result<()> {
        if self.record.iter().skip(self.table.width).all(str::is_empty) {
            return Ok(());
        }
        Err(Refusal::invalid(
            "cells",
            "there are more than headings; put quotes round a value that holds the separator",
        ))
    }

    /// `None` if the file has no such column.
    pub fn cell(&self, name: &str) -> Option<&'a str> {
        let index = self.table.columns.iter().position(|column| column.headings[0] == name)?;
        Some(self.record.get(self.table.places[index]?).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> String {
        self.cell(name).unwrap_or_default().into()
    }

    /// The items of a cell, which any of `marks` part.
    pub fn list(&self, name: &str, marks: &[char]) -> Vec<String> {
        let items = self.cell(name).unwrap_or_default().split(marks).map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// An account or invoice number, unless the spreadsheet has rounded it to something like 1.23E+17.
    pub fn identifier(&self, name: &str) -> Result<String> {
        let text = self.text(name);
        if text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok() {
            return Err(Refusal::invalid(
                name,
                format!(
                    "{} has lost its digits; format the column as text and enter it again",
                    quoted(&text)
                ),
            ));
        }
        Ok(text)
    }

    /// A decimal, with a point. A comma is taken for the point only where it cannot be grouping.
    pub fn decimal(&self, name: &str) -> String {
        let text = self.text(name);
        match text.split_once(',') {
            Some((whole, fraction))
                if self.table.separator != b',' && fraction.len() != 3 && !text.contains('.') =>
            {
                format!("{whole}.{fraction}")
            }
            _ => text,
        }
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let choices = [
            ("yes", true),
            ("true", true),
            ("1", true),
            ("no", false),
            ("false", false),
            ("0", false),
            ("", false),
        ];
        self.cell(name).map(|text| crate::yaml::choose(name, text, &choices)).transpose()
    }
}

/// The reader gives the place where it began to look for a record, which is before any blank lines.
fn line(text: &str, record: &StringRecord) -> i32 {
    let place = record.position().and_then(|place| {
        Some((
            usize::try_from(place.line()).ok()?,
            text.get(usize::try_from(place.byte()).ok()?..)?,
        ))
    });
    let line = place.map(|(line, rest)| line + rest.len() - rest.trim_start_matches('\n').len());
    line.and_then(|line| line.try_into().ok()).unwrap_or(0)
}
