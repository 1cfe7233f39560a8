//! Verifying an export or a receipt. Given a file, nothing here calls a server.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use outlay_api::{
    internal::Row,
    json::Form,
    time,
    v1::{ExportLedgerRequest, GetCheckpointRequest, ListVerifierKeysRequest},
};
use outlay_proof::{Checkpoint, Verified, VerifierKeys, verify_export, verify_receipt};
use outlay_rules::{Config, canonical, entry};
use prost::Message;
use serde_json::json;

use super::{entries, export};
use crate::{commands::files::read_text, session::Session};

#[derive(clap::Args)]
pub struct Verify {
    /// An export in JSON Lines; "-" reads standard input [default: export the ledger now]
    #[arg(long, value_name = "EXPORT", requires = "keys")]
    file: Option<PathBuf>,
    /// A receipt, in place of an export
    #[arg(long, value_name = "FILE", requires = "keys", conflicts_with_all = ["file", "checkpoint", "trusted"])]
    receipt: Option<PathBuf>,
    /// A checkpoint that the export must agree with, beside its own
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// What `outlay ledger key` printed, or a file that holds it; repeat for more
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// An older checkpoint that you kept, which catches a rewritten history; repeat for more
    #[arg(long, value_name = "FILE")]
    trusted: Vec<PathBuf>,
}

impl Verify {
    pub async fn run(self, session: &Session) -> Result<()> {
        let read_key = |key: &String| {
            if Path::new(key).is_file() { read_text(Path::new(key)) } else { Ok(key.clone()) }
        };
        let mut keys = self.keys.iter().map(read_key).collect::<Result<Vec<_>>>()?;
        if keys.is_empty() {
            keys = session.client()?.call(ListVerifierKeysRequest {}).await?.keys;
        }
        let keys = VerifierKeys::read(&keys.join("\n"))?;
        if let Some(file) = &self.receipt {
            return receipt(session, file, &keys);
        }
        let mut kept = Vec::new();
        for (kind, file) in self
            .checkpoint
            .iter()
            .map(|file| ("", file))
            .chain(self.trusted.iter().map(|file| ("trusted ", file)))
        {
            let name = format!("the {kind}checkpoint {}", file.display());
            kept.push((name.clone(), keys.open(&read_checkpoint(file)?).context(name)?));
        }
        let file = self.open(session).await?;
        let bar = export::progress("Verifying")?;
        bar.set_length(file.metadata()?.len());
        let verified =
            verify_export(BufReader::new(file), &keys, &kept, |read| bar.set_position(read));
        drop(bar);
        report(session, &verified?, &kept)
    }

    /// An export is read twice, so one that can be read only once is copied first.
    async fn open(&self, session: &Session) -> Result<File> {
        let mut copy = match &self.file {
            Some(path) if path.is_file() => {
                return File::open(path).with_context(|| format!("cannot read {}", path.display()));
            }
            _ => tempfile::tempfile()?,
        };
        match &self.file {
            Some(path) if path == "-" => drop(io::copy(&mut io::stdin(), &mut copy)?),
            Some(path) => drop(
                File::open(path)
                    .and_then(|mut pipe| io::copy(&mut pipe, &mut copy))
                    .with_context(|| format!("cannot read {}", path.display()))?,
            ),
            None => {
                // If the server finds damage itself, it says where.
                session.client()?.call(GetCheckpointRequest {}).await?;
                export::write(
                    session,
                    ExportLedgerRequest::default(),
                    &mut copy,
                    &export::progress("Exporting")?,
                )
                .await?;
            }
        }
        copy.rewind()?;
        Ok(copy)
    }
}

/// A checkpoint by itself, or inside the webhook or the JSON that it came in.
pub fn read_checkpoint(file: &Path) -> Result<String> {
    let text = read_text(file)?;
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    Ok(json["note"]
        .as_str()
        .or(json["data"]["checkpoint"].as_str())
        .map_or(text.clone(), String::from))
}

fn report(session: &Session, verified: &Verified, kept: &[(String, Checkpoint)]) -> Result<()> {
    let Verified {
        checkpoint: Checkpoint { origin, size, root },
        first,
        last,
        after_time,
        before_time,
        erased,
        is_audited,
    } = verified;
    let [after, before] =
        [after_time, before_time].map(|time| time.map(|time| time::timestamp(time).to_string()));
    let mut lines = vec![format!(
        "Verified entries {first} to {last} of the {size} in {origin}. They are as that checkpoint has them: none was changed, dropped or moved."
    )];
    let bounds: Vec<_> = [("after", &after), ("before", &before)]
        .into_iter()
        .filter_map(|(side, time)| Some(format!("{side} {}", time.as_ref()?)))
        .collect();
    lines.extend(
        (!bounds.is_empty())
            .then(|| format!("This is a period: every entry {}.", bounds.join(" and "))),
    );
    lines.extend(
        kept.iter().map(|(name, kept)| format!("It agrees with {name} (entries: {}).", kept.size)),
    );
    lines.extend(kept.is_empty().then(|| "Whoever holds the signing key could have signed another history. To rule that out, give --trusted a checkpoint that you kept.".into()));
    lines.push(
        match is_audited {
        true => "Audited: no hold passed its cap, no step repeats, and each approver had the role then.",
        false => "Not audited: caps and roles can be checked only from entry 1.",
    }.into());
    lines.extend((*erased > 0).then(|| {
        format!("Entries whose details were erased, each by a recorded erasure: {erased}.")
    }));
    let json = json!({
        "origin": origin, "size": size.to_string(), "root": root.to_string(), "first": first.to_string(), "last": last.to_string(),
        "afterTime": after, "beforeTime": before, "erased": erased, "audited": is_audited,
    });
    Ok(session.output.either(&json, &lines)?)
}

fn receipt(session: &Session, file: &Path, keys: &VerifierKeys) -> Result<()> {
    const BYTES_MAX: u64 = 32 * 1024 * 1024;
    let unreadable =
        || format!("{} is not a receipt, as `outlay ledger receipt` prints one", file.display());
    let opened = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    // One that is longer is cut short, and so is no JSON.
    let text = io::read_to_string(opened.take(BYTES_MAX)).with_context(unreadable)?;
    let json = canonical::value(text.trim_start_matches('\u{feff}')).with_context(unreadable)?;
    let receipt = Form::of("Receipt")?
        .read(json)
        .map_err(|problem| anyhow!(problem))
        .with_context(unreadable)?;
    let (Checkpoint { origin, size, .. }, entries) = verify_receipt(receipt, keys)?;

    // The receipt's own changes say who its people are.
    let (mut config, mut records) = (Config::default(), Vec::new());
    for checked in &entries {
        let row = Row {
            entry: checked.bytes.clone(),
            details: checked.details.clone(),
            ..Row::default()
        };
        if entry::change(&checked.entry).is_some() {
            config.apply(&checked.entry, Message::decode(&*row.details)?)?;
        }
        records.push(row);
    }
    let sequences: Vec<_> =
        entries.iter().map(|checked| checked.entry.sequence.to_string()).collect();
    let heading = format!(
        "Verified. These entries are among the {size} in {origin}. A receipt cannot show that the spend took no other step."
    );
    session.output.either(
        &json!({ "origin": origin, "size": size.to_string(), "sequences": sequences }),
        &[heading],
    )?;
    records
        .iter()
        .filter(|_| !session.output.json)
        .try_for_each(|row| entries::tell(session, &outlay_rules::record(&config, row)?))
}
