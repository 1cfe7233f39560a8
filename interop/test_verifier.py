"""The second verifier accepts what the server writes, and nothing that was tampered with."""

import json
from base64 import b64decode, b64encode
from copy import deepcopy
from itertools import pairwise
from types import SimpleNamespace

import pytest
from google.protobuf.json_format import ParseDict

from merkle import leaf_hash
from messages import ROOT, Details, Entry
from verifier import Rejected, verify_export, verify_receipt

GOLDEN = ROOT / "cli/tests/golden"
MEMO = 'Café "№1"\n\u202e\u2028=1+1 🧾'
WRONG = b64encode(bytes(32)).decode()
EXPORTS = ["whole", "period", "erased whole", "erased period", "golden"]
RECEIPTS = ["receipt", "erased receipt"]


@pytest.fixture(scope="module")
def made(server, tmp_path_factory):
    """Files from before and after the erasure of one approved spend."""
    early = server.checkpoint()
    server.spend(5)
    first = len(server.export()) + 1
    [spend] = server.spend(amount="150.00", memo=MEMO, arguments='{"order": 7}')
    server.run("approval", "approve", spend["id"], "--note", "Checked")
    server.spend(4, memo="Stays")
    last = len(server.export())
    server.spend(5)
    late = server.checkpoint()

    times = [line["entry"]["time"] for line in server.export()]
    period = ["--since", times[first - 1], "--until", times[last]]
    for note in early, late:
        path = tmp_path_factory.mktemp("kept") / "checkpoint"
        path.write_text(note, encoding="utf-8")
        period += ["--checkpoint", path]

    def take(prefix):
        return {
            f"{prefix}whole": server.export(),
            f"{prefix}period": server.export(*period),
            f"{prefix}receipt": json.loads(server.run("ledger", "receipt", spend["id"])),
        }

    files = take("")
    server.run("ledger", "erase", "--spend", spend["id"])
    files |= take("erased ")
    return SimpleNamespace(
        files=files, key=server.key(), kept=[early, late], spend=spend["id"], span=(first, last)
    )


@pytest.fixture
def load(made):
    """Gives a fresh copy of a file, and its key."""

    def load(name):
        if name != "golden":
            return deepcopy(made.files[name]), made.key
        lines = (GOLDEN / "format-1.jsonl").read_bytes().splitlines()
        return [json.loads(line) for line in lines], (GOLDEN / "format-1.key").read_text().strip()

    return load


def encode(readable, message):
    return b64encode(ParseDict(readable, message).SerializeToString()).decode()


def with_details(lines):
    return next(line for line in lines if "details" in line)


def edit_readable_entry(lines):
    lines[2]["entry"]["actor"] = {"agent": "someone-else"}


def edit_entry(lines):
    edit_readable_entry(lines)
    lines[2]["entryBytes"] = encode(lines[2]["entry"], Entry())


def edit_entry_and_chain(lines):
    edit_entry(lines)
    for before, line in pairwise(lines[2:]):
        digest = leaf_hash(b64decode(before["entryBytes"]))
        line["entry"]["previousHash"] = b64encode(digest).decode()
        line["entryBytes"] = encode(line["entry"], Entry())


def raise_format(lines):
    lines[2]["entry"]["format"] = 2
    lines[2]["entryBytes"] = encode(lines[2]["entry"], Entry())


def edit_readable_details(lines):
    with_details(lines)["details"]["memo"] = "Something else"


def edit_details(lines):
    edit_readable_details(lines)
    line = with_details(lines)
    line["detailsBytes"] = encode(line["details"], Details())


def strip_details(lines):
    line = with_details(lines)
    del line["details"], line["detailsBytes"]


def drop_first(lines):
    del lines[0]


def drop_one(lines):
    del lines[2]


def swap(lines):
    lines[1], lines[2] = lines[2], lines[1]


def truncate(lines):
    lines.pop()


