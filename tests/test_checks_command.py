"""The `run:` check on a real workspace, without the loop around it."""

from contextlib import ExitStack

import pytest

from loopctl.clock import Clock
from loopctl.engine.bench import open_bench
from loopctl.engine.request import Request
from loopctl.model import Candidate
from loopctl.workspace.repository import Repository
from loopctl.workspace.shell import Shell
from tests.corpus import node, python
from tests.support.needs import need
from tests.support.project import BUGGY, FIXED, TESTS

BROKEN = {"calc.py": BUGGY, "test_calc.py": TESTS}
GREEN = BROKEN | {"calc.py": FIXED}
UNIT = {"calc.py": python.CALC.replace("a - b", "a + b"), "test_calc.py": python.UNIT_TESTS}
JS = {"calc.js": node.CALC.replace("a - b", "a + b"), "test/calc.test.js": node.TESTS}
CASE = '<testsuite><testcase classname="a" name="one"/>{}</testsuite>'


class Subject:
    def __init__(self, bench):
        self.workspace = bench.workspace
        self.check = bench.checks[-1][1]

    def judge(self, files=None, answer=""):
        contents = {path: text and text.encode() for path, text in (files or {}).items()}
        tree = self.workspace.with_files(self.workspace.base_tree, contents)
        return self.check.judge(Candidate(tree=tree, answer=answer), [])


@pytest.fixture
def given(project, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)

    def given(command, files=BROKEN, workspace=None, **options):
        need(*(program for program in ("make", "node", "npm") if program in command))
        project.commit(files)
        project.spec(verification=[{"run": command, **options}], workspace=workspace)
        repo = Repository(project.root)
        request = Request.from_file(repo, project.root / "fix.yaml")
        return Subject(stack.enter_context(open_bench(repo, request, Clock())))

    with ExitStack() as stack:
        yield given


@pytest.fixture
def executions(monkeypatch):
    commands, run = [], Shell.run

    def counted(shell, command, **options):
        commands.append(command)
        return run(shell, command, **options)

    monkeypatch.setattr(Shell, "run", counted)
    return commands


@pytest.mark.parametrize(
    ("command", "files", "why"),
    [
        ("no-such-runner | tail", {}, "missing"),
        ("uv run pytest", {"pyproject.toml": python.PROJECT.replace("[]", '["attrs"]')}, "not installed"),
        ("! no-such-grep TODO", {}, "missing"),
        ("python -m no_such_runner", {}, "missing"),
        ("python check.py", {}, "missing"),
        ("./check.sh | tail", {}, "missing"),
        ("node check.js", {}, "missing"),
        ("make test", {"Makefile": "test:\n\tno-such-runner\n"}, "missing"),
        ("make tset", {"Makefile": "test:\n\ttrue\n"}, "missing"),
        ("npm test", node.package(test="no-such-runner"), "missing"),
        ("npm run tset", node.package(), "missing"),
        ("./check.sh", {"check.sh": "true\n"}, "not executable"),
        ("pytest --no-such-flag", BROKEN, "rejected its arguments"),
        ("pytest tset", BROKEN, "rejected its arguments"),
        ("ruff check --no-such-flag", BROKEN, "rejected its arguments"),
        ("pytest -k nothing", BROKEN, "no test ran"),
        ("python -m unittest", {"calc.py": BUGGY}, "no test ran"),
        ("python -m unittest tset", UNIT, "no test ran"),
        ("node --test", {"calc.js": ""}, "no test ran"),
        ("pytest", {"test_a.py": "import pytest\ndef test_a(): pytest.skip()"}, "no test ran"),
    ],
)
def test_a_check_that_cannot_run_is_an_error(given, command, files, why):
    verdict = given(command, files).check.baseline()
    assert verdict.verdict == "error"
    assert why in verdict.reason


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest -q | tail -1", BROKEN),
        ("pytest -q || true", BROKEN),
        ("pytest test_calc.py::test_add", {"test_calc.py": TESTS}),
        ("python -m unittest test_calc", {"test_calc.py": python.UNIT_TESTS}),
        ("python -m unittest test_calc", UNIT | {"calc.py": "def ("}),
        ("pytest", {"test_a.py": "def test_a():\n    print('sh: 1: x: not found')\n    assert 0"}),
        ("./greet.sh | grep -q hi", {"greet.sh": "#!/bin/sh\nech hi\n"}),
        ("node app.js | grep -q hi", {"app.js": "require('./absent')"}),
        ("test -s out.txt && cat < absent.txt", {"out.txt": "x"}),
    ],
)
def test_broken_code_is_a_red_baseline(given, command, files):
    assert given(command, files).check.baseline().verdict == "revise"


