"""Lending an agent the file that it signs in with, and nothing else of the user's home."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from loopctl.checks.reports import untrusted
from loopctl.redaction import Redactor
from loopctl.workspace.sandbox.home import HOME
from loopctl.workspace.sandbox.paths import clear_place

_SHORTEST_TOKEN = 24


def present(names: Sequence[str]) -> list[str]:
    return [name for name in names if (Path.home() / name).is_file()]


@contextmanager
def lent(names: Sequence[str], temp: Path, redact: Redactor) -> Iterator[None]:
    originals = {name: (Path.home() / name).read_bytes() for name in present(names)}
    for name, content in originals.items():
        _learn(name, content, redact)  # the user's own session may have refreshed it
        place = clear_place(temp, HOME / name)
        place.touch(0o600)
        place.write_bytes(content)
    try:
        yield
    finally:
        for name, before in originals.items():
            after = untrusted.read(temp, temp / HOME / name) or before
            clear_place(temp, HOME / name)
            if after != before:
                _learn(name, after, redact)
                _hand_back((Path.home() / name).resolve(), before, after)


def remember(names: Sequence[str], redact: Redactor) -> None:
    """Before anything else, since the files of a killed turn are snapshotted without running the agent."""
    for name in present(names):
        _learn(name, (Path.home() / name).read_bytes(), redact)


def _hand_back(file: Path, before: bytes, after: bytes) -> None:
    """A refresh token works once, so dropping the new one would sign the user out.

    Only values may differ, and a login that the user has made meanwhile wins.
    """
    old, new = _leaves_of(before), _leaves_of(after)
    if old and old.keys() == new.keys() and file.exists() and file.read_bytes() == before:
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as fresh:
            fresh.write(after)
        os.replace(fresh.name, file)  # noqa: PTH105


def _learn(name: str, content: bytes, redact: Redactor) -> None:
    for value in _leaves_of(content).values():
        if isinstance(value, str) and len(value) >= _SHORTEST_TOKEN and " " not in value:
            redact.learn(Path(name).name, value)


def _leaves_of(content: bytes) -> dict[tuple[str, ...], Any]:
    def leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        if not isinstance(value, dict):
            yield path, value
            return
        for key, each in value.items():
            yield from leaves(each, (*path, key))

    with suppress(ValueError, RecursionError):
        return dict(leaves(json.loads(content), ()))
    return {}
