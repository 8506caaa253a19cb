"""Ticking for ever, from a process that has done its imports.

This process has one thread, so that forking it is safe, and never waits for a command or a server.
Runs, gates, fetches, the file watcher and the webhook endpoint are each a child.
"""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

from loopctl.engine.host import Host
from loopctl.errors import LoopctlError, Stopped
from loopctl.hosts.listener import Endpoint
from loopctl.hosts.report import Report
from loopctl.hosts.roster import Roster, read_roster
from loopctl.hosts.tick import Ticker
from loopctl.hosts.warming import warm_up
from loopctl.hosts.watching import changes
from loopctl.spec.files import find_specs
from loopctl.spec.timetable import in_words
from loopctl.text import listing
from loopctl.triggers.world import Loop

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WATCHER, _WEBHOOK, _FETCH = "the file watcher", "the webhook endpoint", "the fetch"
_NO_PROGRESS = 75
_LONGEST_WAIT = 60
"""Seconds. A wait stands still while the machine sleeps, and schedules do not."""


@dataclass
class Server:
    ticker: Ticker
    paths: list[Path]
    observe: bool
    interval: float
    parallel: int
    webhook: Endpoint | None
    host_for: Callable[[str], AbstractContextManager[Host]]
    say: Callable[[Report], None]
    _roster: Roster = field(default_factory=Roster)
    _stamps: object = None
    _children: dict[str, BaseProcess] = field(default_factory=dict)
    _unpolled: set[str] = field(default_factory=set)
    _resting: set[str] = field(default_factory=set)
    """Loops that must wait for the next interval, because their last turn got nowhere."""
    _turns: dict[str, float] = field(default_factory=dict)
    _said: dict[str, str] = field(default_factory=dict)
    """Why each loop rests, as last told. Empty after a turn, which speaks for itself."""
    _stopping: bool = False

    def serve(self) -> None:
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        for number in _STOPS:
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
                signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        self.ticker.inbox.folder.mkdir(parents=True, exist_ok=True)
        next_poll = 0.0
        try:
            while not self._stopping:
                if is_time := time.monotonic() >= next_poll:
                    next_poll = time.monotonic() + self.interval
                    self._start_helpers()
                until_due = self._look(polling=is_time)
                self._wait(min(until_due, next_poll - time.monotonic(), _LONGEST_WAIT))
        finally:
            for child in self._children.values():
                child.terminate()  # a run takes this as it takes Ctrl-C, and leaves a receipt
            for child in self._children.values():
                child.join()

    def _look(self, *, polling: bool) -> float:
        """Start what is due. Returns the seconds until something else will be."""
        try:
            self._reload()
            if polling:
                self._resting.clear()
                self._unpolled = {loop.slug for loop in self._roster.loops}
            loops = [loop for loop in self._roster.loops if loop.slug not in self._children]
            found = self.ticker.survey(loops, polled=self._unpolled)
        except LoopctlError as error:
            self._say_once(Report("serve", str(error), error=error))
            return self.interval
        # Whoever has waited longest goes first, so that a busy loop cannot starve the rest.
        for loop, seen, is_worth_a_turn in sorted(found, key=lambda each: self._turns.get(each[0].slug, 0)):
            if not is_worth_a_turn:
                self._unpolled.discard(loop.slug)
                if seen.ignored or seen.hold or self._said.get(loop.slug) != "":
                    self._say_once(Report(loop.spec.name, seen.why_not), loop.slug)
            elif loop.slug not in self._resting and self._has_room:
                self._start(loop)
        times = [
            seen.next_time.timestamp() - time.time() for _, seen, due in found if seen.next_time and not due
        ]
        return min(times, default=self.interval)

    @property
    def _has_room(self) -> bool:
        return len(self._children.keys() - {_WATCHER, _WEBHOOK, _FETCH}) < self.parallel

    def _start(self, loop: Loop) -> None:
        slug = loop.slug
        self._fork(
            slug, partial(self._attend, loop, polling=slug in self._unpolled, is_new=slug not in self._said)
        )
        self._unpolled.discard(slug)
        self._turns[slug], self._said[slug] = time.monotonic(), ""

    def _wait(self, seconds: float) -> None:
        sentinels = [child.sentinel for child in self._children.values()]
        if self._woken in (
            ready := multiprocessing.connection.wait([self._woken, *sentinels], max(0.01, seconds))
        ):
            os.read(self._woken, 1 << 16)
        for name, child in [*self._children.items()]:
            if child.sentinel in ready:
                child.join()
                if child.exitcode:
                    self._resting.add(name)
                if child.exitcode not in (0, _NO_PROGRESS) and not self._stopping:
                    self.say(Report(name, f"its process ended with code {child.exitcode}"))
                self._children.pop(name).close()

    def _reload(self) -> None:
        files = find_specs(self.paths, may_be_empty=True)
        routed = (loop.spec.triage.routed_files for loop in self._roster.loops if loop.spec.triage)
        stamps = [
            _stamp(path) for path in (*files, *(self._root / name for names in routed for name in names))
        ]
        if stamps == self._stamps:
            return
        before, self._stamps = self._roster, stamps
        self._roster = read_roster(self.ticker.runs.record.repo, files, observe=self.observe)
        for file, problem in self._roster.broken.items() - before.broken.items():
            self.say(Report(file, problem, error=LoopctlError(problem)))
        for name in (name for name in self._roster.manual if name not in before.manual):
            self.say(Report(name, "it has no trigger"))
        if not files:
            self.say(
                Report("serve", f"waiting for loop files in {listing([str(each) for each in self.paths])}")
            )
        warm_up(self._roster.loops)
        for loop in (loop for loop in self._roster.loops if loop not in before.loops):
            self.say(Report(loop.spec.name, f"runs {in_words(loop.trigger)}"))
            self._resting.discard(loop.slug)
            self._unpolled.add(loop.slug)

    def _start_helpers(self) -> None:
        wanted = {_WATCHER: self._watch}
        wanted |= {_WEBHOOK: self._receive} if self.webhook else {}
        wanted |= {_FETCH: self._synchronise} if self.ticker.runs.shared else {}
        for name in wanted.keys() - self._children.keys():
            self._fork(name, wanted[name])

    def _fork(self, name: str, work: Callable[[], None]) -> None:
        def child() -> None:
            signal.set_wakeup_fd(-1)
            for number in _STOPS:
                signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
            if self.webhook and name != _WEBHOOK:
                self.webhook.listener.close()
            threading.Thread(target=_follow, args=[parent], daemon=True).start()
            try:
                work()
            except (LoopctlError, Stopped, OSError) as error:
                self.say(Report(name, str(error), error=LoopctlError(error)))
                sys.exit(_NO_PROGRESS)

        parent = os.getpid()
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        self._children[name] = multiprocessing.get_context("fork").Process(target=child)
        self._children[name].start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)

    def _say_once(self, report: Report, key: str = "") -> None:
        if self._said.get(key) != report.why:
            self.say(report)
        self._said[key] = report.why

    @property
    def _root(self) -> Path:
        return self.ticker.runs.record.repo.root

    # The children

    def _attend(self, loop: Loop, *, polling: bool, is_new: bool) -> None:
        with self.host_for(loop.spec.name) as host:
            self.ticker.runs.fetch()
            report = self.ticker.attend(loop, host, polling=polling)
        if report.receipt or report.error or report.was_woken or is_new:
            self.say(report)
        if report.error or report.was_busy:
            sys.exit(_NO_PROGRESS)

    def _synchronise(self) -> None:
        if shared := self.ticker.runs.shared:
            shared.fetch()
            shared.push()

    def _receive(self) -> None:
        from loopctl.hosts.webhook import serve_webhooks

        assert self.webhook
        serve_webhooks(self.webhook.listener, self.webhook.secret, self.ticker.inbox.add)

    def _watch(self) -> None:
        for _ in changes(self.ticker.runs.record.repo, self.ticker.inbox.folder, self.paths):
            with suppress(BlockingIOError):
                os.write(self._wake, b".")


def _follow(parent: int) -> None:
    """A child must not outlive a server that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)


def _stamp(path: Path) -> tuple[object, ...]:
    with suppress(OSError):
        status = path.stat()
        return path, status.st_mtime_ns, status.st_size
    return (path,)