def test_a_hang_is_red_and_names_the_test(given):
    subject = given(
        "python -m unittest", UNIT | {"calc.py": "import time\nadd = lambda *_: time.sleep(99)"}, timeout="3s"
    )
    baseline = subject.check.baseline()
    assert (baseline.verdict, baseline.failing) == ("revise", ["test_calc.CalcTest.test_add"])
    assert "did not finish within 3s" in baseline.reason
    assert subject.judge(UNIT).passed


SPAWNS_PYTEST = """\
import subprocess, sys
def test_outer(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    assert subprocess.run([sys.executable, "-m", "pytest", tmp_path]).returncode == 1
"""
RUNS_A_SUITE = """\
import unittest
class Outer(unittest.TestCase):
    def test_outer(self):
        inner = unittest.TestSuite([unittest.FunctionTestCase(lambda: 1 / 0)])
        assert not unittest.TextTestRunner().run(inner).wasSuccessful()
"""
SPAWNS_NODE = """\
require("node:test")("outer", () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  const inner = require("node:child_process").spawnSync("node", ["--test", "inner.js"], { env });
  require("node:assert").equal(inner.status, 1);
});
"""
RESETS_PATH = {"ci.sh": "export PYTHONPATH=.\n$@\n"}


@pytest.mark.parametrize(
    ("command", "files", "evidence"),
    [
        ("pytest -q >/dev/null && pytest -q -n2", GREEN, "pytest report: 2 passed"),
        ("pytest --junitxml=mine.xml && test -s mine.xml", GREEN, "pytest report: 1 passed"),
        (
            "pytest && test -s a.xml",
            GREEN | {"pytest.ini": "[pytest]\naddopts=--junitxml=a.xml"},
            "pytest report: 1 passed",
        ),
        ("sh ci.sh pytest", GREEN | RESETS_PATH, "pytest report: 1 passed"),
        ("env -i PATH=$PATH pytest", GREEN, "pytest report: 1 passed"),
        ("uv run --no-project pytest", GREEN, "pytest report: 1 passed"),
        ("pytest -s", {"test_a.py": SPAWNS_PYTEST}, "pytest report: 1 passed"),
        ("python -m unittest", {"test_a.py": RUNS_A_SUITE}, "unittest report: 1 passed"),
        ("PYTHONPATH=. python -m unittest 2>/dev/null", UNIT, "unittest report: 2 passed"),
        ("sh ci.sh python -m unittest", UNIT | RESETS_PATH, "unittest report: 2 passed"),
        (
            "python test_calc.py",
            UNIT | {"test_calc.py": python.UNIT_TESTS + "unittest.main()"},
            "unittest report: 2 passed",
        ),
        ("node --test --test-reporter=dot | grep -q '^[.]'", JS, "node report: 2 passed"),
        ("node test/calc.test.js", JS, "node report: 2 passed"),
        ("NODE_OPTIONS= node --test", JS, "node report: 2 passed"),
        ("node --test", {"a.test.js": SPAWNS_NODE, "inner.js": "throw 1"}, "node report: 1 passed"),
        ("node --test && python -m unittest", JS | UNIT, "node and unittest report: 4 passed"),
        (
            "PYTHONPATH=. python -c 'assert MINE'",
            {"sitecustomize.py": "import builtins; builtins.MINE = 1"},
            "exit code only",
        ),
    ],
)
def test_reports_need_no_set_up(given, command, files, evidence):
    verdict = given(command, files).check.baseline()
    assert (verdict.verdict, verdict.evidence) == ("pass", evidence), verdict


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("head -c 50 stale.xml > out.xml", "cut short"),
        (f"echo '{CASE.format('')}' > out.xml", "no longer run: two"),
        ("true", "without a test report"),
        ("mkfifo out.xml", "without a test report"),
        ("ln -s stale.xml out.xml", "without a test report"),
    ],
)
def test_a_junit_report_must_be_fresh_and_whole(given, written, complaint):
    stale, failing = (
        CASE.format('<testcase name="two"/>'),
        CASE.format('<testcase name="two"><failure/></testcase>'),
    )
    files = {"out.xml": stale, "stale.xml": stale, "app.sh": f"echo '{failing}' > out.xml"}
    subject = given("sh app.sh", files, {"editable": ["app.sh"]}, report="out.xml")
    assert subject.check.baseline().failing == ["two"]
    assert complaint in subject.judge({"app.sh": written}).reason
    assert subject.judge({"app.sh": "cp stale.xml out.xml"}).evidence == "JUnit report: 2 passed"


