"""The commands' side of running on Temporal."""

import os
import sys
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from loopctl.cli import options
from loopctl.cli.screen import Screen
from loopctl.errors import UsageError

if TYPE_CHECKING:
    from loopctl.events import Emit

Result = TypeVar("Result")
REMOTE = "origin"


def worker(
    temporal: options.Temporal = None,
    remote: options.Remote = REMOTE,
    task_queue: options.TaskQueue = None,
    parallel: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs or items at once.")] = 4,
) -> None:
    """Take runs and items from Temporal, in a clone that is the worker's own."""
    from loopctl.cli.automate import say
    from loopctl.cli.progress import Progress
    from loopctl.cli.run import runs_here
    from loopctl.hosts.temporal import client
    from loopctl.hosts.temporal.worker import Activities, work
    from loopctl.hosts.warming import warm_up

    def emit_for(label: str) -> "Emit":
        return Progress(screen.prefixed(f"{label} | "))

    server, runs, screen = address(temporal), runs_here(remote), Screen(sys.stderr)
    queue = client.task_queue(runs, task_queue)
    warm_up()
    activities = Activities(runs, parallel, emit_for, lambda report: say(screen, report))
    through_temporal(
        work(activities, server, queue, parallel, lambda: screen.line(f"Taking work from {queue}."))
    )


def address(given: str | None) -> str:
    if not (found := given or os.environ.get("TEMPORAL_ADDRESS")):
        raise UsageError("Name the Temporal server: --temporal HOST:PORT, or TEMPORAL_ADDRESS.")
    return found


def through_temporal(call: Coroutine[Any, Any, Result]) -> Result:
    import asyncio

    from loopctl.hosts.temporal.client import plain_errors

    with plain_errors():
        return asyncio.run(call)
