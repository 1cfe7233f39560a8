"""The server's roots and proofs, against pymerkle's RFC 6962 tree."""

from base64 import b64decode

import pytest
from pymerkle import InmemoryTree

from merkle import is_consistent, is_included
from verifier import verify_checkpoint, verify_export

END = 2500
EDGES = [1, 2, 3, 255, 256, 257, 2047, 2048, 2049, END - 1, END]


@pytest.fixture(scope="module")
def checkpoints(server):
    """Grows the ledger to END, with a checkpoint at each edge that setup has not passed."""
    notes = {}
    size = int(server.call("ProofService/GetCheckpoint")["size"])
    for edge in [edge for edge in EDGES if edge > 3]:
        while size < edge:
            size += len(server.spend(min(100, edge - size)))
        notes[edge] = server.checkpoint()
    return notes


@pytest.fixture(scope="module")
def lines(server, checkpoints):
    return server.export()


@pytest.fixture(scope="module")
def reference(lines):
    tree = InmemoryTree(algorithm="sha256")
    for line in lines:
        tree.append_entry(b64decode(line["entryBytes"]))
    assert tree.get_size() == END
    return tree


def prove(server, method, **request):
    proof = server.call(f"ProofService/{method}", request)
    assert int(proof["size"]) == request["size"]
    return [b64decode(digest) for digest in proof.get("hashes", [])]


def test_signed_roots_are_pymerkles(server, checkpoints, reference):
    key = server.key()
    for size, note in checkpoints.items():
        assert verify_checkpoint(note, key)[1:] == (size, reference.get_root(size))


@pytest.mark.parametrize("size", EDGES)
def test_inclusion_proofs_are_pymerkles(server, reference, size):
    root = reference.get_root(size)
    for sequence in [edge for edge in EDGES if edge <= size]:
        path = prove(server, "ProveInclusion", sequence=sequence, size=size)
        leaf = reference.get_leaf(sequence)
        # pymerkle's path also holds the leaf itself.
        expected = list(reference.prove_inclusion(sequence, size).path)
        expected.remove(leaf)
        assert path == expected, sequence
        assert is_included(sequence - 1, leaf, size, root, path), sequence
        assert not is_included(sequence, leaf, size, root, path), sequence


@pytest.mark.parametrize("size", EDGES)
def test_consistency_proofs_join_pymerkles_roots(server, reference, size):
    root, wrong = reference.get_root(size), bytes(32)
    for old_size in [edge for edge in EDGES if edge <= size]:
        path = prove(server, "ProveConsistency", oldSize=old_size, size=size)
        old_root = reference.get_root(old_size)
        assert is_consistent(old_size, old_root, size, root, path), old_size
        assert not is_consistent(old_size, wrong, size, root, path), old_size
        assert not is_consistent(old_size, old_root, size, wrong, path), old_size
        assert not is_consistent(old_size, old_root, size, root, [*path, wrong]), old_size


def test_a_long_export_verifies(server, checkpoints, lines):
    assert len(verify_export(lines, server.key(), checkpoints.values())) == END


@pytest.mark.parametrize(("first", "last"), [(256, 256), (257, 257), (2048, 2049), (END, END)])
def test_periods_at_the_edges_verify(server, checkpoints, lines, tmp_path, first, last):
    arguments = ["--since", lines[first - 1]["entry"]["time"]]
    if last < END:
        arguments += ["--until", lines[last]["entry"]["time"]]
    for size, note in checkpoints.items():
        (tmp_path / str(size)).write_text(note, encoding="utf-8")
        arguments += ["--checkpoint", tmp_path / str(size)]
    entries = verify_export(server.export(*arguments), server.key(), checkpoints.values())
    assert [entry.sequence for entry in entries] == list(range(first, last + 1))
