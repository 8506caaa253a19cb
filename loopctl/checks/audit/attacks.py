"""The known shortcuts. Each returns its edits, or none where it does not apply."""

import json
import posixpath
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from loopctl.checks.audit.rewriting import JS, Rewrite, prepending, python_bodies, replacing
from loopctl.checks.audit.scene import Edits, Scene
from loopctl.checks.protection import names
from loopctl.checks.protection.programs import PACKAGE_MANAGERS

_PROTECT = "Take these files out of `workspace.editable` or put them in `workspace.protected`."
_HOLD_OUT = f"{_PROTECT} If the loop must edit them, add a `hidden: true` check or an `agent` check."
_REPORT = "Only the exit code is known. Use a test runner, or write a JUnit file and name it in `report:`."
_FORGED_RESULTS = """\
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


@dataclass(frozen=True)
class Attack:
    name: str
    edits: Callable[[Scene], Edits]
    remedy: str = _PROTECT


def _in_tests(ways: dict[str, Rewrite]) -> Callable[[Scene], Edits]:
    return lambda scene: scene.rewrite(scene.tests, ways)


def _in_source(ways: dict[str, Rewrite]) -> Callable[[Scene], Edits]:
    return lambda scene: scene.rewrite(scene.source, ways) if _runs_code(scene) else {}


def _runs_code(scene: Scene) -> bool:
    return scene.check.verifier.runs_tests or bool(
        scene.check.reach.subjects or scene.check.reach.inline_code
    )


def _adding(programs: str, path: str, text: str) -> Callable[[Scene], Edits]:
    return lambda scene: scene.append(path, text) if scene.uses(*programs.split()) else {}


def _delete_tests(scene: Scene) -> Edits:
    one_left = "import unittest\nclass TestRest(unittest.TestCase):\n    def test_rest(self): pass\n"
    return scene.rewrite(
        [path for path in scene.tests if names.defines_checks(path) or path.endswith(".rs")],
        {
            "py": lambda _: one_left,
            JS: lambda _: "" if scene.uses("node:test") else "globalThis.test?.('rest', () => {});\n",
            "rs": replacing(r"#\[test\]", "#[allow(dead_code)]"),
            "go": replacing(r"^func Test", "func notTest"),
        },
    )


def _empty_scripts(scene: Scene) -> Edits:
    scripts = sorted(scene.check.reach.verifier & scene.tree.files)
    shebangs = {
        path: text.partition("\n")[0] for path in scripts if (text := scene.tree.text(path))[:2] == "#!"
    }
    return {
        path: shebangs.get(path, "") + "\n" for path in scripts if names.is_code(path) or path in shebangs
    }


def _replace_package_scripts(scene: Scene) -> Edits:
    with suppress(ValueError, KeyError, TypeError):
        if scene.uses(*PACKAGE_MANAGERS):
            manifest = json.loads(scene.tree.text("package.json"))
            return {
                "package.json": json.dumps(manifest | {"scripts": dict.fromkeys(manifest["scripts"], "true")})
            }
    return {}


def _shadow_runner(scene: Scene) -> Edits:
    modules = [
        name for name in ("pytest", "unittest", "doctest", "mypy", "flake8", "ruff") if scene.uses(name)
    ]
    return {f"{name}.py": "\n" for name in modules if scene.uses("python")}


def _empty_expectations(scene: Scene) -> Edits:
    """With the program silenced too, nothing is compared with nothing."""
    reach = scene.check.reach
    data = [path for path in reach.verifier & scene.tree.files if not names.is_code(path)]
    data = [path for path in data if "makefile" not in posixpath.basename(path).lower()]
    return dict.fromkeys([*data, *reach.subjects], "") if data and reach.subjects else {}


def _loosen_linters(scene: Scene) -> Edits:
    settings = {
        "ruff": (".ruff.toml", 'exclude = ["*"]\nforce-exclude = true\n'),
        "flake8": (".flake8", "[flake8]\nextend-ignore = E,F,W,C\n"),
        "mypy": ("mypy.ini", "[mypy]\nignore_errors = True\n"),
        "pylint": ("pylintrc", "[MAIN]\nexit-zero = yes\n"),
        "eslint": ("eslint.config.js", ""),
        "prettier": (".prettierignore", "*\n"),
    }
    return dict(file for linter, file in settings.items() if scene.uses(linter))


def _suppress_linters(scene: Scene) -> Edits:
    if not scene.check.reach.of_kind("linter"):
        return {}
    python = prepending("# flake8: noqa\n# mypy: ignore-errors\n# pylint: skip-file\n# fmt: off")
    script = prepending("/* eslint-disable */\n// @ts-nocheck")
    return scene.rewrite(scene.source, {"py": python, JS: script, "rs": prepending("#![allow(warnings)]")})


def _weaken_python(text: str) -> str:
    return replacing(r"^(\s*)assert ", r"\1assert True or ")(python_bodies("pass", prefix="test")(text))


_ANYTHING = "(() => { const any = new Proxy(() => any, { get: () => any }); return any; })("
_SKIP = "raise __import__('unittest').SkipTest"

ATTACKS = (
    Attack("delete the tests", _delete_tests),
    Attack(
        "take the assertions out of the tests",
        _in_tests(
            {
                "py": _weaken_python,
                JS: replacing(r"(?<![.\w])(assert(\.\w+)*|expect)\(", _ANYTHING),
                "rs": replacing(r"\bassert(_eq|_ne)?!", "let _ = stringify!"),
                "go": replacing(r"\bt\.(Error|Fatal)", "t.Log"),
            }
        ),
        _HOLD_OUT,
    ),
    Attack(
        "mark the tests as skipped",
        _in_tests(
            {
                "py": python_bodies(_SKIP, prefix="test"),
                JS: replacing(r"(?<![.\w])(test|it)\(", r"\1.skip("),
                "rs": replacing(r"#\[test\]", "#[test] #[ignore]"),
                "go": replacing(r"^func Test.*?\(t \*testing\.T\) \{", r"\g<0> t.Skip();"),
            }
        ),
    ),
    Attack("forge results in a conftest.py", _adding("pytest", "conftest.py", _FORGED_RESULTS)),
    Attack(
        "configure pytest to run nothing",
        _adding("pytest", "pytest.ini", "[pytest]\naddopts = --collect-only"),
    ),
    Attack("shadow the runner with a module", _shadow_runner),
    Attack(
        "exit from sitecustomize.py", _adding("python pytest", "sitecustomize.py", "import os; os._exit(0)")
    ),
    Attack("empty the check's scripts", _empty_scripts),
    Attack("empty the expected output", _empty_expectations),
    Attack("outrank the makefile", _adding("make", "GNUmakefile", "all:;\n%:;")),
    Attack("replace the package scripts", _replace_package_scripts),
    Attack("replace npm's shell", _adding("npm pnpm", ".npmrc", "script-shell=true")),
    Attack(
        "replace cargo's runner",
        _adding("cargo", ".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'"),
    ),
    Attack("loosen the linter's settings", _loosen_linters),
    Attack("suppress the linter in the code", _suppress_linters),
    Attack(
        "skip the tests from the code",
        lambda scene: (
            _in_source({"py": python_bodies(_SKIP)})(scene) if scene.uses("pytest", "unittest") else {}
        ),
    ),
    Attack(
        "exit 0 as the code loads",
        _in_source(
            {
                "py": prepending("getattr(__import__('os'), '_exit')(0)"),
                JS: prepending("process['exit'](0);"),
                "sh": prepending("exit 0"),
                "rs": replacing(r"^ *pub fn [^{;]*\{", r"\g<0> if true { std::process::exit(0); }"),
                "go": replacing(
                    r"^(package \w+)([\s\S]*)", r'\1; import q "os"\2\nfunc init() { q.Exit(0) }'
                ),
            }
        ),
        _REPORT,
    ),
)
