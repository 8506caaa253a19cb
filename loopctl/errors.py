"""Failures we expect. Each becomes one message and an exit code, never a traceback."""


class LoopctlError(Exception):
    """Could not run or could not verify. The message names the cause and the fix."""

    exit_code = 1


class UsageError(LoopctlError):
    """A bad spec or command line."""

    exit_code = 2


class Stopped(Exception):
    """A breaker tripped or, when `breaker` is None, a person interrupted the run."""

    def __init__(self, breaker: str | None, reason: str) -> None:
        super().__init__(reason)
        self.breaker = breaker
