"""The journals on this machine, and which of them belong to a run that has not been recorded yet."""

import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from loopctl.errors import LoopctlError, UsageError
from loopctl.receipt import Receipt
from loopctl.record.journal import Journal
from loopctl.record.locks import is_locked, locked
from loopctl.record.store import Record
from loopctl.text import listing, one_line


@dataclass(frozen=True)
class OpenRun:
    run: str
    slug: str
    alive: bool
    since: float


class Runs:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._folder = record.repo.state

    def turn_of(self, slug: str) -> AbstractContextManager[None]:
        """One run of a loop at a time. The short wait is for a `status` that is trying the lock."""
        busy = f"The loop {slug} is already running. `loopctl status` shows it."
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return locked(self._lock(slug), patience=0.3, otherwise=busy)

    def journal(self, run: str) -> Journal:
        path = self._journal_path(run)
        path.parent.mkdir(parents=True, exist_ok=True)
        return Journal.open(path)

    def has_journal(self, run: str) -> bool:
        return self._journal_path(run).exists()

    def mark_open(self, slug: str, run: str) -> None:
        folder = self._folder / "open" / slug
        folder.mkdir(parents=True, exist_ok=True)
        (folder / run).touch()

    def mark_recorded(self, slug: str) -> None:
        shutil.rmtree(self._folder / "open" / slug, ignore_errors=True)

    def unrecorded(self, slug: str) -> str | None:
        """Ask this while holding the loop's turn, and the answer is a run that was killed."""
        return next((marker.name for marker in (self._folder / "open" / slug).glob("*")), None)

    def open_runs(self) -> list[OpenRun]:
        return [
            OpenRun(
                marker.name,
                marker.parent.name,
                is_locked(self._lock(marker.parent.name)),
                marker.stat().st_mtime,
            )
            for marker in self._folder.glob("open/*/*")
        ]

    def find(self, name: str) -> str:
        """The run that an id, a unique prefix or `last` names."""
        open_runs = sorted(self.open_runs(), key=lambda each: each.since)
        if name == "last":
            recorded = self.record.receipts(self.record.latest_runs(1))
            if open_runs and (not recorded or open_runs[-1].since > recorded[0].finished_at.timestamp()):
                return open_runs[-1].run
            if not recorded:
                raise UsageError("No loop has run in this repository yet. Start one: loopctl run SPEC")
            return recorded[0].run
        unrecorded = (each.run for each in open_runs if name and each.run.startswith(name))
        matches = sorted({*self.record.runs_starting_with(name), *unrecorded})
        if len(matches) > 1:
            raise UsageError(f"{name} could be any of {listing(matches)}. Type more of the id.")
        if not matches:
            raise UsageError(f"There is no run {one_line(name)}. `loopctl log` lists them.")
        return matches[0]

    def receipt(self, run: str) -> Receipt:
        for each in self.open_runs():
            if each.run == run:
                state = (
                    "is still running" if each.alive else f"was killed; `loopctl resume {run}` carries it on"
                )
                raise LoopctlError(f"Run {run} has no receipt yet: it {state}.")
        return self.record.receipts([run])[0]

    def _journal_path(self, run: str) -> Path:
        return self._folder / "runs" / run / "journal.jsonl"

    def _lock(self, slug: str) -> Path:
        return self._folder / "locks" / slug
