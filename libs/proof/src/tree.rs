//! The RFC 6962 tree. Entry N is leaf N - 1.

use std::cell::RefCell;

use outlay_api::{Refusal, Result};
use prost::bytes::Bytes;
use tlog_tiles::{
    EMPTY_HASH, Error, HashReader, node_hash, prove_record, prove_tree, split_stored_hash_index,
    sub_tree_index,
};
pub use tlog_tiles::{Hash, record_hash as leaf};

/// Every tree is smaller, so that arithmetic on a size or a sequence from a file cannot overflow.
pub(crate) const SIZE_LIMIT: u64 = 1 << 62;

/// A complete subtree: its height, and its place among those of that height.
pub type Node = (u8, u64);

/// All that is needed to go on growing a tree: the roots of its complete subtrees, the largest first.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    size: u64,
    subtrees: Vec<Hash>,
}

/// What can be asked of a tree of some size.
#[derive(Clone, Copy)]
pub enum Question {
    Inclusion { sequence: u64, size: u64 },
    Consistency { old_size: u64, size: u64 },
    Subtrees { size: u64 },
}

struct Reader<F>(RefCell<F>);

impl Tree {
    pub fn new(size: u64, subtrees: &[Bytes]) -> Option<Self> {
        let subtrees = hashes(subtrees)?;
        (size < SIZE_LIMIT && usize::try_from(size.count_ones()) == Ok(subtrees.len()))
            .then_some(Self { size, subtrees })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Tells `made` of the leaf, and of each subtree that it completes.
    pub fn push(&mut self, leaf: Hash, mut made: impl FnMut(Node, Hash)) {
        let (mut hash, mut height, mut place) = (leaf, 0, self.size);
        made((height, place), hash);
        while place % 2 == 1
            && let Some(left) = self.subtrees.pop()
        {
            (hash, height, place) = (node_hash(left, hash), height + 1, place / 2);
            made((height, place), hash);
        }
        self.subtrees.push(hash);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        self.subtrees
            .iter()
            .copied()
            .rev()
            .reduce(|right, left| node_hash(left, right))
            .unwrap_or(EMPTY_HASH)
    }

    pub fn subtrees(&self) -> impl Iterator<Item = (Node, Hash)> {
        let nodes =
            sub_tree_index(0, self.size, Vec::new()).into_iter().map(split_stored_hash_index);
        nodes.zip(self.subtrees.iter().copied())
    }
}

impl Question {
    /// The nodes that its answer is made from, so that they can be fetched first.
    pub fn nodes(self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        self.answer(|node| {
            nodes.push(node);
            Some(EMPTY_HASH)
        })?;
        Ok(nodes)
    }

    pub fn answer(self, find: impl FnMut(Node) -> Option<Hash>) -> Result<Vec<Bytes>> {
        let reader = Reader(RefCell::new(find));
        let answer = match self {
            Self::Inclusion { sequence, size } => {
                prove_record(size, sequence.wrapping_sub(1), &reader)
            }
            Self::Consistency { old_size, size } => prove_tree(size, old_size, &reader),
            Self::Subtrees { size } => reader.read_hashes(&sub_tree_index(0, size, Vec::new())),
        };
        Ok(answer.map_err(Refusal::internal)?.into_iter().map(bytes).collect())
    }
}

impl<F: FnMut(Node) -> Option<Hash>> HashReader for Reader<F> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, Error> {
        let nodes = indexes.iter().copied().map(split_stored_hash_index);
        let found = nodes.map(&mut *self.0.borrow_mut()).collect::<Option<_>>();
        found.ok_or_else(|| Error::InvalidInput("a node of the tree is missing".into()))
    }
}

pub fn bytes(hash: Hash) -> Bytes {
    hash.0.to_vec().into()
}

pub fn hash(bytes: &[u8]) -> Option<Hash> {
    bytes.try_into().ok().map(Hash)
}

pub(crate) fn hashes(list: &[Bytes]) -> Option<Vec<Hash>> {
    list.iter().map(|bytes| hash(bytes)).collect()
}
