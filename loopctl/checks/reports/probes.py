"""Listening in on pytest, unittest and node's runner, however a command comes to start them.

The files in probe/ get into those processes through the environment. Each invocation of a runner
writes a log of its own, a line at a time, so a hang or an early exit leaves a visibly unfinished one.
"""

import json
import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from loopctl.checks.reports import junit, untrusted
from loopctl.checks.reports.report import Session

_SOURCES = Path(__file__).with_name("probe")
_ENTRY_POINT = {
    "METADATA": "Metadata-Version: 2.1\nName: loopctl-probe\nVersion: 1\n",
    "entry_points.txt": "[pytest11]\nloopctl_pytest = loopctl_pytest\n",
}
_MOST_LOGS = 10_000


class Probes:
    def __init__(self, temp: Path, root: Path) -> None:
        self._temp = temp
        self.folder = Path(tempfile.mkdtemp(prefix="probe-", dir=temp))
        for source in _SOURCES.glob("*.*"):
            (self.folder / source.name).write_bytes(source.read_bytes())
        # Unlike `-p`, an entry point does no harm where a script has replaced PYTHONPATH.
        # There, pytest falls back on --junitxml, which the plugin otherwise switches off.
        plugin = self.folder / "loopctl_probe-1.dist-info"
        plugin.mkdir()
        for name, content in _ENTRY_POINT.items():
            (plugin / name).write_text(content)
        self._fallback = self.folder / "fallback.xml"
        self.env = {
            "LOOPCTL_PROBE": str(self.folder),
            "LOOPCTL_PROBE_ROOT": str(root),
            "PYTHONPATH": str(self.folder),
            "PYTEST_ADDOPTS": shlex.quote(f"--junitxml={self._fallback}"),
            "NODE_OPTIONS": f"--require {json.dumps(str(self.folder / 'node.cjs'), ensure_ascii=False)}",
        }

    def kept_in(self, command: str) -> str:
        """`PYTHONPATH=src pytest` would drop the probes."""
        return re.sub(r"(?<![\w$])PYTHONPATH=(?=\S)", r"\g<0>${LOOPCTL_PROBE}:", command)

    def sessions(self) -> list[Session]:
        logs = untrusted.matching(self._temp, f"{self.folder.name}/*.jsonl")[:_MOST_LOGS]
        sessions = [parse(untrusted.read(self._temp, log) or b"") for log in logs]
        if fallback := untrusted.read(self._temp, self._fallback):
            sessions.append(junit.parse(fallback, "pytest"))
        return sessions


def parse(log: bytes) -> Session:
    session = Session("test")
    for line in log.splitlines():
        with suppress(ValueError, RecursionError):
            _absorb(session, json.loads(line))
    return session


def _absorb(session: Session, event: object) -> None:
    match event:
        case ["start", "pytest" | "unittest" | "node" as runner]:
            session.runner = runner
        case ["unrun" | "passed" | "skipped" | "failed" as outcome, str(test), str(detail)]:
            session.record(test, outcome, detail)
        case ["trouble", str(where), str(detail)]:
            session.failures.setdefault(where, detail)
        case [str(kind), list(values)] if kind in session.facts:
            session.facts[kind].update(map(str, values))
        case ["end"]:
            session.complete = True
