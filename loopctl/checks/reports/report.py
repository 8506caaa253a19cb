"""One shape for what every runner reports."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal
from zlib import crc32

from pydantic import Field

from loopctl.model import Data
from loopctl.text import clip, one_line

Outcome = Literal["unrun", "passed", "skipped", "failed"]
UNNAMED = "(unnamed)"

_WORST_LAST: tuple[Outcome, ...] = ("unrun", "passed", "skipped", "failed")
_DETAILS_KEPT = 20
_DETAIL_SIZE = 3000


class Report(Data):
    runners: list[str] = Field(default=[])
    tests: dict[str, Outcome] = Field(default={})
    """A file that could not be loaded stands in for its tests."""
    failures: dict[str, str] = Field(default={})
    """What failed, which may be no single test, and for the first few, how."""
    complete: bool = True
    files: list[str] = Field(default=[])
    """The project's files that the runner loaded as tests or as plugins."""
    import_roots: list[str] = Field(default=[])
    installed: list[str] = Field(default=[])
    """Python's third-party modules, which a new file in `import_roots` would shadow."""

    def having(self, outcome: Outcome) -> list[str]:
        return [test for test, actual in self.tests.items() if actual == outcome]

    @property
    def summary(self) -> str:
        counts = Counter(self.tests.values())
        order: tuple[Outcome, ...] = ("failed", "passed", "skipped", "unrun")
        parts = [f"{counts[each]:,} {each.replace('unrun', 'not run')}" for each in order if counts[each]]
        ending = "" if self.complete else ", cut short"
        return f"{' and '.join(self.runners)} report: {', '.join(parts) or 'no tests'}{ending}"


class Session:
    """One invocation of a runner, as it is being read."""

    def __init__(self, runner: str, *, complete: bool = False) -> None:
        self.runner = runner
        self.complete = complete
        self.tests: dict[str, Outcome] = {}
        self.failures: dict[str, str] = {}
        self.facts: dict[str, set[str]] = {"files": set(), "import_roots": set(), "installed": set()}

    def record(self, test: str, outcome: Outcome, detail: str = "") -> None:
        """A test may be heard of several times (planned, run, torn down); the worst news stands."""
        self.tests[test] = max(outcome, self.tests.get(test, "unrun"), key=_WORST_LAST.index)
        if outcome == "failed":
            self.failures.setdefault(test, detail)

    def record_counts(self, *, passed: int, failed: int, skipped: int) -> None:
        """Numbering the skips first makes one more skip look like a new skip to the roll call."""
        counts: dict[Outcome, int] = {"skipped": skipped, "passed": passed, "failed": failed}
        for outcome, number in counts.items():
            for _ in range(min(number, 1_000_000)):
                self.tests[f"{UNNAMED}[{len(self.tests)}]"] = outcome


def combine(sessions: Iterable[Session]) -> Report | None:
    """A test that several sessions ran is listed once for each."""
    sessions = list(sessions)
    if not sessions:
        return None
    tests: dict[str, Outcome] = {}
    failures: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for session in sessions:
        for test, outcome in session.tests.items():
            seen[test] += 1
            tests[_tidy(test) + (f"[{seen[test]}]" if seen[test] > 1 else "")] = outcome
        for test, detail in session.failures.items():
            kept = clip(_encodable(detail), _DETAIL_SIZE) if len(failures) < _DETAILS_KEPT else ""
            failures.setdefault(_tidy(test), kept)

    def facts(kind: str) -> list[str]:
        return sorted({_encodable(fact) for session in sessions for fact in session.facts[kind]})

    return Report(
        runners=sorted({session.runner for session in sessions}),
        tests=tests,
        failures=failures,
        complete=all(session.complete for session in sessions),
        files=facts("files"),
        import_roots=facts("import_roots"),
        installed=facts("installed"),
    )


def _tidy(test: str) -> str:
    if len(test) <= 300:
        return _encodable(test)
    return f"{one_line(test, 280)}[{crc32(test.encode(errors='replace')):x}]"


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
