"""A run as it happens: a line for each event and, in a terminal, a live line below them."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from loopctl import events
from loopctl.cli.asking import ask_in_terminal
from loopctl.cli.listeners import with_listeners
from loopctl.cli.screen import COLOURS, Screen
from loopctl.cli.views import show_effect, show_verdict
from loopctl.clock import Clock
from loopctl.engine.host import Host
from loopctl.errors import UsageError
from loopctl.model import Candidate, Decision, Question
from loopctl.text import duration, item_name, money, one_line

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


@contextmanager
def watching(label: str = "", *, as_lines: bool = False, as_json: bool = False) -> Iterator[Host]:
    """A clock that signals stop, a listener that draws on stderr, and the person at the terminal, if any.

    With a `label`, the run shares the screen with others: its lines are marked, and it asks nobody.
    """
    if as_lines and as_json:
        raise UsageError("Choose one of --events and --json: each takes the whole of stdout.")
    clock, progress = Clock(), Progress(Screen(sys.stderr).prefixed(label and f"{label} | "))

    def interrupt(number: int, _frame: object) -> None:
        clock.interrupt(
            f"Interrupted by {'Ctrl-C' if number == signal.SIGINT else signal.Signals(number).name}."
        )

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)

    def ask(question: Question, candidate: Candidate, diff: str) -> Decision | None:
        with progress.aside():
            return ask_in_terminal(Screen(sys.stderr), clock, question, candidate, diff)

    is_attended = not label and sys.stderr.isatty() and sys.stdin and sys.stdin.isatty()
    with nullcontext() if label else progress.live(), with_listeners(progress, as_lines=as_lines) as emit:
        yield Host(clock, emit, ask if is_attended else None)


class Progress:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._lock = threading.Lock()
        self._live: Live | None = None
        self._started = time.monotonic()
        self._turn = "starting"
        self._busy = ""
        self._cost = self._max_cost = 0.0

    def __call__(self, event: events.Event) -> None:
        with self._lock, suppress(OSError):  # a closed terminal or pipe must not cost the run its receipt
            self._show(event, self._screen)

    def _show(self, event: events.Event, screen: Screen) -> None:
        match event:
            case events.AboutItem():
                self._show(event.event, screen.prefixed(f"{item_name(event.item)} "))
            case events.ItemStarted():
                again = f"  again, because {event.because}" if event.because else ""
                screen.line((one_line(event.title, 100), "bold"), (again, "dim"), wrap=False)
            case events.ItemEnded():
                screen.line((event.outcome, f"bold {COLOURS[event.outcome]}"), f": {one_line(event.reason)}")
            case events.Delivered():
                show_effect(screen, event.effect)
            case events.RunStarted():
                self._started = time.monotonic() - event.seconds
                self._cost, self._max_cost = event.cost_usd, event.max_cost_usd
                screen.line((event.loop, "bold"), (f"  run {event.run}", "dim"))
                for label, value in event.facts:
                    screen.fact(label, one_line(value, 400))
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
                self._live = Live(
                    console=console, get_renderable=self._status, transient=True, redirect_stdout=False
                )
                stack.enter_context(self._live)
            yield

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Make room for a question. The time that it takes is the person's, not the run's."""
        assert self._live
        self._live.stop()
        paused = time.monotonic()
        try:
            yield
        finally:
            self._started += time.monotonic() - paused
            self._live.start()

    def _totals(self) -> str:
        elapsed = duration(round(time.monotonic() - self._started))
        cap = f" of {money(self._max_cost)}" if self._max_cost else ""  # an item on a worker has none
        return f"{money(self._cost)}{cap} · {elapsed}"

    def _status(self) -> "RenderableType":
        from rich.text import Text

        spinner = "⠋⠙⠸⠴⠦⠇"[int(time.monotonic() * 4) % 6]
        summary = f"{spinner} {self._turn} · {self._totals()} · "
        return Text.assemble((summary, "cyan"), (self._busy, "dim"), no_wrap=True, overflow="ellipsis")
