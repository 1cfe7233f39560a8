"""Remembers which self-paid spends are known not to have been paid.

Outlay cannot know whether an agent paid, but it gives only one answer for each key that is not
marked as replayed. Whoever gets that one adds the spend here, and paying takes it out. So a
record that is lost means a payment that is not made, never one that is made twice.
"""

import hashlib
import os
from pathlib import Path
from typing import Protocol


class Unpaid(Protocol):
    def add(self, spend_id: str) -> None:
        """Records that the spend has not been paid."""

    def take(self, spend_id: str) -> bool:
        """Removes the record. Of all callers, ever, at most one may get True."""


class UnpaidFolder:
    """Keeps one empty file for each spend, for the processes of one machine."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add(self, spend_id: str) -> None:
        self._file(spend_id).touch()

    def take(self, spend_id: str) -> bool:
        try:
            self._file(spend_id).unlink()
        except FileNotFoundError:
            return False
        # A power cut after the payment must not bring the file back.
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return True

    def _file(self, spend_id: str) -> Path:
        return self._path / hashlib.sha256(spend_id.encode()).hexdigest()


class _UnpaidInProcess:
    def __init__(self) -> None:
        self._holders: dict[str, int] = {}

    def add(self, spend_id: str) -> None:
        self._holders[spend_id] = os.getpid()

    def take(self, spend_id: str) -> bool:
        # A forked child has a copy of the records, and no right to them.
        return self._holders.pop(spend_id, None) == os.getpid()


IN_PROCESS = _UnpaidInProcess()
