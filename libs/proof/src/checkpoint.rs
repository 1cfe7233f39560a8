//! C2SP checkpoints: a signed note of a ledger's name, size and root.

use anyhow::{Context, Result, anyhow, ensure};
use outlay_api::{WorkspaceId, v1::Proof};
use signed_note::{Note, NoteError, StandardVerifier, Verifier, VerifierList};
use tlog_tiles::{check_record, check_tree};

use crate::tree::{self, Hash};

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Hash,
}

/// The keys that a verifier trusts.
pub struct VerifierKeys(VerifierList);

/// The name of a workspace's ledger, and of its keys.
pub fn origin(workspace: WorkspaceId) -> String {
    format!("outlay/{workspace}")
}

impl Checkpoint {
    /// What is signed.
    pub fn text(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin, self.size, self.root)
    }

    /// What a note claims, whoever signed it.
    pub fn claimed_by(note: &str) -> Result<Self> {
        Self::of(&read_note(note)?)
    }

    pub(crate) fn includes(
        &self,
        sequence: i64,
        leaf: Hash,
        proof: &[prost::bytes::Bytes],
    ) -> bool {
        let check = || {
            check_record(
                &tree::hashes(proof)?,
                self.size,
                self.root,
                u64::try_from(sequence).ok()?.checked_sub(1)?,
                leaf,
            )
            .ok()
        };
        check().is_some()
    }

    /// Whether its tree starts with that of `size` and `root`. `None` if no proof is about that.
    pub(crate) fn continues(&self, size: u64, root: Hash, proofs: &[Proof]) -> Option<bool> {
        if size == self.size {
            return Some(root == self.root);
        }
        let proof = proofs.iter().find(|proof| u64::try_from(proof.old_size) == Ok(size))?;
        Some(
            tree::hashes(&proof.hashes).is_some_and(|hashes| {
                check_tree(&hashes, self.size, self.root, size, root).is_ok()
            }),
        )
    }

    fn of(note: &Note) -> Result<Self> {
        let read = tlog_tiles::Checkpoint::from_bytes(note.text())
            .map_err(|_| anyhow!("it is a signed note, but not a checkpoint"))?;
        ensure!((1..tree::SIZE_LIMIT).contains(&read.size()), "its size is out of range");
        Ok(Self { origin: read.origin().into(), size: read.size(), root: *read.hash() })
    }
}

impl VerifierKeys {
    /// Keys with white space or commas between.
    pub fn read(text: &str) -> Result<Self> {
        let mut keys: Vec<Box<dyn Verifier>> = Vec::new();
        let mut texts: Vec<_> =
            text.split([',', '\u{feff}']).flat_map(str::split_whitespace).collect();
        texts.sort_unstable();
        texts.dedup();
        for text in texts {
            let key = StandardVerifier::new(text).ok().context(
                "a key is neither a file nor what `outlay ledger key` prints: NAME+ID+KEY",
            )?;
            keys.push(Box::new(key));
        }
        ensure!(!keys.is_empty(), "there is no key; `outlay ledger key` prints it");
        Ok(Self(VerifierList::new(keys)))
    }

    pub fn open(&self, note: &str) -> Result<Checkpoint> {
        let note = read_note(note)?;
        let checkpoint = Checkpoint::of(&note)?;
        let (signatures, _) = note.verify(&self.0).map_err(|error| match error {
            NoteError::InvalidSignature { .. } => {
                anyhow!("its signature is wrong, so it was changed")
            }
            _ => anyhow!("none of the keys signed it. It is of {}; if the key was rotated, give the old and the new", checkpoint.origin),
        })?;
        ensure!(
            signatures.iter().any(|signature| signature.name() == checkpoint.origin),
            "it was signed under another ledger's name"
        );
        Ok(checkpoint)
    }
}

/// A note may have been through a mail or an editor, which change only how its lines end.
fn read_note(text: &str) -> Result<Note> {
    let lines = text.trim_start_matches('\u{feff}').trim().lines();
    let text: String = lines.flat_map(|line| [line.trim_end(), "\n"]).collect();
    Note::from_bytes(text.as_bytes())
        .ok()
        .context("it is not a checkpoint, as `outlay ledger checkpoint` prints one")
}
