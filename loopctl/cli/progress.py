"""A run as it happens: a line for each event and, in a terminal, a live line below them."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from loopctl import events
from loopctl.cli.screen import COLOURS, Screen
from loopctl.clock import Clock
from loopctl.model import Verdict
from loopctl.text import duration, money, one_line

if TYPE_CHECKING:
    from rich.console import RenderableType

_MARKS = {"pass": "✓", "revise": "✗", "escalate": "!", "error": "!"}


@contextmanager
def watching() -> Iterator[tuple[Clock, events.Emit]]:
    """A clock that signals stop, and a listener that draws on stderr."""
    clock, progress = Clock(), Progress(Screen(sys.stderr))

    def interrupt(number: int, _frame: object) -> None:
        clock.interrupt(
            f"Interrupted by {'Ctrl-C' if number == signal.SIGINT else signal.Signals(number).name}."
        )

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    with progress.live():
        yield clock, progress


class Progress:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._started = time.monotonic()
        self._turn = "baseline"
        self._busy = "starting"
        self._cost = self._max_cost = 0.0

    def __call__(self, event: events.Event) -> None:
        with suppress(OSError):  # a closed terminal or pipe must not cost the run its receipt
            self._show(event)

    def _show(self, event: events.Event) -> None:
        screen = self._screen
        match event:
            case events.RunStarted():
                self._started = time.monotonic() - event.seconds
                self._cost, self._max_cost = event.cost_usd, event.max_cost_usd
                screen.line((event.loop, "bold"), (f"  run {event.run}", "dim"))
                for label, value in event.facts:
                    screen.fact(label, one_line(value))
            case events.TurnStarted():
                self._turn = f"turn {event.number}/{event.limit}"
                screen.line((f"Turn {event.number}", "bold"), (f"  {self._totals()}", "dim"))
            case events.ToolUsed():
                tool = event.tool if event.role == "maker" else f"{event.role}: {event.tool}"
                name = (one_line(tool, 60), "yellow" if event.failed else "cyan")
                screen.line(name, f" {one_line(event.subject, 120)}", indent=2, wrap=False)
            case events.Judged():
                show_verdict(screen, event.verdict, " (baseline)" if event.baseline else "")
            case events.Notice():
                screen.line((event.text, "yellow" if event.warning else "dim"), indent=2)
            case events.Busy():
                self._busy = one_line(event.what)
            case events.Spent():
                self._cost = event.cost_usd

    @contextmanager
    def live(self) -> Iterator[None]:
        with ExitStack() as stack:
            if console := self._screen.console:
                from rich.live import Live

                stack.enter_context(suppress(OSError))
                stack.enter_context(
                    Live(console=console, get_renderable=self._status, transient=True, redirect_stdout=False)
                )
            yield

    def _totals(self) -> str:
        elapsed = duration(round(time.monotonic() - self._started))
        return f"{money(self._cost)} of {money(self._max_cost)} · {elapsed}"

    def _status(self) -> "RenderableType":
        from rich.text import Text

        spinner = "⠋⠙⠸⠴⠦⠇"[int(time.monotonic() * 4) % 6]
        summary = f"{spinner} {self._turn} · {self._totals()} · "
        return Text.assemble((summary, "cyan"), (self._busy, "dim"), no_wrap=True, overflow="ellipsis")


def show_verdict(screen: Screen, verdict: Verdict, remark: str = "") -> None:
    detail = verdict.evidence if verdict.passed and verdict.kind == "run" else one_line(verdict.reason, 600)
    mark = (f"{_MARKS[verdict.verdict]} {one_line(verdict.name)}", COLOURS[verdict.verdict])
    screen.line(mark, (remark, "dim"), f": {detail}", indent=2)
