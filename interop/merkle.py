"""The tree and proofs of RFC 9162, section 2.1."""

from hashlib import sha256


def leaf_hash(data):
    return sha256(b"\0" + data).digest()


def node_hash(left, right):
    return sha256(b"\1" + left + right).digest()


class Tree:
    """A growing tree, kept as the roots of its complete subtrees, largest first."""

    def __init__(self, size=0, subtrees=()):
        self.size = size
        self.subtrees = list(subtrees)

    def add(self, digest):
        self.size += 1
        carry = self.size
        while carry % 2 == 0:
            digest = node_hash(self.subtrees.pop(), digest)
            carry //= 2
        self.subtrees.append(digest)

    def root(self):
        root = self.subtrees[-1]
        for left in reversed(self.subtrees[:-1]):
            root = node_hash(left, root)
        return root


def _climb(index, last, start, path):
    """The loop that both proofs share: the roots without and with the hashes on the right."""
    old = new = start
    for digest in path:
        if last == 0:
            return None, None
        if index & 1 or index == last:
            old, new = node_hash(digest, old), node_hash(digest, new)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            new = node_hash(new, digest)
        index, last = index >> 1, last >> 1
    return (old, new) if last == 0 else (None, None)


def is_included(index, leaf, size, root, path):
    """Section 2.1.3.2."""
    return 0 <= index < size and _climb(index, size - 1, leaf, path)[1] == root


def is_consistent(old_size, old_root, size, root, path):
    """Section 2.1.4.2, and an empty proof between equal trees."""
    path = list(path)
    if old_size == size:
        return not path and old_root == root
    if not path or not 0 < old_size < size:
        return False
    if old_size.bit_count() == 1:
        path.insert(0, old_root)
    index, last = old_size - 1, size - 1
    while index & 1:
        index, last = index >> 1, last >> 1
    return _climb(index, last, path[0], path[1:]) == (old_root, root)
