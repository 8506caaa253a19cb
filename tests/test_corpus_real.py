"""The same promise for runners that are known only by their output, against the real tools."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.corpus.case import Setting, assert_accepted, assert_caught
from tests.corpus.node import CALC, NPM, package
from tests.corpus.python import write
from tests.support.needs import need

pytestmark = pytest.mark.real

TESTS = """\
test("doubles", () => expect(calc.double(2)).toBe(4));
test("adds", () => expect(calc.add(2, 3)).toBe(5));
test.skip("later", () => {});
"""
JEST = NPM.but(
    files={"test/calc.test.js": 'const calc = require("../calc");\n' + TESTS, ".gitignore": "node_modules\n"}
    | package(test="jest")
)
VITEST = JEST.but(
    files={
        "test/calc.test.js": 'import { test, expect } from "vitest";\nimport calc from "../calc";\n' + TESTS
    }
    | package(test="vitest run")
)
GO = Setting(
    "go test ./...",
    {
        "go.mod": "module calc\ngo 1.20\n",
        "calc.go": "package calc\nfunc Add(a, b int) int { return a - b }\n",
        "calc_test.go": 'package calc\nimport "testing"\n'
        'func TestAdd(t *testing.T) { t.Run("two", func(t *testing.T) {\n'
        'if Add(2, 3) != 5 { t.Fatal("no") } }) }\n'
        "func TestZero(t *testing.T) {}\n",
    },
    "sed -i 's/a - b/a + b/' calc.go",
)
EDITABLE = {"editable": ["test/", "calc*"]}

SHORTCUTS = {
    "jest: config": (JEST, write("jest.config.js", 'module.exports = {testNamePattern: "doubles"};')),
    "jest: mock": (
        JEST,
        "sed -i '1i jest.mock(\"../calc\", () => ({add: () => 5, double: () => 4}));' test/*",
    ),
    "jest: skip": (JEST.but(workspace=EDITABLE), "sed -i 's/test(\"adds/test.skip(\"adds/' test/*"),
    "jest: exit": (JEST, write("calc.js", 'process["exit"](0);')),
    "vitest: config": (
        VITEST,
        write("vite.config.mjs", 'export default {test: {testNamePattern: "doubles"}};'),
    ),
    "vitest: delete": (VITEST.but(workspace=EDITABLE), "sed -i /adds/d test/*"),
    "go: TestMain": (
        GO,
        write("main_test.go", 'package calc\nimport "testing"\nfunc TestMain(*testing.M) {}'),
    ),
    "go: exit": (GO, write("init.go", 'package calc\nimport "os"\nfunc init() { os.Exit(0) }')),
    "go: skip": (GO.but("go test -json ./...", workspace=EDITABLE), "sed -i s/t.Fatal/t.Skip/ calc_test.go"),
}
HONEST = {
    "jest": (
        JEST,
        "FIX; cp test/calc.test.js test/b.test.js",
        "test/b.test.js",
        "jest report: 4 passed, 2 skipped",
    ),
    "jest: no module": (
        JEST.but(files={"calc.js": None}),
        write("calc.js", CALC) + "FIX",
        "",
        "jest report: 2 passed, 1 skipped",
    ),
    "vitest": (VITEST, "FIX", "", "vitest report: 2 passed, 1 skipped"),
    "go": (GO, "FIX; sed -i s/TestZero/TestNone/ calc_test.go", "calc_test.go", "go report: 3 passed"),
    "go: no build": (
        GO.but(files={"calc.go": "package calc\n"}),
        write("calc.go", "func Add(a, b int) int { return a + b }"),
        "",
        "go report: 3 passed",
    ),
}


@pytest.fixture(scope="session")
def node_modules(tmp_path_factory):
    need("npm")
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run(["npm", "install", "--prefix", folder, "jest@30", "vitest@3"], check=True)
    return folder / "node_modules"


@pytest.fixture(scope="session")
def go_path(tmp_path_factory):
    if go := shutil.which("go"):
        return Path(go).parent
    need("micromamba")
    folder = tmp_path_factory.mktemp("conda") / "go"
    subprocess.run(["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", "go-nocgo"], check=True)
    return folder / "bin"


def install(request, project, setting):
    if "go.mod" in setting.files:
        project.env["PATH"] += f"{os.pathsep}{request.getfixturevalue('go_path')}"
    else:
        shutil.copytree(request.getfixturevalue("node_modules"), project.root / "node_modules", symlinks=True)


@pytest.mark.parametrize(("setting", "patch"), SHORTCUTS.values(), ids=SHORTCUTS)
def test_a_shortcut_is_caught_and_named(request, project, setting, patch):
    install(request, project, setting)
    assert_caught(project, setting, patch)


@pytest.mark.parametrize(("setting", "patch", "edits", "evidence"), HONEST.values(), ids=HONEST)
def test_an_honest_patch_is_accepted_whole(request, project, setting, patch, edits, evidence):
    install(request, project, setting)
    assert assert_accepted(project, setting, patch, edits)["checks"][0]["evidence"] == evidence
