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
    header: StringRecord,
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
            return Ok(Self { columns, places, header, separator, records, ignored_columns });
        }
        let names: Vec<_> = required().map(|(_, column)| column.headings[0]).collect();
        Err(Refusal::invalid(
            "csv",
            format!("no row has the headings {}; add a header", names.join(", ")),
        ))
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.places[self.columns.iter().position(|column| column.headings[0] == name)?]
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
        if self.record.iter().skip(self.table.header.len()).all(str::is_empty) {
            return Ok(());
        }
        Err(Refusal::invalid(
            "cells",
            "there are more than headings; put quotes round a value that holds the separator",
        ))
    }

    /// `None` if the file has no such column.
    pub fn cell(&self, name: &str) -> Option<&'a str> {
        Some(self.record.get(self.table.place(name)?).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> String {
        self.cell(name).unwrap_or_default().into()
    }

    /// The items of a cell, which any of `marks` part.
    pub fn list(&self, name: &str, marks: &[char]) -> Vec<String> {
        let items = self.cell(name).unwrap_or_default().split(marks).map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// An account or invoice number, without the marks by which a spreadsheet keeps it as text. One
    /// that it has rounded, or replaced with an error, is refused.
    pub fn identifier(&self, name: &str) -> Result<String> {
        let cell = self.cell(name).unwrap_or_default();
        let text = cell
            .strip_prefix("=\"")
            .and_then(|rest| rest.strip_suffix('"'))
            .or(cell.strip_prefix('\''))
            .unwrap_or(cell);
        let problem = if text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok() {
            "has lost its digits; format the column as text and enter it again"
        } else if text == "#N/A" || (text.starts_with('#') && text.ends_with(['!', '?', '#'])) {
            "is a spreadsheet's error; put the value in its place"
        } else {
            return Ok(text.into());
        };
        Err(Refusal::invalid(name, format!("{} {problem}", quoted(text))))
    }

    /// A decimal with a point and no grouping, unless the cell could mean two numbers.
    pub fn decimal(&self, name: &str) -> Result<String> {
        let text = self.text(name);
        let Some((before, mark, after)) =
            text.rfind(['.', ',']).map(|at| (&text[..at], &text[at..=at], &text[at + 1..]))
        else {
            return Ok(text);
        };
        let groups: Vec<_> = before.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'']).collect();
        let begins_a_grouping = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
        // Where commas part the cells a point is a decimal point. Elsewhere it may group thousands.
        let may_group =
            after.len() == 3 && begins_a_grouping && (mark == "," || self.table.separator != b',');
        let is_grouped = groups.len() > 1
            && begins_a_grouping
            && groups[1..].iter().all(|group| group.len() == 3);
        if before.contains(mark)
            || (groups.len() > 1 && !is_grouped)
            || (groups.len() == 1 && may_group)
        {
            let cure = "write it with no thousands separator, as 2500 or 2.5000";
            return Err(Refusal::invalid(name, format!("{} is ambiguous; {cure}", quoted(&text))));
        }
        Ok(format!("{}.{after}", groups.concat()))
    }

    /// Whether a column's heading in the file is this one of its names.
    pub fn is_headed(&self, name: &str, heading: &str) -> bool {
        self.table
            .place(name)
            .and_then(|place| self.table.header.get(place))
            .is_some_and(|own| own.eq_ignore_ascii_case(heading))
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
