"""A second verifier, written from docs/ledger-format.md and the protos alone."""

from base64 import b64decode
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from google.protobuf.json_format import ParseDict

from merkle import Tree, is_consistent, is_included, leaf_hash
from messages import Details, Entry, Line, Receipt

FORMAT = 1


class Rejected(Exception):
    pass


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes


def require(condition, fault):
    if not condition:
        raise Rejected(fault)


def verify_checkpoint(note, key):
    name, key_id, encoded = key.split("+", 2)
    public = b64decode(encoded, validate=True)
    expected_id = sha256(name.encode() + b"\n" + public).digest()[:4]
    require(public[0] == 1 and expected_id.hex() == key_id, "malformed key")

    body, _, signatures = note.partition("\n\n")
    origin, size, root = body.split("\n")
    require(origin == name, "checkpoint of another ledger")
    for line in signatures.splitlines():
        dash, signer, encoded = line.split(" ")
        signature = b64decode(encoded, validate=True)
        if (dash, signer, signature[:4]) == ("—", name, expected_id):
            with suppress(InvalidSignature):
                signed = f"{body}\n".encode()
                Ed25519PublicKey.from_public_bytes(public[1:]).verify(signature[4:], signed)
                return Checkpoint(origin, int(size), b64decode(root, validate=True))
    raise Rejected("no trusted signature")


def verify_export(lines, key, kept=()):
    """Checks an export's parsed JSON lines, and returns their entries."""
    lines = [ParseDict(line, Line(), ignore_unknown_fields=True) for line in lines]
    require(lines and lines[-1].HasField("closing"), "no closing")
    opening, closing = lines[0].opening, lines[-1].closing
    entries = [_read(line) for line in lines]

    tree, roots = Tree(), {}
    chain = [line.entry_bytes for line in lines]
    if opening.previous_entry:
        size = _decode(opening.previous_entry).sequence - 1
        require(len(opening.subtrees) == size.bit_count(), "wrong number of subtrees")
        tree = Tree(size, opening.subtrees)
        chain.insert(0, opening.previous_entry)
    if closing.next_entry:
        chain.append(closing.next_entry)

    # What comes before an opening's entry is known only by its subtrees.
    previous_hash, previous_time = (None if tree.size else b""), 0
    for data in chain:
        entry = _decode(data)
        require(entry.sequence == tree.size + 1, "out of sequence")
        require(previous_hash in (None, entry.previous_hash), "broken chain")
        require(entry.time.ToNanoseconds() >= previous_time, "time goes back")
        previous_hash, previous_time = leaf_hash(data), entry.time.ToNanoseconds()
        tree.add(previous_hash)
        roots[tree.size] = tree.root()

    head = verify_checkpoint(closing.checkpoint, key)
    proofs = {proof.old_size: proof.hashes for proof in closing.consistency}

    def leads_to_head(size, root):
        return is_consistent(size, root, head.size, head.root, proofs.get(size, ()))

    require(head.size == tree.size or closing.next_entry, "ends before its checkpoint")
    require(leads_to_head(tree.size, tree.root()), "root differs")
    for note in kept:
        _, size, root = verify_checkpoint(note, key)
        agrees = roots[size] == root if size in roots else leads_to_head(size, root)
        require(agrees, "kept checkpoint differs")

    later = []
    for receipt in closing.erasures:
        require(verify_checkpoint(receipt.checkpoint, key) == head, "erasure of another tree")
        later += _included(receipt, key)
    _require_erasures(lines, entries + later)
    return entries


def verify_receipt(receipt, key):
    """Checks a receipt's parsed JSON, and returns its entries."""
    receipt = ParseDict(receipt, Receipt(), ignore_unknown_fields=True)
    entries = _included(receipt, key)
    _require_erasures(receipt.lines, entries)
    return entries


def _decode(data):
    entry = Entry.FromString(data)
    require(entry.format <= FORMAT, "unknown format")
    entry.DiscardUnknownFields()
    return entry


def _read(line):
    entry = _decode(line.entry_bytes)
    require(entry == line.entry, "readable entry differs")
    details = Details.FromString(line.details_bytes)
    details.DiscardUnknownFields()
    require(details == line.details, "readable details differ")
    if line.details_bytes:
        require(sha256(line.details_bytes).digest() == entry.details_digest, "digest differs")
    return entry


def _included(receipt, key):
    _, size, root = verify_checkpoint(receipt.checkpoint, key)
    require(receipt.lines, "no lines")
    entries = [_read(line) for line in receipt.lines]
    for line, entry in zip(receipt.lines, entries, strict=True):
        leaf = leaf_hash(line.entry_bytes)
        require(is_included(entry.sequence - 1, leaf, size, root, line.inclusion), "not included")
    return entries


def _require_erasures(lines, proved):
    erased = {sequence for entry in proved for sequence in entry.change.erasure.sequences}
    for line in lines:
        if line.entry.details_digest and not line.details_bytes:
            require(line.entry.sequence in erased, "details missing with no erasure")