def truncate_and_close(lines):
    closing = lines.pop()["closing"]
    lines[-1]["closing"] = closing


def edit_checkpoint(lines):
    note = lines[-1]["closing"]["checkpoint"].split("\n")
    note[2] = WRONG
    lines[-1]["closing"]["checkpoint"] = "\n".join(note)


def edit_inclusion(lines):
    lines[0]["inclusion"][0] = WRONG


LINE_EDITS = [
    (edit_readable_entry, "readable entry differs"),
    (edit_readable_details, "readable details differ"),
    (edit_details, "digest differs"),
    (strip_details, "no erasure"),
    (raise_format, "unknown format"),
]
EXPORT_EDITS = [
    (edit_entry, "broken chain"),
    (edit_entry_and_chain, "root differs|broken chain"),
    (drop_first, "out of sequence"),
    (drop_one, "out of sequence"),
    (swap, "out of sequence"),
    (truncate, "no closing"),
    (truncate_and_close, "ends before|out of sequence"),
    (edit_checkpoint, "no trusted signature"),
]
RECEIPT_EDITS = [(edit_entry, "not included"), (edit_inclusion, "not included")]


@pytest.mark.parametrize("name", ["whole", "erased whole", "golden"])
def test_a_whole_export_verifies(made, load, name):
    lines, key = load(name)
    entries = verify_export(lines, key, [] if name == "golden" else made.kept)
    assert [entry.sequence for entry in entries] == list(range(1, len(lines) + 1))


@pytest.mark.parametrize("name", ["period", "erased period"])
def test_a_period_verifies_against_checkpoints_outside_it(made, load, name):
    entries = verify_export(*load(name), made.kept)
    assert (entries[0].sequence, entries[-1].sequence) == made.span


@pytest.mark.parametrize("name", RECEIPTS)
def test_a_receipt_proves_one_spend(made, load, name):
    entries = verify_receipt(*load(name))
    steps = [entry.step for entry in entries if entry.HasField("step")]
    assert [(step.spend.id, step.number) for step in steps] == [(made.spend, 1), (made.spend, 2)]


def test_an_erasure_removes_only_its_texts(load):
    def memos(name):
        return {line.get("details", {}).get("memo") for line in load(name)[0]} - {None}

    assert memos("whole") == {MEMO, "Stays"}
    assert memos("erased whole") == {"Stays"}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize(("tamper", "fault"), LINE_EDITS + EXPORT_EDITS)
def test_a_tampered_export_is_rejected(load, name, tamper, fault):
    lines, key = load(name)
    tamper(lines)
    with pytest.raises(Rejected, match=fault):
        verify_export(lines, key)


@pytest.mark.parametrize("name", RECEIPTS)
@pytest.mark.parametrize(("tamper", "fault"), LINE_EDITS + RECEIPT_EDITS)
def test_a_tampered_receipt_is_rejected(load, name, tamper, fault):
    receipt, key = load(name)
    tamper(receipt["lines"])
    with pytest.raises(Rejected, match=fault):
        verify_receipt(receipt, key)


def test_a_period_needs_its_true_subtrees(load):
    lines, key = load("period")
    lines[0]["opening"]["subtrees"][0] = WRONG
    with pytest.raises(Rejected, match="root differs"):
        verify_export(lines, key)


def test_a_period_needs_the_receipts_of_later_erasures(load):
    lines, key = load("erased period")
    del lines[-1]["closing"]["erasures"]
    with pytest.raises(Rejected, match="no erasure"):
        verify_export(lines, key)


def test_an_export_must_reach_a_kept_checkpoint(server, load):
    with pytest.raises(Rejected, match="kept checkpoint differs"):
        verify_export(*load("whole"), [server.checkpoint()])


def test_another_ledgers_key_is_rejected(made, load):
    with pytest.raises(Rejected, match="another ledger"):
        verify_export(load("golden")[0], made.key)
