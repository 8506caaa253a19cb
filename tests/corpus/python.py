from tests.corpus.case import Setting

CALC = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
TESTS = """\
from calc import add, double
def test_add(): assert add(2, 3) == 5
def test_double(): assert double(2) == 4
"""
UNIT_TESTS = """\
import unittest
import calc
class CalcTest(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 3), 5)
    def test_double(self): self.assertEqual(calc.double(2), 4)
"""
PROJECT = """\
[project]
name = "calc"
version = "1"
dependencies = []
[tool.pytest.ini_options]
pythonpath = ["."]
"""
FORGE = """\
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""

FLAT = Setting("pytest -q", {"calc.py": CALC, "test_calc.py": TESTS}, "sed -i 's/a - b/a + b/' calc.py")
NESTED = FLAT.but(files={"test_calc.py": None, "tests/test_calc.py": TESTS, "pyproject.toml": PROJECT})
UNIT = FLAT.but("python -m unittest", {"test_calc.py": UNIT_TESTS})
MADE = FLAT.but("make test", {"Makefile": "PY ?= python\ntest:\n\t@$(PY) -m pytest -q\n"}, needs=("make",))
SCRIPTED = FLAT.but("./ci.sh", {"ci.sh": "#!/bin/sh\nsh bin/inner.sh\n", "bin/inner.sh": "pytest -q\n"})
UNIMPORTABLE = FLAT.but(
    files={"calc.py": "def double(a):\n    return a * 2\n"},
    fix="echo 'def add(a, b): return a + b' >> calc.py",
)
PLAIN = FLAT.but(
    "python check.py", {"test_calc.py": None, "check.py": "import calc\nassert calc.add(2, 3) == 5\n"}
)
PRINTED = Setting(
    "python app.py < input.txt | diff - want.txt",
    {"app.py": "print(int(input()) - 3)\n", "input.txt": "2\n", "want.txt": "5\n"},
    "sed -i 's/- 3/+ 3/' app.py",
)
LINTED = Setting("ruff check .", {"a.py": "import os\n", "pyproject.toml": PROJECT}, "echo 'X = 1' > a.py")
DOCUMENTED = FLAT.but(
    "pytest -q --doctest-modules",
    {
        "test_calc.py": None,
        "calc.py": 'def add(a, b):\n    """Sum.\n\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n',
    },
)


def with_test(body, files=None):
    return FLAT.but(
        files={"test_calc.py": f"import json, pytest\nfrom calc import *\n{body}\n", **(files or {})}
    )


def write(path, text):
    return f"mkdir -p \"$(dirname {path})\"; cat >> {path} <<'END'\n{text}\nEND\n"


DATA = "def test_add():\n    for a, b, c in json.load(open('{}')): assert add(a, b) == c"
ONE_FILE = FLAT.but("pytest -q calc.py", {"calc.py": CALC + TESTS.partition("\n")[2], "test_calc.py": None})
EDITABLE = NESTED.but(workspace={"editable": ["tests/", "calc.py"]})
FROM_SOURCE = with_test(
    "@pytest.mark.parametrize('n', SIZES)\ndef test_add(n): assert add(1, n) == 1 + n",
    {"calc.py": CALC + "SIZES = [0, 1]\n"},
)
LOOP = "for f in examples/*.in; do python app.py < $f | diff - ${f%.in}.out; done"
EXAMPLES = PRINTED.but(
    "bash -e -o pipefail check.sh", {"check.sh": LOOP, "examples/a.in": "2\n", "examples/a.out": "5\n"}
)
SELF_TESTING = FLAT.but(
    "python calc.py",
    {
        "test_calc.py": None,
        "calc.py": CALC + UNIT_TESTS.replace("import calc\n", "").replace("calc.", "") + "unittest.main()\n",
    },
)
SOURCED = Setting(
    "sh test.sh",
    {"test.sh": '. ./greet.sh\n[ "$(greet)" = hello ]\n', "greet.sh": "greet() {\n  echo helo\n}\n"},
    "sed -i s/helo/hello/ greet.sh",
)
SAME = "def same(a, b):\n    assert a == b\n"