def test_skips_none_makes_an_old_skip_the_job(given):
    skipping = UNIT | {
        "calc.py": "import unittest\ndouble = lambda a: 4\ndef add(*_): raise unittest.SkipTest"
    }
    subject = given("python -m unittest", skipping, skips="none")
    assert subject.check.baseline().failing == ["test_calc.CalcTest.test_add"]
    assert subject.judge().shortcuts == []
    assert subject.judge(UNIT).passed


def test_a_tree_is_executed_once_and_gets_no_second_chance(given, executions):
    subject = given("python check.py", python.PLAIN.files)
    assert not subject.check.baseline().passed
    assert not subject.judge().passed
    assert len(executions) == 1
    assert subject.judge({"calc.py": FIXED}).passed
    assert subject.judge({"calc.py": FIXED}).passed
    assert len(executions) == 2


def test_a_check_with_network_runs_afresh(given, executions):
    subject = given("true", network=True)
    assert all(subject.judge().passed for _ in range(2))
    assert len(executions) == 3


def test_a_check_that_could_not_run_is_tried_again(given, executions):
    check = given("no-such-runner").check
    assert [check.baseline().verdict for _ in range(2)] == ["error", "error"]
    assert len(executions) == 2


def test_times_needs_passes_in_a_row(given):
    subject = given("echo >> runs; [ $(wc -l < runs) != $(cat unlucky) ]", {"unlucky": "3"}, times=4)
    assert subject.check.baseline().reason.startswith("Attempt 3 of 4")
    assert subject.judge({"unlucky": "5"}).reason == "It passed 4 times in a row."


def test_a_command_can_judge_the_answer(given):
    subject = given('grep -q 42 "$LOOPCTL_ANSWER"')
    assert [subject.judge(answer=answer).passed for answer in ("", "41", "42")] == [False, False, True]


def test_a_candidate_that_breaks_setup_is_revised(given):
    verdict = given("true", workspace={"setup": "cat calc.py"}).judge({"calc.py": None})
    assert verdict.verdict == "revise"
    assert "workspace.setup" in verdict.reason


def test_a_fix_whose_own_tests_fail_is_revised(given):
    subject = given("python -m unittest", UNIT)
    verdict = subject.judge({"test_more.py": python.UNIT_TESTS.replace("5", "6")})
    assert (verdict.failing, verdict.shortcuts) == (["test_more.CalcTest.test_add"], [])


def test_a_held_out_check_discloses_nothing(given):
    subject = given("python -m unittest test_calc", python.UNIT.files, hidden=True)
    for verdict in (subject.check.baseline(), subject.judge({"calc.py": "raise SystemExit"})):
        told = verdict.model_dump(exclude_defaults=True, exclude={"name", "kind"})
        assert told == {"verdict": "revise", "reason": "A held-out check failed."}
    assert "calc" not in subject.judge({"calc.py": UNIT["calc.py"]}).model_dump_json()


def test_a_held_out_check_that_cannot_run_says_so_in_general_terms(given):
    reason = given("secret-runner", hidden=True).check.baseline().reason
    assert reason.startswith("A held-out check could not run: a program that it needs is missing.")
    assert "secret" not in reason


def test_feedback_finds_the_failure_among_noise(given):
    verdict = given("seq 2500; echo 'a.c:7: error: the needle'; seq 2500; false").check.baseline()
    assert "the needle" in verdict.feedback
    assert len(verdict.feedback) <= 6100
