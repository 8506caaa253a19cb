"""Trying a back end for real: being installed does not mean being permitted."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from loopctl.adapters import process
from loopctl.clock import Clock
from loopctl.text import one_line

PROBE_SECONDS = 20


def failure_of(argv: Sequence[str], confine: Callable[[], None] | None = None) -> str:
    """What went wrong in running `argv`; empty if nothing did."""
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    return complaint(
        process.run(argv, cwd=Path("/"), env=env, timeout=PROBE_SECONDS, clock=Clock(), confine=confine)
    )


def complaint(done: process.Completed) -> str:
    return one_line(done.output) or f"a trial run exited {done.exit_code}" if done.exit_code else ""
