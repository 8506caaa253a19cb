"""Logs unittest's tests from the outermost suite, which every runner built on it goes through."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import loopctl_log  # type: ignore[import-not-found]

_UNLOADED = re.compile(r"^unittest\.loader\.\w+\.")
_FIXTURE = re.compile(r"\w+ \((.+)\)")
_LISTS = {
    "failures": "failed",
    "errors": "failed",
    "skipped": "skipped",
    "expectedFailures": "skipped",
}


class Listener:
    def __init__(self, unittest: Any) -> None:
        self.log: loopctl_log.Log | None = None
        self.running = False
        self.suite_class = unittest.TestSuite
        start, run = unittest.TestProgram.__init__, unittest.TestSuite.run

        # Opening the log before the tests are imported makes an exit during that import visible.
        def start_logged(*args: Any, **options: Any) -> None:
            with self.logging():
                start(*args, **options)

        def run_logged(suite: Any, result: Any, *args: Any, **options: Any) -> Any:
            with self.logging():
                if self.running or not self.log:
                    return run(suite, result, *args, **options)
                with self.watching(self.log, suite, result):
                    return run(suite, result, *args, **options)

        unittest.TestProgram.__init__, unittest.TestSuite.run = start_logged, run_logged

    @contextmanager
    def logging(self) -> Iterator[None]:
        if not loopctl_log.wanted():
            yield
            return
        self.log = log = loopctl_log.Log("unittest")
        try:
            yield
        finally:
            self.log = None
            log.close()

    @contextmanager
    def watching(self, log: loopctl_log.Log, suite: Any, result: Any) -> Iterator[None]:
        tests = list(self.flatten(suite))
        planned = [name(test) for test in tests]
        for test in planned:
            log.write("unrun", test, "")
        modules = {sys.modules.get(type(test).__module__) for test in tests}
        log.write("files", [loopctl_log.relative(getattr(module, "__file__", "")) for module in modules])
        log.describe_imports()
        del tests  # unittest frees each test once it has run
        stop, told = result.stopTest, dict.fromkeys(_LISTS, 0)

        def catch_up() -> None:
            for attribute, outcome in _LISTS.items():
                entries = getattr(result, attribute, [])
                for test, detail in entries[told[attribute] :]:
                    tell(log, name(test), outcome, str(detail), planned)
                told[attribute] = len(entries)

        def stop_logged(test: Any) -> None:
            stop(test)
            log.write("passed", name(test), "")  # worse news, if there is any, outranks this
            catch_up()

        result.stopTest, self.running = stop_logged, True
        try:
            yield
        finally:
            result.stopTest, self.running = stop, False
        catch_up()
        log.write("end")

    def flatten(self, suite: Any) -> Iterator[Any]:
        for test in suite:
            if isinstance(test, self.suite_class):
                yield from self.flatten(test)
            elif hasattr(test, "id"):
                yield test


def name(test: Any) -> str:
    """A subtest counts towards its test, and a module that did not load goes by its own name."""
    return _UNLOADED.sub("", getattr(test, "test_case", test).id())


def tell(log: loopctl_log.Log, test: str, outcome: str, detail: str, planned: list[str]) -> None:
    """News of `setUpClass (module.Class)` is news of every test in that class."""
    fixture = _FIXTURE.fullmatch(test)
    affected = [each for each in planned if each.startswith(fixture[1] + ".")] if fixture else [test]
    for each in affected or [test]:
        log.write(outcome, each, detail)
