"""Holding a run that clones share: claim it before spending, and hand everything back when it ends."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from loopctl.engine import bench
from loopctl.engine.host import Host
from loopctl.engine.request import Request
from loopctl.errors import LoopctlError, UsageError
from loopctl.events import Emit, Notice
from loopctl.locks import LockHeld
from loopctl.receipt import Receipt
from loopctl.record import batch, claims
from loopctl.record.flight import Flight, Superseded, charge_for_the_unknown, flight_ref
from loopctl.record.journal import Journal
from loopctl.record.runs import Runs
from loopctl.record.store import Files, stored
from loopctl.spec.models import Spec
from loopctl.workspace.remote import RemoteError


@dataclass(frozen=True)
class Turn:
    """This process's turn at a loop."""

    slug: str
    revision: str | None
    """What the record said of the loop when the turn began. A claim holds only if it still does."""
    settled: Receipt | None = None
    bookmark: Files = field(default_factory=dict)
    """What a trigger uses up by starting the run."""


class Custody:
    def __init__(self, runs: Runs, run: str) -> None:
        self._runs = runs
        self._run = run
        self._flight = Flight(runs.shared.remote, flight_ref(run)) if runs.shared else None

    def catch_up(self) -> bool:
        """Bring the journal here, if another clone has a later one. False if the remote has none."""
        try:
            content = self._flight and self._flight.fetch()
        except Superseded:
            return False
        if content:
            self._runs.replace_journal(self._run, content)
            charge_for_the_unknown(self._runs.journal(self._run))
        if self._runs.shared:
            batch.gather(self._runs.shared.remote, self._runs.journal(self._run))
        return True

    def request(self) -> Request:
        runs, run = self._runs, self._run
        if not (request := runs.has_journal(run) and runs.journal(run).get("request", Request)):
            advice = "" if runs.shared else " If it ran with --remote, pass that here too."
            raise UsageError(
                f"The journal of run {run} is not in this clone, so it cannot go on here.{advice}"
            )
        if not request.remote:
            self._flight = None  # it may have started from work that is private
        return request

    def claim(self, turn: Turn, request: Request, specs: list[Spec], journal: Journal, host: Host) -> None:
        record, files, also = self._runs.record, dict(turn.bookmark), {}
        if self._flight:
            claim = claims.Claim.mine(self._run, specs[0].budget.max_time, is_passed_on=host.role != "runner")
            files[f"loops/{turn.slug}/{claims.NAME}"] = stored(claim)
            also[self._flight.ref] = self._flight.board(
                journal, specs[0].budget, bench.redactor(record.repo, *specs)
            )

        def change() -> Files:
            if record.revision_of(turn.slug) != turn.revision:
                raise LockHeld(f"Another runner got to the loop {turn.slug} first.")
            return files

        if files:
            self._runs.update(change, f"{turn.slug}: claimed ({self._run})\n\n{request.started_by}\n", also)
        if self._flight and self._runs.shared:
            journal.guard(self._flight.before_writing)
            batch.clear_away(self._runs.shared.remote, journal)

    def pass_on(self) -> None:
        assert self._flight
        self._flight.land()

    def hand_back(self, receipt: Receipt, keep: Callable[[], None], emit: Emit) -> None:
        """Record the run. Its work goes first, so that no receipt names what the remote lacks."""
        shared, flight, is_all_there = self._runs.shared, self._flight, False
        try:
            if flight:
                flight.land()
                self._push_branches(receipt)
                is_all_there = True
        except RemoteError as error:
            emit(Notice(str(error), warning=True))
        keep()
        if not shared:
            return
        try:
            shared.push()
        except RemoteError as error:
            raise LoopctlError(
                f"Run {self._run} ended {receipt.outcome}, and is recorded only in this clone. {error}"
            ) from None
        is_over = receipt.succeeded and not any(part.awaits_decision for part in receipt.parts.values())
        if flight and is_over and is_all_there:
            with suppress(RemoteError):
                flight.remove()

    def _push_branches(self, receipt: Receipt) -> None:
        """Unverified work needs no push of its own: the flight's ref holds it."""
        assert self._runs.shared
        parts = receipt.parts.values()
        if branches := {
            f"refs/heads/{part.branch}": part.commit for part in parts if part.branch and part.commit
        }:
            self._runs.shared.remote.push(branches)
