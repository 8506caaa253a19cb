"""Waiting for work that cannot look at the run's clock by itself."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from loopctl.clock import POLL_SECONDS, Clock

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """In a thread that we can walk away from."""
    outcome: Future[T] = Future()

    def carry_out() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=carry_out, daemon=True).start()
    return outcome


def any_done(*futures: Future[Any], seconds: float, clock: Clock) -> bool:
    """False if the time ran out first."""
    deadline = time.monotonic() + seconds
    while not wait(futures, POLL_SECONDS, FIRST_COMPLETED).done:
        clock.check()
        if time.monotonic() > deadline:
            return False
    return True
