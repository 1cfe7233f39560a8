//! Checking an export against checkpoints, and auditing it if it starts at the first entry.

use std::{
    collections::BTreeSet,
    io::{BufRead, Read, Seek},
    sync::mpsc,
};

use anyhow::{Context, Result, bail, ensure};
use outlay_api::{
    time::{self, Micros},
    v1::{Closing, Entry, Opening},
};
use outlay_rules::{Audit, entry};
use prost::Message;
use rayon::prelude::*;

use crate::{
    Chain, Checkpoint, Damage, VerifierKeys,
    line::{self, Checked},
    receipt::{unerased, verify_receipt},
    tree::{self, Hash, Tree},
};

/// Lines are checked in parallel, this many bytes of them at a time.
const CHUNK_BYTES: u64 = 1024 * 1024;
/// Far more than the largest entry with the proofs of a last line.
const LINE_BYTES_MAX: u64 = 256 * 1024 * 1024;

/// What an export was shown to be.
#[derive(Debug)]
pub struct Verified {
    /// The latest checkpoint that vouches for it.
    pub checkpoint: Checkpoint,
    pub first: i64,
    pub last: i64,
    /// For a period, the times of the entries on either side. It has every entry between.
    pub after_time: Option<Micros>,
    pub before_time: Option<Micros>,
    /// How many entries have had their details erased.
    pub erased: usize,
    pub is_audited: bool,
}

#[derive(Default)]
struct Walk<'a> {
    kept: &'a [(String, Checkpoint)],
    chain: Chain,
    tree: Tree,
    /// The roots at the sizes of the kept checkpoints.
    roots: Vec<(u64, Hash)>,
    audit: Option<Audit>,
    /// The first breach of the rules. It is told only if the entries prove to be the real ones.
    breach: Option<String>,
    without_details: BTreeSet<i64>,
    erased: usize,
    first: Option<(i64, Option<Micros>)>,
    workspace_id: String,
    closing: Option<Box<Closing>>,
}

/// `kept` are checkpoints from elsewhere, each with its name for errors. Each must be of this ledger.
pub fn verify_export(
    mut file: impl BufRead + Seek + Send,
    keys: &VerifierKeys,
    kept: &[(String, Checkpoint)],
    progress: impl Fn(u64) + Send,
) -> Result<Verified> {
    let audit = Some(Audit::new(policy_changes(&mut file)?));
    file.rewind()?;
    let form = line::form()?;
    let (sender, receiver) = mpsc::sync_channel(2);
    std::thread::scope(|scope| {
        let reading = scope.spawn(move || {
            while let Some(chunk) = next_chunk(&mut file)? {
                let lines: Vec<_> = lines(&chunk).collect();
                let checked: Vec<_> =
                    lines.into_par_iter().map(|text| line::read(form, text)).collect();
                if sender.send(checked).is_err() {
                    break;
                }
                progress(file.stream_position()?);
            }
            anyhow::Ok(())
        });
        let mut walk = Walk { kept, audit, ..Walk::default() };
        let walked = walk.follow(receiver.into_iter().flatten());
        reading.join().ok().context("reading stopped")??;
        walked.and_then(|()| walk.finish(keys))
    })
}

