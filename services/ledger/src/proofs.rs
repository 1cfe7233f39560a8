//! Checkpoints and proofs.

use std::sync::Arc;

use foldhash::HashMap;
use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{ProveRequest, ProveResponse},
    v1::{self, Proof},
};
use outlay_proof::{
    Checkpoint,
    tree::{self, Hash, Node, Question, Tree},
};
use outlay_runtime::Context;

use crate::{
    Ledger,
    index::{self, STORED_HEIGHT_MIN},
    store::Store,
};

/// The nodes that are known so far.
struct Nodes<'a> {
    store: &'a Store,
    workspace: WorkspaceId,
    known: HashMap<Node, Hash>,
}

pub async fn prove(
    ledger: Arc<Ledger>,
    call: Context,
    request: ProveRequest,
) -> Result<ProveResponse> {
    let (mark, tail) = ledger.indexer.with_tail(call.workspace).await?;
    let mut tree = mark.tree;
    let mut nodes =
        Nodes { store: &ledger.store, workspace: call.workspace, known: tree.subtrees().collect() };
    tail.leaves.into_iter().for_each(|leaf| nodes.grow(&mut tree, leaf, 0));

    let within = |field, value: i64, most: u64| {
        let value = u64::try_from(value).ok().filter(|value| (1..=most).contains(value));
        value.ok_or_else(|| Refusal::invalid(field, format!("give 1 to {most}")))
    };
    let size =
        if request.size == 0 { tree.size() } else { within("size", request.size, tree.size())? };
    let proof = |hashes, old_size| Proof { size: size.cast_signed(), hashes, old_size };
    let mut response = ProveResponse::default();
    for sequence in request.included {
        let question = Question::Inclusion { sequence: within("sequence", sequence, size)?, size };
        response.inclusion.push(proof(nodes.answer(question).await?, 0));
    }
    for old_size in request.old_sizes {
        let question =
            Question::Consistency { old_size: within("old_size", old_size, size)?, size };
        response.consistency.push(proof(nodes.answer(question).await?, old_size));
    }
    if request.subtrees_of != 0 {
        response.subtrees = nodes
            .answer(Question::Subtrees { size: within("size", request.subtrees_of, size)? })
            .await?;
    }
    // An earlier root would be made from stored entries that nothing here has checked.
    if request.size == 0 {
        let checkpoint =
            Checkpoint { origin: outlay_proof::origin(call.workspace), size, root: tree.root() };
        let note = ledger.keys.sign_note(&checkpoint.origin, checkpoint.text().as_bytes())?;
        response.checkpoint = Some(v1::Checkpoint {
            note,
            size: size.cast_signed(),
            root: tree::bytes(checkpoint.root),
        });
    }
    Ok(response)
}

impl Nodes<'_> {
    async fn answer(&mut self, question: Question) -> Result<Vec<bytes::Bytes>> {
        for node in question.nodes()? {
            if !self.known.contains_key(&node) {
                self.fetch(node).await?;
            }
        }
        question.answer(|node| self.known.get(&node).copied())
    }

    async fn fetch(&mut self, (height, place): Node) -> Result<()> {
        if height >= STORED_HEIGHT_MIN {
            let position = place.cast_signed();
            let rows = self
                .store
                .index_rows(self.workspace, &[index::height_name(height)], position..=position)
                .await?;
            let hash = rows.first().and_then(|(_, _, data)| tree::hash(data));
            self.known.insert((height, place), hash.ok_or_else(|| index::damaged(self.workspace))?);
            return Ok(());
        }
        let before = (place << height) >> STORED_HEIGHT_MIN << STORED_HEIGHT_MIN;
        let (mut tile, last) = (Tree::default(), (before + (1 << STORED_HEIGHT_MIN)).cast_signed());
        while !self.known.contains_key(&(height, place)) {
            let next = (before + tile.size() + 1).cast_signed();
            let rows = self.store.bare_entries(self.workspace, next..=last).await?;
            if rows.first().is_none_or(|&(sequence, _)| sequence != next) {
                return Err(outlay_proof::Damage::Dropped(next).into());
            }
            for ((_, row), _) in
                rows.into_iter().zip(next..).take_while(|((sequence, _), due)| sequence == due)
            {
                self.grow(&mut tile, tree::leaf(&row.entry), before);
            }
        }
        Ok(())
    }

    /// `before` is how many leaves come before `tree`, if that is only a tile.
    fn grow(&mut self, tree: &mut Tree, leaf: Hash, before: u64) {
        tree.push(leaf, |(height, place), hash| {
            self.known.entry((height, (before >> height) + place)).or_insert(hash);
        });
    }
}
