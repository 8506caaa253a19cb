"""The journals on this machine, and which of them belong to a run that has not been recorded yet."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from loopctl.errors import LoopctlError, UsageError
from loopctl.locks import is_locked, locked
from loopctl.receipt import Receipt
from loopctl.record import claims
from loopctl.record.flight import flight_ref
from loopctl.record.journal import Journal
from loopctl.record.pruning import prune_daily
from loopctl.record.sharing import SharedRecord
from loopctl.record.store import Files, Record
from loopctl.text import listing, one_line
from loopctl.workspace.remote import Remote


@dataclass(frozen=True)
class OpenRun:
    run: str
    slug: str
    alive: bool
    since: float
    process: int | None
    """None if it is in another clone."""
    is_on_workers: bool = False


class Runs:
    def __init__(self, record: Record, remote: str | None = None) -> None:
        self.record = record
        self.shared = SharedRecord(record, Remote(record.repo, remote)) if remote else None
        self._folder = record.repo.state

    def shared_through(self, remote: str | None) -> "Runs":
        """A run that began with a remote stays with it."""
        if self.shared or not remote:
            return self
        runs = Runs(self.record, remote)
        runs.fetch()
        return runs

    def fetch(self) -> None:
        if self.shared:
            self.shared.fetch()

    def update(self, change: Callable[[], Files], message: str, also: Mapping[str, str] = {}) -> None:
        """Commit what `change` makes of the record as it then is, in every clone that shares it."""
        if self.shared:
            self.shared.update(change, message, also)
            return
        with self.record.writing():
            if files := change():
                self.record.commit(files, message)

    @contextmanager
    def turn_of(self, slug: str) -> Iterator[None]:
        """One run of a loop at a time. The short wait is for a `status` that is trying the lock."""
        busy = f"The loop {slug} is already running. `loopctl status` shows it."
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self._lock(slug), patience=0.3, otherwise=busy):
            yield
            prune_daily(self.record)

    def journal(self, run: str) -> Journal:
        path = self._journal_path(run)
        path.parent.mkdir(parents=True, exist_ok=True)
        return Journal.open(path)

    def replace_journal(self, run: str, content: bytes) -> None:
        self.journal(run)
        self._journal_path(run).write_bytes(content)

    def is_running(self, slug: str) -> bool:
        return self.unrecorded(slug) is not None and is_locked(self._lock(slug))

    def stop_request(self, run: str) -> Path:
        """A file that is there while a person wants the run to stop."""
        return self._journal_path(run).with_name("stop")

    def has_journal(self, run: str) -> bool:
        return self._journal_path(run).exists()

    def mark_open(self, slug: str, run: str) -> None:
        folder = self._folder / "open" / slug
        folder.mkdir(parents=True, exist_ok=True)
        (folder / run).write_text(str(os.getpid()))

    def mark_recorded(self, slug: str) -> None:
        shutil.rmtree(self._folder / "open" / slug, ignore_errors=True)

    def unrecorded(self, slug: str) -> str | None:
        """Ask this while holding the loop's turn, and the answer is a run that was killed."""
        return next((marker.name for marker in (self._folder / "open" / slug).glob("*")), None)

    def process_of(self, slug: str) -> int:
        return next((int(marker.read_text() or 0) for marker in (self._folder / "open" / slug).glob("*")), 0)

    def open_runs(self) -> list[OpenRun]:
        found: dict[str, OpenRun] = {}
        for slug, claim in self.record.of_loops(
            claims.Claim, claims.NAME, self.record.names_in("loops")
        ).items():
            found[slug] = OpenRun(
                claim.run, slug, claim.is_live, claim.since.timestamp(), None, not claim.process
            )
        for marker in self._folder.glob("open/*/*"):
            with suppress(FileNotFoundError):  # it has just ended
                slug, since, process = (
                    marker.parent.name,
                    marker.stat().st_mtime,
                    int(marker.read_text() or 0),
                )
                found[slug] = OpenRun(marker.name, slug, is_locked(self._lock(slug)), since, process)
        return [*found.values()]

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

    def with_work(self, receipt: Receipt) -> Receipt:
        """Fetch the commits that it names, if another clone made them."""
        for part in receipt.parts.values():
            for ref in (f"refs/heads/{part.branch}", flight_ref(receipt.run)):
                if self.shared and part.commit and not self.record.repo.commit_id(part.commit):
                    self.shared.remote.fetch(ref)
        return receipt

    def _journal_path(self, run: str) -> Path:
        return self._folder / "runs" / run / "journal.jsonl"

    def _lock(self, slug: str) -> Path:
        return self._folder / "locks" / slug
