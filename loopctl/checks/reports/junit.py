"""JUnit XML, from any runner."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring

from loopctl.checks.reports.report import Session

_PATH = re.compile(r"\S+\.(py|[cm]?[jt]sx?)")


def parse(content: bytes, runner: str = "JUnit") -> Session:
    session = Session(runner)
    try:
        root = fromstring(content)
    except (ParseError, ValueError, LookupError):
        return session
    session.complete = True
    for number, case in enumerate(root.iter("testcase")):
        _record(session, case, number)
    suites = [suite for suite in root.iter() if suite.tag in ("testsuites", "testsuite")]
    if not session.failures and any(_admits_failures(suite) for suite in suites):
        session.failures["(suite)"] = "The report counts failures outside any test."
    return session


def _record(session: Session, case: Element, number: int) -> None:
    group, name = case.get("classname", ""), case.get("name", "")
    test = f"{group}::{name}" if group and group != name else name
    if test in session.tests:
        test += f"[{number}]"
    problems = [child for child in case if child.tag in ("failure", "error")]
    detail = "\n".join(problem.text or problem.get("message", "") for problem in problems)
    if problems and group != name and _PATH.fullmatch(name):
        # A file that did not load, under a name that its tests will not share once it does.
        session.failures[test] = detail
    elif problems:
        session.record(test, "failed", detail)
    elif case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped"):
        session.record(test, "skipped")
    else:
        session.record(test, "passed")


def _admits_failures(suite: Element) -> bool:
    return any(suite.get(key, "").strip("0") for key in ("failures", "errors"))
