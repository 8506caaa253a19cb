"""Running whatever is due, once, and saying why each loop did or did not run."""

import os
from collections.abc import Container, Iterator

from loopctl.engine.host import Host
from loopctl.errors import LoopctlError, UsageError
from loopctl.firing import Occurrence
from loopctl.hosts.report import Options, Report
from loopctl.locks import LockHeld
from loopctl.record.runs import Runs
from loopctl.record.store import Files
from loopctl.redaction import Redactor
from loopctl.triggers.bookmark import Bookmark, Bookmarks
from loopctl.triggers.github import actions_event
from loopctl.triggers.inbox import Inbox
from loopctl.triggers.outlook import Outlook, outlook
from loopctl.triggers.sources import listens_to
from loopctl.triggers.world import Loop, World


def refuse_ci_without_remote(remote: str | None) -> None:
    is_ci = any(
        os.environ.get(name, "").lower() not in ("", "0", "false") for name in ("CI", "GITHUB_ACTIONS")
    )
    if is_ci and not remote:
        raise UsageError(
            "This is CI, where the disk is gone after the job: daily caps and what was already handled would "
            "reset every time. Add --remote origin, so that the record travels with git."
        )


class Ticker:
    def __init__(self, runs: Runs, options: Options) -> None:
        self.runs = runs
        self.inbox = Inbox(runs.record)
        self._options = options

    def tick(self, loops: list[Loop], host: Host) -> Iterator[Report]:
        if (event := actions_event()) and any(listens_to(loop, event) for loop in loops):
            self.post(event)
        # A run may wake other loops, so there are rounds. Each cause has one turn, so they end.
        answered: set[tuple[str, str]] = set()
        unexplained = {loop.slug for loop in loops}
        resting: dict[str, Report] = {}
        while loops:
            before = len(answered)
            for loop, seen, is_worth_a_turn in self.survey(loops, polled=() if answered else unexplained):
                host.clock.check()
                if seen.ignored and not is_worth_a_turn:
                    yield Report(loop.spec.name, seen.why_not)
                elif is_worth_a_turn and (loop.slug, seen.cause) not in answered:
                    answered.add((loop.slug, seen.cause))
                    yield self.attend(loop, host, polling=not before)
                else:
                    resting[loop.slug] = Report(loop.spec.name, seen.why_not)
                    continue
                unexplained.discard(loop.slug)
            loops = [loop for loop in loops if loop.trigger.on and len(answered) > before]
        yield from (report for slug, report in resting.items() if slug in unexplained)
        if self.runs.shared:
            self.runs.shared.push()

    def post(self, event: Occurrence) -> bool:
        """False if it was there already."""
        if not self.runs.shared:
            return self.inbox.add(event)
        safe = Redactor.for_checkout(self.runs.record.repo.root).record(event)
        is_new = bool(self.inbox.as_files(safe))
        self.runs.update(lambda: self.inbox.as_files(safe), f"Event {event.name}\n")
        return is_new

    def survey(self, loops: list[Loop], *, polled: Container[str]) -> list[tuple[Loop, Outlook, bool]]:
        """With whether each is worth a turn: it is awake, or a run of it was killed."""
        world, found, newcomers = World(self.runs.record, self.inbox, loops), [], []
        for loop in loops:
            seen, before = outlook(loop, world, polling=loop.slug in polled), world.bookmark(loop)
            claim = world.claims.get(loop.slug) if self.runs.shared else None
            if self.runs.is_running(loop.slug) or (claim and claim.is_live):
                found.append((loop, Outlook(seen.mark, "running already"), False))
                continue
            if seen.mark != before:
                Bookmarks(self.runs.record, observing=loop.observing).note(loop.slug, seen.mark)
            if seen.mark.watches != (before.watches if before else set()):
                newcomers.append((loop, seen.mark))
            found.append((loop, seen, bool(seen.wakes or claim or self.runs.unrecorded(loop.slug))))
        if newcomers and self.runs.shared:
            self.runs.update(lambda: self._armed_files(newcomers, world), "Begin to watch for triggers\n")
        return found

    def attend(self, loop: Loop, host: Host, *, polling: bool) -> Report:
        """Ask the gates, claim what woke the loop, and run it."""
        from loopctl.hosts.firing import fire  # an idle tick need not load the engine

        try:
            return fire(self.runs, self.inbox, loop, self._options, host, polling)
        except LockHeld as held:
            return Report(loop.spec.name, str(held), was_busy=True)
        except LoopctlError as error:
            return Report(loop.spec.name, str(error), error=error)

    def _armed_files(self, newcomers: list[tuple[Loop, Bookmark]], world: World) -> Files:
        """A runner with no disk would otherwise see each schedule for the first time, every time."""
        files: dict[str, str | None] = {}
        for loop, mark in newcomers:
            bookmarks = Bookmarks(self.runs.record, observing=loop.observing)
            if bookmarks.of([loop.slug])[loop.slug] == mark:  # no other clone has got in first
                files |= bookmarks.as_files(loop.slug, mark, world.now)
        return files