impl Walk<'_> {
    fn follow(&mut self, mut lines: impl Iterator<Item = Result<Checked, String>>) -> Result<()> {
        while let Some(line) = lines.next() {
            let mut line = match line {
                Err(sign) if self.first.is_none() => {
                    bail!("the first line was changed, or this is not a JSON Lines export: {sign}")
                }
                line => line.map_err(|sign| Damage::Changed(self.chain.sequence() + 1, sign))?,
            };
            entry::check_format(&line.entry).map_err(anyhow::Error::msg)?;
            if self.first.is_none() {
                let after_time =
                    line.opening.take().map(|opening| self.open(&opening)).transpose()?;
                self.first = Some((line.entry.sequence, after_time));
                self.workspace_id.clone_from(&line.entry.workspace_id);
            }
            if let Err(damage) = self.push(&line.entry, line.leaf) {
                return Err(self.diagnose(damage, &line, lines.flatten()).into());
            }
            if line.lacks_details() {
                self.without_details.insert(line.entry.sequence);
            }
            self.excuse(&line.entry);
            self.closing = line.closing;
            if let Some(Err(breach)) =
                self.audit.as_mut().map(|audit| audit.check(&line.entry, &line.details))
            {
                let sequence = line.entry.sequence;
                self.breach =
                    Some(format!("entry {sequence} breaks the rules: {}", breach.message));
                self.audit = None;
            }
        }
        Ok(())
    }

    /// Starts from the entry before a period, and returns its time.
    fn open(&mut self, opening: &Opening) -> Result<Micros> {
        let previous = Entry::decode(&*opening.previous_entry).ok();
        let tree = previous.as_ref().and_then(|entry| {
            Tree::new(u64::try_from(entry.sequence).ok()?.checked_sub(1)?, &opening.subtrees)
        });
        let (previous, tree) =
            previous.zip(tree).context("the opening of the first line was changed")?;
        self.chain = Chain::after(previous.sequence - 1, None);
        self.tree = tree;
        self.audit = None;
        self.push(&previous, tree::leaf(&opening.previous_entry))?;
        Ok(entry::time(&previous))
    }

    fn push(&mut self, entry: &Entry, leaf: Hash) -> Result<(), Damage> {
        self.chain.push(entry, leaf)?;
        self.tree.push(leaf, |_, _| ());
        if self.kept.iter().any(|(_, checkpoint)| checkpoint.size == self.tree.size()) {
            self.roots.push((self.tree.size(), self.tree.root()));
        }
        Ok(())
    }

    fn excuse(&mut self, erasure: &Entry) {
        self.erased += entry::erased(erasure)
            .iter()
            .filter(|erased| self.without_details.remove(erased))
            .count();
    }

    /// The lines that follow a broken link say more about it.
    fn diagnose(
        &self,
        damage: Damage,
        line: &Checked,
        mut later: impl Iterator<Item = Checked>,
    ) -> Damage {
        let is_in_place =
            self.chain.check(&line.entry.previous_hash, "").is_ok() && self.chain.leaf().is_some();
        match damage {
            Damage::Dropped(due) if is_in_place => {
                Damage::Changed(due, "its sequence is another".into())
            }
            Damage::Dropped(due) if line.entry.sequence < due => Damage::Moved(line.entry.sequence),
            Damage::Dropped(due) => match later.position(|later| later.entry.sequence == due) {
                None => damage,
                // If it comes next, the line that took its place is the one that moved.
                Some(0) if line.entry.sequence > due + 1 => Damage::Moved(line.entry.sequence),
                Some(_) => Damage::Moved(due),
            },
            damage => match self.chain.mend(&line.entry, &line.bytes).zip(later.next()) {
                Some((mended, next)) if tree::leaf(&mended).0 == *next.entry.previous_hash => {
                    Damage::Changed(
                        line.entry.sequence,
                        "its hash of the entry before it is another".into(),
                    )
                }
                _ => damage,
            },
        }
    }

    fn finish(mut self, keys: &VerifierKeys) -> Result<Verified> {
        let (first, after_time) = self.first.context("the export is empty")?;
        let last = self.chain.sequence();
        let Closing { checkpoint, next_entry, consistency, erasures } =
            *self.closing.take().unwrap_or_default();
        let own = (!checkpoint.is_empty())
            .then(|| keys.open(&checkpoint))
            .transpose()
            .context("the export's own checkpoint")?;
        let mut before_time = None;
        if !next_entry.is_empty() {
            let next =
                Entry::decode(&*next_entry).context("the closing of the last line was changed")?;
            self.push(&next, tree::leaf(&next_entry))?;
            before_time = next.time.map(time::micros);
        }
        let (size, root) = (self.tree.size(), self.tree.root());
        let rewritten = |name: &str, checkpoint: &Checkpoint| {
            let sound = self.roots.iter().filter(|&&(size, root)| {
                self.kept.iter().any(|(_, kept)| (kept.size, kept.root) == (size, root))
            });
            let from = sound
                .map(|(size, _)| size + 1)
                .filter(|&from| from <= checkpoint.size)
                .max()
                .unwrap_or(1);
            let to = checkpoint.size;
            format!(
                "these entries do not hash to {name}: entry {to} was changed, or history was rewritten from one of entries {from} to {to}"
            )
        };

        let named = own.iter().map(|own| ("the export's own checkpoint", own));
        let mut latest = None::<&Checkpoint>;
        for (name, checkpoint) in
            named.chain(self.kept.iter().map(|(name, kept)| (name.as_str(), kept)))
        {
            ensure!(
                checkpoint.origin == crate::origin(self.workspace_id.parse()?),
                "{name} is of {}, and the export of {}",
                checkpoint.origin,
                self.workspace_id
            );
            let is_own = own.as_ref() == Some(checkpoint);
            let on_the_way = self
                .roots
                .iter()
                .find(|(size, _)| *size == checkpoint.size)
                .map(|(_, root)| *root == checkpoint.root);
            let holds = on_the_way.or_else(|| match &own {
                // Only a period may stop short of its checkpoint.
                Some(own) if is_own => {
                    own.continues(size, root, before_time.map_or(&[], |_| &consistency))
                }
                Some(own) => own.continues(checkpoint.size, checkpoint.root, &consistency),
                None => None,
            });
            match holds {
                Some(true) if checkpoint.size >= size => {
                    latest = latest
                        .into_iter()
                        .chain([checkpoint])
                        .max_by_key(|checkpoint| checkpoint.size)
                }
                Some(true) => {}
                Some(false) => bail!(rewritten(name, checkpoint)),
                None if own.is_none() || (is_own && checkpoint.size > size) => {
                    bail!(Damage::Dropped(last + 1))
                }
                None if own.as_ref().is_some_and(|own| checkpoint.size > own.size) => bail!(
                    "{name} covers {} entries, which is more than the export's own: unless it was taken after the export, later entries were dropped",
                    checkpoint.size
                ),
                None => bail!(
                    "{name} is outside this period, and the export has no proof for it. Export again, and give it with --checkpoint"
                ),
            }
        }
        let checkpoint = latest
            .context("no checkpoint covers the last entry: the export was cut short or added to")?
            .clone();

        for receipt in erasures {
            let (of, entries) =
                verify_receipt(receipt, keys).context("an erasure on the last line")?;
            ensure!(
                of.origin == checkpoint.origin,
                "an erasure on the last line is of another ledger"
            );
            entries.iter().for_each(|checked| self.excuse(&checked.entry));
        }
        if let Some(&sequence) = self.without_details.first() {
            bail!(unerased(sequence));
        } else if let Some(breach) = self.breach {
            bail!("the export is the signed ledger, and {breach}");
        }
        Ok(Verified {
            checkpoint,
            first,
            last,
            after_time,
            before_time,
            erased: self.erased,
            is_audited: self.audit.is_some(),
        })
    }
}

