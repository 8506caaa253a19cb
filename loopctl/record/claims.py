"""Which run has a loop's turn, among all the clones that share a record."""

import os
import socket
from datetime import UTC, datetime, timedelta
from typing import Self

from loopctl.model import FORMAT, Data
from loopctl.record.store import Files, Record
from loopctl.text import digest

NAME = "claim.json"
_GRACE = timedelta(minutes=10)


class Claim(Data):
    format: int = FORMAT
    run: str
    since: datetime
    until: datetime
    machine: str
    process: int | None = None
    """None if workers pass it among themselves."""

    @classmethod
    def mine(cls, run: str, seconds: float, *, is_passed_on: bool) -> Self:
        now = datetime.now(UTC)
        until = now + timedelta(seconds=seconds) + _GRACE
        return cls(
            run=run, since=now, until=until, machine=_machine(), process=None if is_passed_on else os.getpid()
        )

    @property
    def is_on_this_machine(self) -> bool:
        return self.process is not None and self.machine == _machine()

    @property
    def is_live(self) -> bool:
        """A wrong "no" costs the holder its run, and breaks no promise: see flight.py."""
        if self.until < datetime.now(UTC):
            return False
        return not self.is_on_this_machine or (self.process != os.getpid() and _exists(self.process or 0))


def path_of(slug: str) -> str:
    return f"loops/{slug}/{NAME}"


def claim_on(record: Record, slug: str) -> Claim | None:
    return record.of_loops(Claim, NAME, [slug]).get(slug)


def released(record: Record, slug: str, run: str) -> Files:
    claim = claim_on(record, slug)
    return {path_of(slug): None} if claim and claim.run == run else {}


def _machine() -> str:
    return digest(socket.gethostname())[:12]


def _exists(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
