"""Locks between processes. The kernel lets go of them however a process ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopctl.errors import LoopctlError


class LockHeld(LoopctlError):
    pass


@contextmanager
def locked(path: Path, *, patience: float, otherwise: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + patience
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise LockHeld(otherwise) from None
                time.sleep(0.02)
        yield


def is_locked(path: Path) -> bool:
    try:
        with locked(path, patience=0, otherwise=""):
            return False
    except LockHeld:
        return True
