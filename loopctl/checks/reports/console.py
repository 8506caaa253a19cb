"""What can be learnt from a runner's own output, where no probe can listen in."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from loopctl.checks.reports.report import Outcome, Session

_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(("passed", "pass", "xpassed", "passing", "ok"), "passed"),
    **dict.fromkeys(("failed", "fail", "failing", "failures", "error", "errors", "cancelled"), "failed"),
    **dict.fromkeys(("skipped", "skip", "xfailed", "todo", "pending", "ignored", "expected"), "skipped"),
}


def _tally(session: Session, summary: str) -> None:
    """Reads both `3 passed` and `pass 3`."""
    counts: Counter[Outcome] = Counter()
    pattern = (
        r"(?P<n>\d{1,9}) (?P<word>[a-z]+)" if summary[:1].isdigit() else r"(?P<word>[a-z]+) (?P<n>\d{1,9})"
    )
    for found in re.finditer(pattern, summary):
        if outcome := _WORDS.get(found["word"]):
            counts[outcome] += int(found["n"])
    session.record_counts(passed=counts["passed"], failed=counts["failed"], skipped=counts["skipped"])
    if counts["failed"] and not session.failures:
        session.failures[f"({session.runner})"] = ""


@dataclass(frozen=True)
class _Summarised:
    """A runner that counts its tests, and names only those that fail."""

    runner: str
    summary: str
    failure: str

    def __call__(self, output: str) -> Iterator[Session]:
        start = 0
        for summary in re.finditer(self.summary, output, re.MULTILINE):
            session = Session(self.runner, complete=True)
            _, *pieces = re.split(self.failure, output[start : summary.start()], flags=re.MULTILINE)
            session.failures = dict(zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True))
            _tally(session, summary[1])
            start = summary.end()
            yield session


def _unittest(output: str) -> Iterator[Session]:
    for ran, ending in re.findall(
        r"^Ran (\d{1,9}) tests? in .*\n\n((?:OK|FAILED|NO TESTS).*)", output, re.MULTILINE
    ):
        session = Session("unittest", complete=True)
        counts = {word: int(number) for word, number in re.findall(r"(\w[a-z ]*)=(\d{1,9})", ending)}
        failed = counts.get("failures", 0) + counts.get("errors", 0)
        skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
        failed = min(failed, max(int(ran) - skipped, 1))  # each subtest is counted
        _tally(session, f"{max(int(ran) - failed - skipped, 0)} passed {failed} failed {skipped} skipped")
        yield session


_CARGO_BINARY = re.compile(
    r" +(?:Running (?:unittests )?(\S+) \(.*?([\w-]+?)(?:-[0-9a-f]+)?\)|(Doc-tests) \S+)"
)
_CARGO_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. ?(\w*)")
_CARGO_DETAIL = re.compile(r"^---- (.+) stdout ----\n((?:(?!^---- |^failures:).*\n)*)", re.MULTILINE)


def _cargo(output: str) -> Iterator[Session]:
    binary, depth, lines = "", 0, list[str]()
    for line in output.splitlines():
        if not depth and (header := _CARGO_BINARY.fullmatch(line)):
            binary = f"{header[2]}::" if header[2] else ""
        depth += bool(re.fullmatch(r"running \d+ tests?", line))
        if depth:
            lines.append(line)
            depth -= line.startswith("test result: ")  # deeper ones are in a test's own output
            if not depth:
                yield _cargo_binary(binary, lines, complete=True)
                lines = []
    if lines:
        yield _cargo_binary(binary, lines, complete=False)


def _cargo_binary(binary: str, lines: list[str], *, complete: bool) -> Session:
    session = Session("cargo", complete=complete)
    results, _, rest = "\n".join(lines).partition("\nfailures:\n")
    details = dict(_CARGO_DETAIL.findall(rest))
    failed = {line.strip() for line in rest.rpartition("failures:\n")[2].splitlines()}
    # With --nocapture a test's own output comes between its name and its result.
    for name, word in (found.groups() for line in results.splitlines() if (found := _CARGO_TEST.match(line))):
        outcome = "failed" if name in failed else _WORDS.get(word.lower(), "passed" if complete else "unrun")
        test = binary + re.sub(r" \(line (\d+)\)(.*)", r"\2[\1]", name)
        session.record(test, outcome, details.get(name, "").strip())
    if complete and not session.tests:  # --quiet
        session.failures = details
        _tally(session, lines[-1].partition(". ")[2])
    return session


def _go(output: str) -> Iterator[Session]:
    events: list[tuple[str, Outcome]] = []
    said: dict[str, str] = {}
    test = ""
    for line in _go_lines(output):
        if found := re.match(r"=== (RUN|CONT|NAME) +(\S+)", line):
            test = found[2]
            events.append((test, "unrun"))
        elif found := re.search(r"--- (PASS|FAIL|SKIP): (\S+) \(", line):
            test = found[2]
            events.append((test, _WORDS[found[1].lower()]))
        elif found := re.match(r"(ok  |FAIL)\t(\S+)", line):
            session = Session("go", complete=True)
            for name, outcome in events:
                session.record(f"{found[2]}::{name}", outcome, said.get(name, ""))
            if found[1] == "FAIL" and not session.failures:
                session.record(found[2], "failed")
            yield session
            events, said = [], {}
        elif len(said.get(test, "")) < 10_000:
            said[test] = said.get(test, "") + line + "\n"
    if events:
        yield Session("go")


def _go_lines(output: str) -> list[str]:
    """The same lines with or without -json, under which packages interleave."""
    packages: dict[str, str] = {}
    for line in output.splitlines():
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            event = json.loads(line)
            packages[event["Package"]] = packages.get(event["Package"], "") + event["Output"]
    return ("".join(packages.values()) or output).splitlines()


PARSERS: dict[str, Callable[[str], Iterator[Session]]] = {
    "cargo": _cargo,
    "go": _go,
    "unittest": _unittest,
    "jest": _Summarised("jest", r"^Tests: +(\d.* total)$", r"^  ● (?!Console$)(.+)$"),
    "vitest": _Summarised("vitest", r"^ +Tests  (\d.*\)|no tests)$", r"^ FAIL  (.+)$"),
    "mocha": _Summarised("mocha", r"^  (\d+ passing.*(?:\n  \d+ (?:pending|failing))*)", r"^ +\d+\) (.+)$"),
    "node": _Summarised("node", r"^[#\u2139] (pass \d+(?:\n[#\u2139] \w+ \d+$)+)", r"^ *not ok \d+ - (.+)$"),
    "pytest": _Summarised(
        "pytest",
        r"^(?:=+ )?(\d+ (?:passed|failed|skipped|errors?)\b.*) in \d+\.\d+s",
        r"^(?:FAILED|ERROR) (\S+)",
    ),
}
