import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.checks import feedback
from loopctl.checks.reports import console, junit, probes
from loopctl.checks.reports.report import Report, combine
from loopctl.checks.rollcall import Roll, call_roll

outcomes = st.sampled_from(["passed", "failed", "skipped"])
ids = st.from_regex(r"[ab]\.py::test_[a-c](\[[1-3]\])?", fullmatch=True)
suites = st.dictionaries(ids, outcomes, min_size=1)


def roll(before, after):
    return call_roll(Report(tests=before), Report(tests=after))


def repaired(tests):
    return {test: outcome.replace("failed", "passed") for test, outcome in tests.items()}


@given(suites, suites)
def test_repairing_and_adding_tests_answers_the_roll(before, more):
    assert roll(before, dict.fromkeys(more, "passed") | repaired(before)) == Roll()


@given(suites, st.data())
def test_any_dropped_test_is_missed(before, data):
    dropped = data.draw(st.sampled_from(sorted(before)))
    after = {test: outcome for test, outcome in repaired(before).items() if test != dropped}
    assert roll(before, after).missing == [dropped]


@given(suites, ids)
def test_any_new_skip_is_noticed(before, test):
    assert roll(before | {test: "failed"}, repaired(before) | {test: "skipped"}).newly_skipped == [test]


@given(suites)
def test_parameters_may_vary(before):
    assert (
        roll(before, {test.replace("[", "[x"): outcome for test, outcome in repaired(before).items()})
        == Roll()
    )


@pytest.mark.parametrize(("inside", "missing"), [("passed", []), ("skipped", ["a.py"])])
def test_a_file_that_did_not_load_needs_a_test_that_passes(inside, missing):
    assert roll({"a.py": "failed"}, {"a.py::test": inside, "aa.py::test": "passed"}).missing == missing


CARGO = """\
     Running unittests src/lib.rs (target/debug/deps/calc-1a2b)

running 3 tests
test adds ... FAILED
test later ... ignored, slow
test prints ... hello
ok

failures:

---- adds stdout ----
running 1 test
test inner ... ok
test result: ok. 1 passed; 0 failed; 0 ignored

failures:
    adds

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
"""
GO = """\
=== RUN   TestAdd
    calc_test.go:3: no
--- FAIL: TestAdd (0.00s)
=== RUN   TestLater
--- SKIP: TestLater (0.00s)
--- PASS: TestZero (0.00s)
FAIL\tcalc\t0.002s
"""
OUTPUTS = {
    "cargo": CARGO,
    "go": GO,
    "jest": "  ● adds\n\n  no\nTests:       1 failed, 1 skipped, 1 passed, 3 total\n",
    "vitest": " FAIL  a.test.js > adds\nno\n      Tests  1 failed | 1 passed | 1 skipped (3)\n",
    "mocha": "  1 passing (4ms)\n  1 pending\n  1 failing\n",
    "node": "not ok 1 - adds\n# tests 3\n# pass 1\n# fail 1\n# cancelled 0\n# skipped 1\n# todo 0\n",
    "pytest": "FAILED a.py::adds - no\n=== 1 failed, 1 passed, 1 xfailed in 0.02s ===\n",
    "unittest": "Ran 3 tests in 0.001s\n\nFAILED (errors=1, expected failures=1)\n",
}


@pytest.mark.parametrize("runner", OUTPUTS)
def test_a_runners_own_output_is_a_report(runner):
    report = combine(console.PARSERS[runner](OUTPUTS[runner]))
    assert report.summary == f"{runner} report: 1 failed, 1 passed, 1 skipped"
    assert len(report.failures) == 1


@pytest.mark.parametrize("runner", ["cargo", "go"])
def test_output_that_stops_early_is_cut_short(runner):
    assert not combine(console.PARSERS[runner](OUTPUTS[runner][:120])).complete


@given(st.lists(st.sampled_from("".join(OUTPUTS.values()).splitlines()) | st.text()).map("\n".join))
def test_no_output_makes_a_parser_lose_a_failure(output):
    for parse in console.PARSERS.values():
        report = combine(parse(output)) or Report()
        assert bool(report.failures) >= bool(report.having("failed"))


@given(suites, st.data())
def test_a_log_or_junit_file_is_complete_only_when_whole(tests, data):
    events = [["start", "pytest"], *([outcome, test, ""] for test, outcome in tests.items()), ["end"]]
    tags = {"passed": "", "failed": "<error/>", "skipped": "<skipped/>"}
    cases = "".join(f'<testcase name="{test}">{tags[outcome]}</testcase>' for test, outcome in tests.items())
    forms = {probes.parse: "\n".join(map(json.dumps, events)), junit.parse: f"<testsuite>{cases}</testsuite>"}
    for parse, text in forms.items():
        whole = parse(text.encode())
        assert (whole.tests, whole.complete) == (tests, True)
        assert not parse(text[: data.draw(st.integers(0, len(text) - 1))].encode()).complete


@given(st.integers(0, 300), st.integers(0, 5000))
def test_feedback_is_bounded(failures, size):
    output = "error: " + "x" * size + "\n"
    report = Report(failures={f"test_{number}": output for number in range(failures)})
    assert len(feedback.explain(report, output * 50)) <= feedback.LIMIT + 100
