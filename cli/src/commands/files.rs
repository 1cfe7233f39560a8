//! Reading the files that commands are given.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use outlay_api::{
    Rpc,
    v1::{ImportReport, imported_row::Effect},
    word,
};

use crate::session::Session;

/// The gateway takes no larger request, so there is no point in reading on.
const FILE_BYTES_MAX: u64 = 1024 * 1024;

#[derive(clap::Args)]
pub struct Import {
    /// A CSV file; "-" reads standard input
    file: PathBuf,
    /// Only show what would change, and every error
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub async fn run<R: Rpc<Response = ImportReport>>(
        self,
        session: &Session,
        request: impl FnOnce(String, bool) -> R,
    ) -> Result<()> {
        let report = session.client()?.call(request(read_text(&self.file)?, self.dry_run)).await?;
        let mut lines = Vec::new();
        for row in report.rows.iter().filter(|row| row.effect() != Effect::Unchanged) {
            lines.push(format!(
                "Row {}: {} {}: {}",
                row.row,
                word(row.effect().as_str_name()),
                row.name,
                row.change
            ));
            lines.extend(
                (!row.secret.is_empty()).then(|| format!("  Shown only now: {}", row.secret)),
            );
        }
        let [created, changed, unchanged] = [Effect::Created, Effect::Changed, Effect::Unchanged]
            .map(|effect| report.rows.iter().filter(|row| row.effect() == effect).count());
        let heading = if self.dry_run { "Dry run, so nothing was written" } else { "Imported" };
        lines.push(format!("{heading}: {created} new, {changed} changed, {unchanged} unchanged."));
        session.print::<R>(&report, &lines)?;

        if !session.output.json {
            report.ignored_columns.iter().for_each(|heading| {
                session.output.note(&format!("warning: the column {heading:?} was not read"))
            });
            report.errors.iter().for_each(|error| session.output.note(error));
        }
        ensure!(report.errors.is_empty(), "the file cannot be imported until its errors are fixed");
        Ok(())
    }
}

pub fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = match file.to_str() {
        Some("-") => io::stdin().take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes),
        _ => {
            File::open(file).and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        }
    };
    let size = read.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(u64::try_from(size)? <= FILE_BYTES_MAX, "{} is larger than 1 MiB", file.display());
    String::from_utf8(bytes)
        .with_context(|| format!("{} is not UTF-8; save it as UTF-8", file.display()))
}
