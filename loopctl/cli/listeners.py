"""Who hears of a run's events besides the terminal."""

import dataclasses
import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from loopctl.adapters import extras
from loopctl.errors import LoopctlError
from loopctl.events import AboutItem, Emit, Event, Notice, RunStarted

if TYPE_CHECKING:
    from loopctl.adapters.tracing import Tracer


@contextmanager
def with_listeners(shown: Emit, *, as_lines: bool = False) -> Iterator[Emit]:
    """`shown`, and also a trace if the environment asks for one, and JSON lines on stdout."""
    listeners: list[Emit] = [shown, *([_Lines()] if as_lines else [])]
    lock = threading.Lock()

    def emit(event: Event) -> None:
        with lock:
            for listener in listeners:
                listener(event)

    tracer = None
    try:
        tracer = _tracer()
    except (LoopctlError, ValueError) as error:  # worth a line, never the run
        emit(Notice(f"No trace is sent. {error}", warning=True))
    listeners += [tracer] if tracer else []
    try:
        yield emit
    finally:
        if tracer and not tracer.close():
            shown(Notice("The trace did not reach the collector at the OTLP endpoint.", warning=True))


def _tracer() -> "Tracer | None":
    def setting(name: str) -> str:
        return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")

    exporter = os.getenv("OTEL_TRACES_EXPORTER", "")
    is_asked = "otlp" in exporter if exporter else setting("ENDPOINT")
    if not is_asked or os.getenv("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    extras.require("otel", "opentelemetry.exporter.otlp.proto.http", "Tracing")
    if setting("PROTOCOL") not in ("", "http/protobuf"):
        raise LoopctlError("Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and the endpoint to its port.")
    from loopctl.adapters.tracing import Tracer

    return Tracer()


class _Lines:
    def __init__(self) -> None:
        self._run: str | None = None

    def __call__(self, event: Event) -> None:
        item, event = (event.item, event.event) if isinstance(event, AboutItem) else (None, event)
        self._run = event.run if isinstance(event, RunStarted) else self._run
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        heading = {"event": to_snake(type(event).__name__), "at": at, "run": self._run, "item": item}
        line = json.dumps(heading | dataclasses.asdict(event), default=BaseModel.model_dump) + "\n"
        # Unbuffered, so that a reader who has left costs the run nothing, at exit either.
        with suppress(OSError), open(sys.stdout.fileno(), "w", closefd=False) as stdout:
            stdout.write(line)
