//! Checking a receipt: a few entries, each with a proof.

use anyhow::{Context, Result, ensure};
use outlay_api::v1::Receipt;
use outlay_rules::entry;

use crate::{
    Checkpoint, Damage, VerifierKeys,
    line::{self, Checked},
};

/// The receipt's checkpoint and entries, if a key vouches for each.
pub fn verify_receipt(receipt: Receipt, keys: &VerifierKeys) -> Result<(Checkpoint, Vec<Checked>)> {
    let checkpoint = keys.open(&receipt.checkpoint).context("the receipt's checkpoint")?;
    let mut entries = Vec::<Checked>::new();
    for mut line in receipt.lines {
        let proof = std::mem::take(&mut line.inclusion);
        let sequence = line.entry.as_ref().map_or(0, |entry| entry.sequence);
        let checked = line::check(line).map_err(|sign| Damage::Changed(sequence, sign))?;
        entry::check_format(&checked.entry).map_err(anyhow::Error::msg)?;
        ensure!(
            checkpoint.includes(sequence, checked.leaf, &proof),
            Damage::Changed(sequence, "its proof does not lead to the checkpoint".into())
        );
        ensure!(
            entries.last().is_none_or(|last| last.entry.sequence < sequence),
            Damage::Moved(sequence)
        );
        entries.push(checked);
    }
    ensure!(!entries.is_empty(), "the receipt has no entries");
    for bare in entries.iter().filter(|checked| checked.lacks_details()) {
        let mut erased = entries.iter().flat_map(|checked| entry::erased(&checked.entry));
        ensure!(erased.any(|erased| *erased == bare.entry.sequence), unerased(bare.entry.sequence));
    }
    Ok((checkpoint, entries))
}

pub(crate) fn unerased(sequence: i64) -> Damage {
    Damage::Changed(sequence, "its details are gone, and no erasure names it".into())
}