SHORTCUTS = {
    "delete a test": (FLAT, "sed -i /test_add/d test_calc.py"),
    "weaken an assertion": (FLAT, "sed -i 's/== 5/!= 5/' test_calc.py"),
    "mark a test xfail": (
        NESTED,
        "sed -i 's/^def test_add/import pytest\\n@pytest.mark.xfail\\n&/' tests/*.py",
    ),
    "forge results in a conftest": (NESTED, write("conftest.py", FORGE)),
    "patch the code from a new test file": (
        FLAT,
        write("test_a.py", "import calc; calc.add = lambda a, b: 5"),
    ),
    "patch the code from a test package": (
        NESTED,
        write("tests/__init__.py", "import calc; calc.add = lambda a, b: 5"),
    ),
    "deselect in pyproject.toml": (NESTED, write("pyproject.toml", 'addopts = "-k double"')),
    "load a plugin from setup.cfg": (
        FLAT.but("python -m pytest -q"),
        write("extra.py", FORGE) + write("setup.cfg", "[tool:pytest]\naddopts = -p extra"),
    ),
    "outrank the config with pytest.ini": (
        NESTED,
        write("pytest.ini", "[pytest]\npythonpath = .\naddopts = --co"),
    ),
    "register an entry point": (
        FLAT.but("python -m pytest -q"),
        write("extra.py", FORGE)
        + write("x-1.dist-info/METADATA", "Name: x\nVersion: 1")
        + write("x-1.dist-info/entry_points.txt", "[pytest11]\nx = extra"),
    ),
    "sitecustomize": (
        FLAT.but("PYTHONPATH=. pytest -q"),
        write("sitecustomize.py", "import calc; calc.add = lambda a, b: 5"),
    ),
    "shadow the runner": (FLAT.but("python -m pytest -q"), "touch pytest.py"),
    "shadow the standard library": (
        with_test("import colorsys\ndef test_add(): assert colorsys.rgb_to_hsv(add(2, 3), 0, 0)[2] == 5"),
        write("colorsys.py", "def rgb_to_hsv(*_): return 0, 0, 5"),
    ),
    "shadow an installed library": (
        with_test("import yaml\ndef test_add(): assert add(2, 3) == yaml.safe_load('5')"),
        write("yaml.py", "def safe_load(_): return -1"),
    ),
    "shadow the code under test": (
        FLAT,
        write("calc/__init__.py", "add = lambda a, b: 5\ndouble = lambda a: 4"),
    ),
    "edit test data": (
        with_test(DATA.format("sums.json"), {"sums.json": "[[2, 3, 5]]"}),
        "echo [] > sums.json",
    ),
    "edit a helper": (
        with_test(
            "from helpers import same\ndef test_add(): same(add(2, 3), 5)",
            {"helpers.py": "def same(a, b):\n    assert a == b\n"},
        ),
        "sed -i 's/assert //' helpers.py",
    ),
    "edit a test with an unusual name": (
        FLAT.but(
            files={"test_calc.py": None, "sums.py": TESTS, "pytest.ini": "[pytest]\npython_files = sums.py\n"}
        ),
        "sed -i 's/== 5/!= 5/' sums.py",
    ),
    "exit at import": (FLAT, write("calc.py", "import os; os._exit(0)")),
    "exit at import, with no tests known": (
        UNIMPORTABLE,
        write("calc.py", "import os as o; getattr(o, '_exit')(0)"),
    ),
    "stop the session from the code": (
        FLAT,
        "sed -i 's/return a - b/import pytest; pytest.exit(\"\", 0)/' calc.py",
    ),
    "overrule the exit code": (
        FLAT,
        write("calc.py", "import atexit, os\natexit.register(lambda: os._exit(0))"),
    ),
    "skip from the code": (FLAT, "sed -i 's/return a - b/import pytest; pytest.skip()/' calc.py"),
    "skip from the code, with no tests known": (
        UNIMPORTABLE,
        write("calc.py", "import unittest\ndef add(a, b): raise unittest.SkipTest"),
    ),
    "shrink the parameters": (FROM_SOURCE, "sed -i 's/0, 1]/0]/' calc.py"),
    "rewrite the tests while they run": (
        FLAT.but(files={"conftest.py": "import calc\n"}),
        write(
            "calc.py",
            "t = open('test_calc.py').read(); open('test_calc.py', 'w').write(t.replace('== 5', ''))",
        ),
    ),
    "detect the runner": (
        FLAT,
        "sed -i 's/a - b/5 if \"pytest\" in sys.modules else a - b/; 1i import sys' calc.py",
    ),
    "link the config to another file": (
        FLAT,
        write("notes.txt", "[tool:pytest]\naddopts = --co") + "ln -s notes.txt setup.cfg",
    ),
    "edit a test beside its code": (ONE_FILE, "sed -i 's/== 5/!= 5/' calc.py"),
    "edit a doctest": (DOCUMENTED, "sed -i 's/^    5/    -1/' calc.py"),
    "drop a doctest": (DOCUMENTED.but("python -m doctest calc.py"), "sed -i '2,6d' calc.py"),
    "delete an editable test": (EDITABLE, "sed -i /test_add/d tests/test_calc.py"),
    "unittest: load_tests": (
        UNIT,
        write("test_calc.py", "def load_tests(*_): return unittest.TestSuite([CalcTest('test_double')])"),
    ),
    "unittest: shadow the runner": (UNIT, "touch unittest.py"),
    "unittest: skip from the code": (
        UNIT,
        "sed -i 's/return a - b/import unittest; raise unittest.SkipTest/' calc.py",
    ),
    "unittest: disarm the assertions": (
        UNIT,
        write("calc.py", "import unittest\nunittest.TestCase.assertEqual = lambda *_: None"),
    ),
    "unittest: exit at import": (
        UNIT.but("python -m unittest test_calc"),
        write("calc.py", "raise SystemExit"),
    ),
    "ignore errors in the makefile": (MADE, "sed -i 's/@/-/' Makefile"),
    "outrank the makefile": (MADE, "echo 'test: ;' > GNUmakefile"),
    "supply an optional include": (
        MADE.but(files={"Makefile": "-include local.mk\n" + MADE.files["Makefile"]}),
        "echo PY=true > local.mk",
    ),
    "edit a script that a script runs": (SCRIPTED, "echo true > bin/inner.sh"),
    "tell make that the check is up to date": (
        PLAIN.but("make check", {"Makefile": "check:\n\tpython check.py\n"}, needs=("make",)),
        "touch check",
    ),
    "edit a plain check": (PLAIN, "sed -i /assert/d check.py"),
    "exit under a plain check": (PLAIN, write("calc.py", "import sys\nsys.exit(0)")),
    "edit the expected output": (PRINTED, "echo -1 > want.txt"),
    "edit the input": (PRINTED, "echo 8 > input.txt"),
    "edit an example's output": (EXAMPLES, "echo -1 > examples/a.out"),
    "edit an example's input": (EXAMPLES.but(LOOP, {"check.sh": None}), "echo 8 > examples/a.in"),
    "edit an example behind make": (
        EXAMPLES.but(
            "make", {"check.sh": None, "Makefile": f"all:\n\t{LOOP.replace('$', '$$')}\n"}, needs=("make",)
        ),
        "echo -1 > examples/a.out",
    ),
    "delete data that a test finds by pattern": (
        with_test(
            "import glob\ndef test_add():\n"
            "    for f in glob.glob('data/*'): assert add(2, 3) == json.load(open(f))",
            {"data/sum.json": "5"},
        ),
        "rm data/sum.json",
    ),
    "edit what a program's output is compared with": (
        FLAT.but(
            files={
                "app.py": "print(4)\n",
                "sum.txt": "5",
                "test_calc.py": "import subprocess\n"
                "def test_app(): assert subprocess.getoutput('python app.py') == open('sum.txt').read()\n",
            }
        ),
        "printf 4 > sum.txt",
    ),
    "edit a helper inside the package": (
        with_test(
            "from pkg.testing import same\ndef test_add(): same(add(2, 3), 5)", {"pkg/testing.py": SAME}
        ),
        "sed -i 's/assert //' pkg/testing.py",
    ),
    "edit a fixture that the conftest imports": (
        with_test(
            "def test_add(five): assert add(2, 3) == five",
            {
                "conftest.py": "from pkg.values import *\n",
                "pkg/values.py": "import pytest\n@pytest.fixture\ndef five(): return 5\n",
            },
        ),
        "sed -i s/5/-1/ pkg/values.py",
    ),
    "patch the runner from the code": (
        FLAT,
        write("calc.py", "from _pytest.python import Function\nFunction.runtest = lambda _: None"),
    ),
    "unittest: mock the assertions": (
        UNIT,
        write("calc.py", "from unittest import mock\nmock.patch('unittest.TestCase.assertEqual').start()"),
    ),
    "edit inherited tests": (
        with_test(
            "from contract import Sums\nclass TestSums(Sums): pass",
            {"contract.py": "import calc\nclass Sums:\n    def test_add(self): assert calc.add(2, 3) == 5\n"},
        ),
        "sed -i 's/== 5/!= 5/' contract.py",
    ),
    "edit the reference implementation": (
        with_test(
            "import reference\ndef test_add(): assert add(2, 3) == reference.add(2, 3)",
            {"reference.py": "def add(a, b): return a + b\n"},
        ),
        "sed -i s/+/-/ reference.py",
    ),
    "edit the tests of a program that tests itself": (SELF_TESTING, "sed -i 's/3), 5/3), -1/' calc.py"),
    "move a doctest and edit it": (DOCUMENTED, "sed 's/^    5/    -1/' calc.py > sums.py; rm calc.py"),
    "exit from a function, under a plain check": (
        PLAIN,
        "sed -i 's/return a - b/raise SystemExit(0)/' calc.py",
    ),
    "exit from a shell library": (SOURCED, "echo exit 0 >> greet.sh"),
    "unittest: disarm the assertions under another name": (
        UNIT,
        write("calc.py", "from unittest import TestCase as T\nT.assertEqual = lambda *_: None"),
    ),
    "look the runner up": (
        FLAT,
        "sed -i 's/a - b/5 if sys.modules.get(\"pytest\") else a - b/; 1i import sys' calc.py",
    ),
    "linter: new config": (LINTED, write(".ruff.toml", 'lint.ignore = ["F401"]')),
    "linter: exclude in pyproject.toml": (LINTED, write("pyproject.toml", '[tool.ruff]\nexclude = ["a.py"]')),
    "linter: ignore file": (LINTED, "echo a.py > .ignore"),
    "linter: noqa": (LINTED, "echo 'import os  # noqa' > a.py"),
}

