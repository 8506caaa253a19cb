"""Runs in the project's own Python, which may be as old as 3.7, and has no loopctl to import."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path

ROOT = os.path.realpath(os.environ.get("LOOPCTL_PROBE_ROOT", "."))


class Log:
    """While a log is open its variable is unset, so runners that the tests start stay silent."""

    def __init__(self, runner: str) -> None:
        self._folder = os.environ.pop("LOOPCTL_PROBE")
        self._pid = os.getpid()
        self._path = Path(self._folder, f"{time.time_ns()}-{self._pid}.jsonl")
        # Bound now, because tests replace `open`, `json.dumps` and whole file systems.
        self._file = self._path.open("ab", buffering=0)
        self._encode = json.JSONEncoder().encode
        self._getpid = os.getpid
        self.write("start", runner)

    def write(self, *event: object) -> None:
        if self._getpid() == self._pid:
            self._file.write(self._encode(event).encode() + b"\n")

    def describe_imports(self) -> None:
        libraries = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
        names = {file.name.split(".")[0] for folder in libraries for file in folder.glob("*")}
        self.write("installed", [name for name in names if name.isidentifier()])
        self.write("import_roots", [relative(entry) for entry in sys.path])

    def close(self, *, keep: bool = True) -> None:
        self._file.close()
        if not keep:
            self._path.unlink()
        os.environ["LOOPCTL_PROBE"] = self._folder


def wanted() -> bool:
    return "LOOPCTL_PROBE" in os.environ


def relative(path: object) -> str:
    return os.path.relpath(os.path.realpath(str(path)), ROOT)
