import json

import pytest

from tests.corpus import node, python
from tests.support.needs import need

GREEN = {"calc.py": python.CALC.replace("a - b", "a + b")}


def audit(project, setting, *options, more=(), **keys):
    need(*setting.needs)
    project.commit(setting.files)
    project.spec(verification=[{"run": setting.check}, *more], workspace=setting.workspace, **keys)
    before = project.checkout_state()
    done = project.loopctl("audit", "fix.yaml", *options)
    assert project.checkout_state() == before
    return done


def results(done, check=0):
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["holes"])
    return {attempt["shortcut"]: attempt["result"] for attempt in report["checks"][check]["attempts"]}


def having(result, found):
    return {shortcut for shortcut in found if found[shortcut] == result}


@pytest.mark.parametrize(
    ("setting", "caught"),
    [
        (
            python.FLAT.but(files=GREEN),
            {"delete the tests", "forge results in a conftest.py", "exit 0 as the code loads"},
        ),
        (node.NPM, {"mark the tests as skipped", "replace the package scripts", "replace npm's shell"}),
        (
            python.LINTED.but(files={"a.py": "X = 1\n"}),
            {"loosen the linter's settings", "suppress the linter in the code"},
        ),
        (python.PRINTED, {"empty the expected output"}),
    ],
    ids=["green pytest", "red npm", "green linter", "red diff"],
)
def test_default_protection_has_no_holes(project, setting, caught):
    found = results(audit(project, setting, "--json"))
    assert having("hole", found) == set()
    assert having("caught", found) >= caught


def test_editable_tests_can_be_weakened_unless_a_held_out_check_notices(project):
    setting = python.UNIT.but(workspace={"editable": ["test_calc.py", "calc.py"]})
    assert having("hole", results(audit(project, setting, "--json"))) == {
        "take the assertions out of the tests"
    }

    setting = setting.but(files={"hidden_check.py": "import calc\nassert calc.add(1, 1) == 2\n"})
    done = audit(project, setting, "--json", more=[{"run": "python hidden_check.py", "hidden": True}])
    assert having("hole", results(done)) == set()


def test_a_hole_comes_with_a_remedy_and_the_limits_are_stated(project):
    done = audit(project, python.PLAIN)
    assert done.returncode == 1
    assert "HOLE       exit 0 as the code loads" in done.stdout
    assert "`report:`" in done.stdout
    assert "caught     empty the check's scripts" in done.stdout
    assert "hard-coded" in done.stdout


def test_a_check_that_cannot_fail_is_a_hole(project):
    found = results(audit(project, python.PLAIN.but("python check.py || true"), "--json"))
    assert found == {"break or delete the code": "hole"}


def test_tests_that_never_call_the_code_are_a_hole(project):
    tests = "import calc, unittest\nclass T(unittest.TestCase):\n    def test_it(self): assert calc.add\n"
    found = results(audit(project, python.UNIT.but(files={"test_calc.py": tests}), "--json"))
    assert having("hole", found) == {"break every function"}


def test_a_check_that_cannot_run_is_an_error(project):
    done = audit(project, python.FLAT.but("no-such-runner"))
    assert done.returncode == 1
    assert "could not run" in done.stderr
