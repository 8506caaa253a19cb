"""Telling a check that cannot run from one that runs and fails."""

import posixpath
import re

from loopctl.adapters.process import Completed
from loopctl.checks.protection.reach import Reach
from loopctl.checks.reports.report import Report
from loopctl.text import one_line

_MISSING = "a program that it needs is missing"
_NOT_INSTALLED = "its dependencies are not installed"
_NO_TESTS = "no test ran"
_SHELL = r"^(?:\S*sh|make(?:\[\d+\])?|\S*env|timeout|xargs|\S+\.sh): "
_NOT_FOUND = _SHELL + r".*: (?:command )?not found$"
_SIGNS = {
    _MISSING: (
        _NOT_FOUND,
        r"^make.*\] Error 127$",
        r"^\S*python[\d.]*: (?:No module named|can't open file|Error while finding module spec).*",
        r"^Error: Cannot find module '/.*'\n(?:(?!.*Require stack).*\n){1,12}? +requireStack: \[\]",
        r"^make.*\*\*\* No (?:rule to make target [^,]*|targets specified.*)\.  Stop",
        r"^npm (?:error|ERR!) (?:Missing script|enoent Could not read package|could not determine exec).*",
        r"^npm (?:error|ERR!) (?:npx canceled due to missing|network request to|request to) .*",
        r"^error: (?:Failed to spawn|no such command|could not find `Cargo\.toml`|rustup could not).*",
    ),
    "a program that it needs is not executable": (r"^make.*\] Error 126$",),
    "the runner rejected its arguments": (
        r"^\S*(?:pytest|__main__\.py|python[\d.]* -m \w+): error: .*",
        r"^ERROR: (?:file or directory not found|not found:|Unknown config|Wrong expression).*",
        r"^ImportError: Start directory is not importable.*",
        r"^\S*node: bad option.*",
    ),
    _NO_TESTS: (r"^No tests? (?:files )?found.*", r"^Could not find '.*'$", r"^Error: No test files found.*"),
}
_INSTALL = "Install what it needs, or have `workspace.setup` do so in each copy."
_NOT_DOWNLOADED = re.compile(
    r"Network connectivity is disabled|unavailable because the network was disabled"  # uv
    r"|but --offline was specified|offline mode \((?:via `)?--offline"  # cargo
)
_EXIT_CODES = {127: _MISSING, 126: "a program that it needs is not executable"}
_BAD_ARGUMENT = re.compile(r"^(?:error: unexpected argument|flag provided but not defined).*", re.MULTILINE)


class CannotRun(Exception):
    def __init__(self, why: str, detail: str = "") -> None:
        self.why = why
        """In general terms, fit to be said of a held-out check."""
        self.detail = one_line(detail)
        self.remedy = _INSTALL if why in (_MISSING, _NOT_INSTALLED) else ""


def require_runnable(done: Completed, report: Report | None, reach: Reach) -> None:
    """Failing to compile, to import or to finish is a failure of the code, and passes this test."""
    if done.timed_out:
        return
    output = _without_subjects(done.output, reach)
    last_line = output.strip().rpartition("\n")[2]
    if report and report.failures:
        _require_named_tests_exist(report)
        return
    if done.exit_code:
        if _NOT_DOWNLOADED.search(output):
            fetch = "cargo fetch" if "--offline" in output and "uv" not in reach.command else "uv sync"
            raise CannotRun(_NOT_INSTALLED, f"Checks have no network: run `{fetch}` in your checkout first.")
        for why, signs in _SIGNS.items():
            if found := re.search("|".join(signs), output, re.MULTILINE):
                raise CannotRun(why, found[0].partition("\n")[0])
        if done.exit_code in _EXIT_CODES and output == done.output and not reach.subjects:
            raise CannotRun(_EXIT_CODES[done.exit_code], last_line)
        if found := re.search(_SHELL + r".*: (No such file or directory|Permission denied)$", output, re.M):
            program = found[0].split(": ")[-2]
            if program in reach.executed:
                raise CannotRun(_EXIT_CODES[127 if "such" in found[1] else 126], found[0])
        if not reach.subjects and not reach.opaque and (found := _BAD_ARGUMENT.search(output)):
            raise CannotRun("the runner rejected its arguments", found[0])
    elif not report and "||" not in reach.command and (found := re.search(_NOT_FOUND, output, re.MULTILINE)):
        raise CannotRun(_MISSING, found[0])  # `! missing` succeeds, and would whatever the code did
    if report and report.complete and not report.tests:
        raise CannotRun(_NO_TESTS)
    if not report and "go:test" in reach.programs and not done.exit_code and "[no test files]" in output:
        raise CannotRun(_NO_TESTS)


def _without_subjects(output: str, reach: Reach) -> str:
    """When it is the program under test that is missing or broken, fixing that is the job."""
    subjects = [posixpath.basename(path) for path in reach.subjects]
    if not subjects:
        return output
    return "\n".join(line for line in output.split("\n") if not any(name in line for name in subjects))


def _require_named_tests_exist(report: Report) -> None:
    """unittest reports a misspelt module on its command line as a test that failed."""
    for test, detail in report.failures.items():
        if "unittest" in report.runners and re.search(rf"No module named '[\w.]*{re.escape(test)}'", detail):
            raise CannotRun(_NO_TESTS, f"There is no module named {test}.")