/// A cap that is added later counts what came before it, so the audit must know them all first.
fn policy_changes(file: &mut impl BufRead) -> Result<Vec<Entry>> {
    let (form, mut changes) = (line::form()?, Vec::new());
    while let Some(chunk) = next_chunk(file)? {
        let candidates = lines(&chunk).filter(|text| {
            text.contains("\"change\"")
                && Audit::SUBJECTS.iter().any(|subject| text.contains(subject))
        });
        changes.extend(candidates.filter_map(|text| Some(line::read(form, text).ok()?.entry)));
    }
    Ok(changes)
}

/// Some whole lines.
fn next_chunk(file: &mut impl BufRead) -> Result<Option<String>> {
    let mut chunk = Vec::with_capacity(2 * usize::try_from(CHUNK_BYTES)?);
    file.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
    let rest = file.take(LINE_BYTES_MAX).read_until(b'\n', &mut chunk)?;
    ensure!(u64::try_from(rest)? < LINE_BYTES_MAX, "a line is longer than 256 MiB");
    let text = String::from_utf8(chunk).context("the export is not UTF-8")?;
    Ok(Some(text).filter(|text| !text.is_empty()))
}

fn lines(chunk: &str) -> impl Iterator<Item = &str> {
    chunk.trim_start_matches('\u{feff}').lines().filter(|text| !text.trim_start().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_at_the_largest_sequence_is_refused() {
        let opening = Opening {
            previous_entry: Entry { sequence: i64::MAX, ..Entry::default() }.encode_to_vec().into(),
            subtrees: vec![vec![0; 32].into(); 62],
        };
        assert!(Walk::default().open(&opening).is_err());
    }
}
