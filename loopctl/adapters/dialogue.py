"""Talking to a running program in lines, over its stdin and stdout.

Both are named pipes, so that the program is started like any other: under a guardian, in any sandbox.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from loopctl.adapters.process import Completed
from loopctl.adapters.waiting import in_background
from loopctl.clock import Clock
from loopctl.errors import LoopctlError

MAX_LINE_BYTES = 16_000_000
TOO_LONG = f"it sent a message of over {MAX_LINE_BYTES // 1_000_000} MB"

Start = Callable[[str, Clock], Completed]
"""Runs a bash command to its end, or until the clock stops."""


class Dialogue:
    def __init__(self, command: str, start: Start, clock: Clock, folder: Path | None = None) -> None:
        """`folder` is a place for the pipes that the program can reach."""
        pipes = Path(tempfile.mkdtemp(prefix="loopctl-pipes-", dir=folder))
        to_program, its_input = _pipe(pipes / "in")
        its_output, from_program = _pipe(pipes / "out")
        self._reader = os.fdopen(from_program, "rb")
        self._writer = os.fdopen(to_program, "wb", buffering=0)
        self._own_clock = _Leash(clock)
        where = shlex.quote(str(pipes))

        def run() -> Completed:
            try:
                return start(f"exec <{where}/in >{where}/out; rm -r {where}\n{command}", self._own_clock)
            finally:  # we hold its ends too, so that ours work before it starts, and fail once it is over
                os.close(its_input)
                os.close(its_output)
                shutil.rmtree(pipes, ignore_errors=True)

        self.ending = in_background(run)

    def hear(self) -> bytes:
        """The next line, or nothing once the program has ended."""
        try:
            line = self._reader.readline(MAX_LINE_BYTES + 1)
        except ValueError:  # closed meanwhile
            return b""
        if len(line) > MAX_LINE_BYTES:
            raise LoopctlError(TOO_LONG)
        return line

    def say(self, line: bytes) -> None:
        """A program that has ended shows in `hear`."""
        rest = memoryview(line + b"\n")
        with suppress(BrokenPipeError, ValueError):
            while rest:
                rest = rest[self._writer.write(rest) :]

    def stop(self) -> None:
        """Have it killed. `hear` still gives what it had said."""
        self._own_clock.interrupt("It is no longer needed.")

    def close(self, grace: float = 0.0) -> None:
        """Hang up, and kill all that is left of it after `grace` seconds."""
        self._writer.close()
        with suppress(TimeoutError):
            self.ending.exception(grace)
        self.stop()
        self.ending.exception()
        self._reader.close()


class _Leash(Clock):
    """Stops with the run's clock, and can be stopped alone."""

    def __init__(self, run: Clock) -> None:
        super().__init__()
        self._run = run

    def check(self) -> None:
        self._run.check()
        super().check()


def _pipe(path: Path) -> tuple[int, int]:
    """Its writing end and its reading end."""
    os.mkfifo(path, 0o600)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    return os.open(path, os.O_WRONLY), reader
