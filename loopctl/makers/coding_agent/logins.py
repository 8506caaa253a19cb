"""Lending an agent the part of its login that expires, and nothing else of the user's home.

Its commands can read and rewrite whatever it can. So it gets no refresh token, and nothing comes back.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loopctl.errors import LoopctlError
from loopctl.makers.coding_agent.presets import Login
from loopctl.redaction import Redactor
from loopctl.workspace.sandbox.home import HOME
from loopctl.workspace.sandbox.paths import clear_place

_SHORTEST_TOKEN = 24
_REFRESH = re.compile("refresh(_?token)?", re.IGNORECASE)


def is_needed(login: Login) -> bool:
    return not any(map(os.environ.get, login.unless)) and (Path.home() / login.file).is_file()


@contextmanager
def lent(login: Login, temp: Path, redact: Redactor) -> Iterator[None]:
    """Read anew for each turn, since the user's own session may have refreshed it."""
    place = clear_place(temp, HOME / login.file)
    place.touch(0o600)
    place.write_text(json.dumps(read(login, redact)))
    try:
        yield
    finally:
        clear_place(temp, HOME / login.file)


def read(login: Login, redact: Redactor) -> Any:
    """What may be lent of it, which `redact` then knows."""

    def lendable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: "" if _REFRESH.fullmatch(key) else lendable(each) for key, each in value.items()}
        if isinstance(value, str) and len(value) >= _SHORTEST_TOKEN and " " not in value:
            redact.learn(Path(login.file).name, value)
        return value

    try:
        whole = dict(json.loads((Path.home() / login.file).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise LoopctlError(f"Cannot read ~/{login.file} as a login. {login.renewal}") from None
    return lendable({key: each for key, each in whole.items() if login.part in (None, key)})
