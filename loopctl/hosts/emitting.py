"""An event, from what was typed after `loopctl emit`."""

import secrets
import sys
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from loopctl.errors import UsageError
from loopctl.firing import Occurrence
from loopctl.spec.triggers import OWN_EVENTS, event_name
from loopctl.text import one_line, printable
from loopctl.triggers.github import payload_of

MAX_BYTES = 1_000_000


def event_from(name: str, data: list[str], key: str | None) -> Occurrence:
    try:
        event_name(name)
    except ValueError:
        raise UsageError(
            f"`{one_line(name, 60)}` is not a name for an event, such as test_suite.failed."
        ) from None
    if name in OWN_EVENTS:
        raise UsageError(f"loopctl notices {name} by itself, so it cannot be sent.")
    if key is not None and not key.strip():
        raise UsageError("--id is empty, so it could not tell one event from another.")
    payload = {field: value for each in data for field, value in _fields(each).items()}
    return Occurrence(
        id=f"{name} {printable(key or secrets.token_hex(5))}",
        name=name,
        at=datetime.now(UTC),
        payload=payload,
    )


def _fields(given: str) -> dict[str, JsonValue]:
    if given == "-" or given.startswith("@"):
        try:
            with sys.stdin.buffer if given == "-" else Path(given[1:]).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"--data {one_line(given)}: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise UsageError(f"--data {given}: an event may be {MAX_BYTES // 1_000_000} MB at most.")
        return payload_of(content, f"--data {given}")
    if given.lstrip().startswith(("{", "[")):
        return payload_of(given, f"--data {one_line(given, 40)}")
    field, equals, value = given.encode(errors="replace").decode().partition("=")
    if not (field and equals):
        raise UsageError(f"--data {one_line(given, 40)}: write it as name=value.")
    return {field: value}
