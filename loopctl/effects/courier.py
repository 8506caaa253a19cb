"""Delivering effects so that none leaves twice.

The intent is journalled, with the status `unknown`, before the act, and overwritten with the result
after it. A courier that can look at the other end always looks first, so calling it again is safe.
One that cannot is never called again for the same intent: a person is told instead.
"""

import itertools
from collections.abc import Callable
from typing import TypeVar

from loopctl.adapters.github import TimedOut, Unanswered
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.model import Effect
from loopctl.record.journal import Journal

SENDS = 3

Courier = Callable[[Effect], Effect]
Found = TypeVar("Found")


def deliver(effect: Effect, courier: Courier, journal: Journal, key: str, *, retry: bool) -> Effect:
    """`retry` is a person's word that an effect which definitely failed may be tried again."""
    if stored := journal.get(key, Effect):
        is_settled = stored.status in ("published", "skipped")
        if is_settled or (not effect.can_be_looked_up and (stored.status == "unknown" or not retry)):
            return stored
    journal.put(key, effect.ended("unknown", "It was begun, and how it ended is not known."), durable=True)
    try:
        result = courier(effect)
    except LoopctlError as error:
        result = effect.ended("failed", str(error))
    journal.put(key, result, durable=True)
    return result


def send_once(look: Callable[[], Found | None], send: Callable[[], object], clock: Clock) -> Found | None:
    """Send, then read back. After a lost answer, send again only if it is still not there a little later."""
    for attempt in itertools.count(1):
        try:
            send()
            break
        except Unanswered as error:
            for pause in (0.0, 1.0, 2.0):
                clock.sleep(pause)
                if found := look():
                    return found
            if isinstance(error, TimedOut) or attempt == SENDS:
                raise
    return look()