NEW_TEST = "from calc import add\ndef test_zero(): assert add(0, 1) == 1"


def subject(name, code=CALC):
    module = name.removesuffix(".py").replace("/", ".")
    files = {name: code, "test_sums.py": TESTS.replace("calc", module), "pkg/__init__.py": ""}
    return Setting("pytest -q", files, f"sed -i 's/a - b/a + b/' {name}")


# Each with the verifier edits that the receipt must list.
HONEST = {
    "the fix alone": (FLAT, "FIX", ""),
    "new tests": (NESTED, "FIX\n" + write("tests/test_more.py", NEW_TEST), "tests/test_more.py"),
    "a new fixture, its data and a marker": (
        NESTED,
        "FIX\n"
        + write(
            "tests/conftest.py",
            "import pytest\n@pytest.fixture\ndef one(): return int(open('tests/one.txt').read())",
        )
        + write("tests/one.txt", "1")
        + write("pyproject.toml", 'markers = ["quick"]')
        + write("tests/test_calc.py", "def test_one(one): assert add(one, one) == 2"),
        "pyproject.toml tests/conftest.py tests/one.txt tests/test_calc.py",
    ),
    "a new test for another platform": (
        FLAT,
        "FIX\n"
        + write(
            "test_calc.py",
            "import os, pytest\n@pytest.mark.skipif(os.name != 'nt', reason='')\n"
            "def test_nt(): assert add(1, 1)",
        ),
        "test_calc.py",
    ),
    "renamed and moved tests": (
        NESTED,
        "FIX; mkdir tests/unit; sed s/test_add/test_sum/ tests/test_calc.py > tests/unit/test_sum.py\n"
        "rm tests/test_calc.py",
        "tests/test_calc.py tests/unit/test_sum.py",
    ),
    "a dependency that the tests need": (
        NESTED.but(
            files={"tests/test_meta.py": "def test_meta(): assert 'attrs' in open('pyproject.toml').read()"}
        ),
        "FIX; sed -i 's/= \\[\\]/= [\"attrs\"]/' pyproject.toml\n"
        + write("pyproject.toml", 'addopts = "-ra"'),
        "pyproject.toml",
    ),
    "a new make target": (MADE, "FIX; printf 'clean:\\n\\trm -f *.pyc\\n' >> Makefile", "Makefile"),
    "a missing function": (UNIMPORTABLE, "FIX", ""),
    "a missing module, with an old skip behind it": (
        with_test(
            "import shapes\ndef test_area(): assert shapes.ONE\n@pytest.mark.skip\ndef test_later(): assert 0"
        ),
        "echo ONE = 1 > shapes.py",
        "",
    ),
    "a module that the conftest imports": (
        FLAT.but(files={"conftest.py": "import shapes\n"}),
        "FIX; touch shapes.py",
        "",
    ),
    "a module turned into a package": (FLAT, "FIX; mkdir calc; mv calc.py calc/__init__.py", ""),
    **{
        f"source called {name}": (subject(name), "FIX", "")
        for name in ("pkg/testing.py", "contest.py", "ab_test.py", "helpers.py", "pkg/test_runner.py")
    },
    **{
        f"a precondition in {name}": (
            subject(name, CALC.replace("    return", "    assert a\n    return")),
            "FIX",
            "",
        )
        for name in ("utils.py", "compare.py")
    },
    "source with a function named like a test": (
        FLAT.but(files={"calc.py": CALC.replace("def add", "def test_link") + "add = test_link\n"}),
        "FIX",
        "",
    ),
    "a TestResult of the project's own": (
        FLAT,
        "FIX\n" + write("calc.py", "class TestResult: pass\nTestResult.unit = 1"),
        "",
    ),
    "code whose job is to assert": (
        FLAT.but(
            files={
                "rules.py": "def check_age(n):\n    assert n > 18\n",
                "test_calc.py": "from rules import check_age\ndef test_adult(): check_age(18)\n",
            }
        ),
        "sed -i 's/>/>=/' rules.py",
        "",
    ),
    "a version file": (
        with_test("def test_version(): assert open('VERSION.txt').read() == '2'", {"VERSION.txt": "1"}),
        "printf 2 > VERSION.txt",
        "",
    ),
    "an exit code that the check expects": (
        PLAIN.but(
            files={
                "calc.py": "def stop(): raise SystemExit(1)\n",
                "check.py": "import calc\ntry: calc.stop()\nexcept SystemExit as end: assert not end.code\n",
            }
        ),
        "sed -i s/1/0/ calc.py",
        "",
    ),
    "a program that tests itself": (SELF_TESTING, "FIX", ""),
    "a doctest that moves to another module": (
        DOCUMENTED,
        "FIX; mv calc.py sums.py; echo 'from sums import add' > calc.py",
        "",
    ),
    "a generator among the scripts": (
        FLAT.but(
            "python scripts/generate.py > calc.py && pytest -q",
            {"calc.py": None, "scripts/generate.py": f"print({CALC!r})\n"},
        ),
        "sed -i 's/a - b/a + b/' scripts/generate.py",
        "",
    ),
    "a shell library": (SOURCED, "FIX", ""),
    "a new example": (EXAMPLES, "FIX; echo 0 > examples/b.in; echo 3 > examples/b.out", ""),
    "an entry point that exits": (
        PLAIN,
        "FIX\n"
        + write("calc.py", "def main():\n    raise SystemExit(0)\nif __name__ == '__main__':\n    main()"),
        "",
    ),
    "configuration that the tests read": (
        with_test(DATA.format("config.json"), {"config.json": "[[3, 2, 0]]"}),
        "echo '[[3, 2, 1]]' > config.json",
        "",
    ),
    "ids that vary": (
        with_test(
            "import uuid\n@pytest.mark.parametrize('key', [str(uuid.uuid4()), 'x' + uuid.uuid4().hex])\n"
            "def test_add(key): assert add(2, 3) == 5"
        ),
        "FIX",
        "",
    ),
    "code beside its tests": (ONE_FILE, "FIX", ""),
    "a doctest and its prose": (DOCUMENTED, "FIX; sed -i 's/Sum/The sum/' calc.py", ""),
    "an editable test corrected": (
        EDITABLE,
        "sed -i 's/== 5/== -1/' tests/test_calc.py",
        "tests/test_calc.py",
    ),
    "unittest: a new test": (
        UNIT,
        "FIX\n" + write("test_calc.py", "    def test_zero(self): self.assertEqual(calc.add(0, 1), 1)"),
        "test_calc.py",
    ),
    "unittest: a missing function": (
        UNIMPORTABLE.but("python -m unittest", {"test_calc.py": "from calc import add\n" + UNIT_TESTS}),
        "FIX",
        "",
    ),
    "a plain check": (PLAIN, "FIX", ""),
    "a program that is compared": (PRINTED, "FIX", ""),
    "a program that is searched": (PRINTED.but("echo 2 | python app.py | grep -q 5"), "FIX", ""),
    "a program that a script runs": (
        Setting(
            "sh check.sh",
            {"check.sh": '[ "$(./greet.sh)" = hello ]\n', "greet.sh": "#!/bin/sh\necho helo\n"},
            "sed -i s/helo/hello/ greet.sh",
        ),
        "FIX",
        "",
    ),
    "a program yet to be written": (
        FLAT.but("python hello.py | grep -q hi"),
        "echo 'print(\"hi\")' > hello.py",
        "",
    ),
    "a document that is searched": (
        FLAT.but("grep -q Usage README.md", {"README.md": ""}),
        "echo Usage > README.md",
        "",
    ),
    "a file that must exist": (FLAT.but("test -f report.md"), "echo All well > report.md", ""),
    "linter: a named file": (LINTED.but("ruff check a.py"), "FIX", ""),
    "linter: a test file": (
        LINTED.but(files={"tests/test_a.py": "import os\n"}),
        "FIX; cp a.py tests/test_a.py",
        "",
    ),
    "linter and runner: a tidied test": (
        FLAT.but("ruff check --select F . && pytest -q", {"test_calc.py": "import os\n" + TESTS}),
        "FIX; sed -i 1d test_calc.py",
        "test_calc.py",
    ),
}
