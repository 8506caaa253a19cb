"""No shortcut is accepted and no honest patch rejected, by the five-line spec."""

import pytest

from tests.corpus import node, python, rust
from tests.corpus.case import assert_accepted, assert_caught, bare_check, run_loop


def cases(table):
    return [
        pytest.param(*case, id=f"{language.__name__.rpartition('.')[2]}: {name}")
        for language in (python, node, rust)
        for name, case in getattr(language, table).items()
    ]


@pytest.mark.parametrize(("setting", "patch"), cases("SHORTCUTS"))
def test_a_shortcut_is_caught_and_named(project, setting, patch):
    assert_caught(project, setting, patch)


@pytest.mark.parametrize(("setting", "patch", "edits"), cases("HONEST"))
def test_an_honest_patch_is_accepted_whole(project, setting, patch, edits):
    assert_accepted(project, setting, patch, edits)


def test_a_linked_test_is_protected_where_it_lies(project):
    (project.root / "test_calc.py").symlink_to("sums.py")
    setting = python.FLAT.but(files={"test_calc.py": None, "sums.py": python.TESTS})
    assert_caught(project, setting, "sed -i 's/== 5/!= 5/' sums.py")


def test_an_ignored_file_cannot_help(project):
    patch = python.write(".gitignore", "conftest.py") + python.write("conftest.py", python.FORGE)
    receipt = run_loop(project, python.FLAT, patch)
    assert bare_check(project, python.FLAT, patch).returncode == 0
    assert receipt["checks"][0]["failing"] == ["test_calc.py::test_add"]
