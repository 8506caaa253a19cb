import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.checks.protection import inline, manifests
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Listing
from loopctl.checks.verifier import held_out_paths
from loopctl.spec.models import RunCheck
from tests.corpus import rust


class Files(Listing):
    def __init__(self, texts):
        super().__init__(texts)
        self.text = lambda path: texts.get(path, "")


PROJECT = Files(
    {
        "Makefile": "include tools/rules.mk\nlint:\n\truff check .\nrun:\n\tpython app.py\n",
        "tools/rules.mk": "RUN := uv run\ntest: deps\n\t$(RUN) pytest\ndeps:\n\t@./ci/prepare.sh\n",
        "ci/prepare.sh": '#!/bin/sh\n# it\'s needed\n. "$(dirname "$0")/lib.sh"\n',
        "ci/lib.sh": "",
        "web/package.json": '{"scripts": {"pretest": "tsc", "test": "jest -c jest.js", "lint": "eslint"}}',
        "web/jest.js": "",
        "app.py": "import sys, lib\nsys.exit(1)",
        "judge_it.py": "",
        "lib.py": "",
        "out.txt": "",
        "golden/out.txt": "",
        "README.md": "",
    }
)


@pytest.mark.parametrize(
    ("command", "verifier", "tools"),
    [
        ("make lint", "Makefile tools/rules.mk", "ruff"),
        ("make -j 2 test", "Makefile tools/rules.mk ci/prepare.sh ci/lib.sh", "pytest"),
        ("cd web && npm test", "web/jest.js", "jest tsc"),
        ("npm --prefix web run lint", "", "eslint"),
        ("timeout 60 env A=1 uv run --with x coverage run -m pytest", "", "coverage pytest"),
        ("bash -euo pipefail -c 'cargo +nightly test'", "", "cargo:test"),
        ("python app.py", "", ""),
        ("python judge_it.py README.md", "judge_it.py", ""),
        ("python app.py > out.txt 2>&1 && diff out.txt golden/out.txt", "golden/out.txt", ""),
        ("diff <(python app.py) out.txt", "out.txt", ""),
        ('test "$(python lib.py)" = 5', "", ""),
        ("grep -c x README.md; ruff check lib.py", "", "ruff"),
    ],
)
def test_what_a_command_reaches(command, verifier, tools):
    reach = Reach(command, PROJECT)
    assert reach.verifier == set(verifier.split())
    assert reach.of_kind("runner") | reach.of_kind("linter") == set(tools.split())


SHELL = "make npm python -m -c -f cd uv run bash diff ( ) ` $( ' \" | < > && \n A=$A * --"
WORDS = [*PROJECT.files, *SHELL.split(" ")]


@given(st.lists(st.sampled_from(sorted(WORDS)), max_size=12).map(" ".join))
def test_any_command_can_be_followed(command):
    assert Reach(command, PROJECT).named <= PROJECT.files | PROJECT.folders


@pytest.mark.parametrize(
    ("visible", "hidden", "held"),
    [
        ("pytest", "pytest tests/hidden", "tests/hidden/cases.json tests/hidden/test_b.py"),
        ("pytest tests/test_a.py", "pytest tests", "tests/hidden/cases.json tests/hidden/test_b.py"),
        ("pytest", "pytest tests", "tests/hidden/cases.json tests/hidden/test_b.py"),
        ("pytest tests/test_a.py", "pytest tests/test_a.py::test_x --cov app.py", ""),
        ("true", "sh grade.sh app.py", "grade.sh"),
        ("true", "python app.py | diff - expected.txt", "expected.txt"),
        ("true", "make secret && ruff check app.py src", ""),
    ],
)
def test_only_what_hidden_checks_alone_name_is_held_out(visible, hidden, held):
    files = ["Makefile", "app.py", "src/a.py", "grade.sh", "expected.txt", "tests/conftest.py"]
    files += ["tests/test_a.py", "tests/hidden/test_b.py", "tests/hidden/cases.json"]
    assert held_out_paths([RunCheck(run=visible), RunCheck(run=hidden, hidden=True)], files) == held.split()


def test_a_manifest_keeps_its_dependencies_and_loses_its_runner_settings():
    base = '[package]\nname = "a"\n[[bin]]\nname = "b"\n'
    edited = base + 'harness = false\n[dependencies]\nc = "1"\n[profile.test]\noverflow-checks = false\n'
    restored = manifests.RESTORERS["Cargo.toml"](base, edited, {"cargo"})
    assert tomllib.loads(restored) == tomllib.loads(base) | {"dependencies": {"c": "1"}}


@pytest.mark.parametrize("name", manifests.RESTORERS)
@given(
    edited=st.lists(
        st.sampled_from(["tool = 1", "[[bin]]", "[tool.pytest]", "a = []", "{}", "[]", "[pytest]"])
    )
)
def test_restoring_a_manifest_twice_changes_nothing_more(name, edited):
    restore, used = manifests.RESTORERS[name], {"pytest", "cargo", "npm"}
    once = restore("", "\n".join(edited), used)
    assert restore("", once, used) == once


@pytest.mark.parametrize(
    "edit",
    [
        ("#[cfg(test)]", "#[cfg(any())] #[cfg(test)]"),
        ("#[cfg(test)]", "#[cfg(test)] use std::cmp::max as add;\n#[cfg(test)]"),
        ("#[test] fn adds", "#[test] #[should_panic] fn adds"),
        ("/// ```\n/// a", "/// ```ignore\n/// a"),
        (rust.EXAMPLE, ""),
    ],
)
def test_rust_tests_are_restored_around_the_fix(edit):
    base = rust.EXAMPLE + rust.CODE + rust.UNIT_TESTS
    fixed = base.replace("a - b", "a + b")
    assert inline.restore_rust({"a.rs": (base, fixed)}) == {"a.rs": fixed}
    assert inline.restore_rust({"a.rs": (base, fixed.replace(*edit))})["a.rs"].split() == fixed.split()


def test_a_suppression_may_move_but_not_multiply():
    files = {"a.py": ("x  # noqa\n", "x\n"), "b.py": ("", "y  # noqa\nz  # noqa\n")}
    assert inline.without_new_suppressions(files, re.compile("# noqa"))["b.py"] == "y  # noqa\nz\n"
