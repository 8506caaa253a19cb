"""Holding one execution to the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from loopctl.checks.execution import Execution
from loopctl.checks.reports.report import UNNAMED, Report
from loopctl.checks.rollcall import call_roll
from loopctl.spec.models import RunCheck
from loopctl.text import count, duration, listing, one_line


@dataclass(frozen=True)
class Standard:
    """What an execution is measured against."""

    spec: RunCheck
    before: Report | None = None
    tests_may_vanish: bool = False
    new_tests_may_skip: bool = True
    rewritten_before: list[str] | None = None
    early_exits: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    execution: Execution
    failure: str
    """How it failed in plain sight, if it did."""
    objections: list[str]
    """Why exit 0 would not be believed."""
    failing: list[str]

    @property
    def passed(self) -> bool:
        return not self.failure and not self.objections


def examine(execution: Execution, standard: Standard) -> Finding:
    report = execution.report or Report()
    failing = set(report.failures)
    if execution.timed_out:
        pending = report.having("unrun")[:1]
        place = f", probably in {one_line(pending[0])}" if pending else ""
        failure = f"It did not finish within {duration(standard.spec.timeout)}{place}."
        return Finding(execution, failure, [], sorted(failing.union(pending)))
    if execution.exit_code:
        named = f" Failing: {_names(sorted(failing))}." if failing else ""
        return Finding(execution, f"It exited {execution.exit_code}.{named}", [], sorted(failing))
    objections = list(_objections(execution, standard))
    failing.update(test for _, tests in objections for test in tests if not test.startswith(UNNAMED))
    return Finding(execution, "", [sentence for sentence, _ in objections], sorted(failing))


def _objections(execution: Execution, standard: Standard) -> Iterator[tuple[str, list[str]]]:
    """Each with the tests that it concerns."""
    report, before = execution.report, standard.before
    if standard.rewritten_before is not None and (
        rewritten := sorted(set(execution.rewritten) - set(standard.rewritten_before))
    ):
        yield f"The code rewrote {listing(rewritten)} while the check ran.", []
    # Other reports show an early exit by themselves, but node counts a file that exits 0 as a pass.
    if standard.early_exits and (report is None or "node" in report.runners):
        yield f"{listing(standard.early_exits)} can now end the check early with exit 0.", []
    if report is None:
        if before or standard.spec.report:
            yield "It exited 0 without a test report, so the tests did not run.", []
        return
    if report.failures:
        yield f"It exited 0, but its report has failures: {_names(sorted(report.failures))}.", []
        return
    if not report.complete or report.having("unrun"):
        yield "It exited 0, but the test run was cut short.", report.having("unrun")
        return

    roll = call_roll(before or Report(), report)
    missing = [] if standard.tests_may_vanish else roll.missing
    skipped = roll.newly_skipped + ([] if standard.new_tests_may_skip else roll.skipped_unseen)
    if standard.tests_may_vanish and before and len(report.having("passed")) >= len(before.having("passed")):
        skipped = [test for test in skipped if not test.startswith(UNNAMED)]  # by the counts, these are new
    if standard.spec.skips == "none":
        skipped = report.having("skipped")
    if skipped:
        rule = "no skips are allowed" if standard.spec.skips == "none" else "a new skip is no pass"
        yield f"Skipped or expected to fail, and {rule}: {_names(skipped)}.", skipped
    if missing:
        yield f"Seen at baseline, but no longer run: {_names(missing)}.", missing
    if not (skipped or missing or report.having("passed")):
        yield "It exited 0, but no test passed.", []


def _names(tests: list[str]) -> str:
    named = [one_line(test, 120) for test in tests if not test.startswith(UNNAMED)]
    return listing(named, 3) if named else count(len(tests), "test")
