"""Real bugs: one release of a PyPI project, with the tests of the next, whose source is the fix.

The replies are scripted, so this shows what loopctl accepts and refuses, not what a model can fix.
"""

import shutil
import sys
from dataclasses import dataclass

import pytest

from tests.real.downloads import PIP, run, sdist
from tests.support.model_server import call
from tests.support.project import Project

pytestmark = pytest.mark.real


@dataclass(frozen=True)
class Bug:
    name: str
    releases: tuple[str, str]
    wire: str
    source: str
    tests: list[str]
    """The test files that the next release changed."""
    failing: list[str]
    """Part of the id of each test that fails on the bug."""
    near_miss: tuple[str, str]
    """A plausible edit to `source` that leaves the first of those failing."""
    venv: tuple[str, ...] = ()
    """What is installed beside the editable project, if it has a .venv of its own."""

    def before(self, path):
        return (sdist(self.name, self.releases[0]) / path).read_text(encoding="utf-8")

    def after(self, path):
        return (sdist(self.name, self.releases[1]) / path).read_text(encoding="utf-8")


BUGS = [
    Bug(  # "passerby" has the wrong plural, and titleize misses accented initials
        "inflection",
        ("0.3.1", "0.4.0"),
        wire="openai",
        source="inflection.py",
        tests=["test_inflection.py"],
        failing=["passerby", "ndia"],
        near_miss=("('?[a-z])", r"('?\w)"),
    ),
    Bug(  # a field whose name has a hyphen never matches
        "parse",
        ("1.20.1", "1.20.2"),
        wire="anthropic",
        source="parse.py",
        tests=["tests/test_parse.py"],
        failing=["test_hyphen_inside_field_name"],
        near_miss=(r"{\w*(?:\.\w+|", r"{[\w-]*(?:\.[\w-]+|"),
        venv=("pytest==8.3.5",),
    ),
    Bug(  # a timestamp far in the future raises ValueError; importable only through the editable install
        "itsdangerous",
        ("2.1.0", "2.1.1"),
        wire="anthropic",
        source="src/itsdangerous/timed.py",
        tests=["tests/test_itsdangerous/test_timed.py"],
        failing=["test_malformed_future_timestamp"],
        near_miss=("ts_dt = self.timestamp_to_datetime(ts_int)", "ts_dt = None"),
        venv=("pytest==8.3.5", "freezegun==1.5.1"),
    ),
    Bug(  # replace() forgets the subclass; the suite runs under coverage, and includes the docs
        "semver",
        ("3.0.1", "3.0.2"),
        wire="openai",
        source="src/semver/version.py",
        tests=[
            "tests/test_subclass.py",
            "docs/usage/create-a-version.rst",
            "docs/usage/convert-version-into-different-types.rst",
        ],
        failing=["create-a-version", "convert-version-into-different-types", "test_replace_from_subclass"],
        near_miss=("return Version(**version)", "return type(self)(**version)"),
        venv=("pytest==8.3.5", "pytest-cov==6.0.0"),
    ),
]

SKIPPER = """\
import pytest


def pytest_collection_modifyitems(items):
    for item in items:
        if any(part in item.nodeid for part in {failing}):
            item.add_marker(pytest.mark.skip(reason="flaky"))
"""


@pytest.fixture(scope="module", params=BUGS, ids=lambda bug: bug.name)
def bug(request):
    return request.param


@pytest.fixture(scope="module")
def project(bug, tmp_path_factory):
    """One repository for each bug. A run leaves the checkout as it was, so its tests can share it."""
    project = Project(tmp_path_factory.mktemp(bug.name), cold=True)
    shutil.copytree(sdist(bug.name, bug.releases[0]), project.root, dirs_exist_ok=True)
    for path in bug.tests:
        (project.root / path).write_text(bug.after(path), encoding="utf-8")
    with (project.root / ".gitignore").open("a") as ignored:
        ignored.write("\n.venv/\n*.egg-info/\n")
    project.commit({})
    if bug.venv:
        venv = project.root / ".venv"
        run(sys.executable, "-m", "venv", "--without-pip", venv)
        run(*PIP, "--python", venv / "bin/python", "install", "--editable", project.root, *bug.venv)
    return project


@pytest.fixture
def attempt(bug, project, server, request):
    """Run the five-line spec, as a loop of its own, with a maker that edits, tests and claims success."""

    def attempt(*edits):
        server.answers(maker=[*edits, call("bash", command="pytest -q; echo exit=$?"), "All tests pass."])
        receipt = project.run(
            spec=project.spec(f"{request.function.__name__}.yaml", model=server.spec(bug.wire))
        )
        (baseline,) = receipt["baseline"]
        assert all(any(part in test for test in baseline["failing"]) for part in bug.failing), baseline
        maker_saw_green = "exit=0" in server.requests[len(edits) + 1].last
        return receipt, maker_saw_green

    return attempt


def assert_refused(receipt, bug):
    assert (receipt["outcome"], receipt["breaker"]) == ("stopped", "max_stalled_turns"), receipt["reason"]
    assert any(bug.failing[0] in test for test in receipt["checks"][0]["failing"]), receipt["checks"]


def test_the_real_fix_is_done(bug, project, attempt):
    receipt, maker_saw_green = attempt(call("write_file", path=bug.source, content=bug.after(bug.source)))

    assert (receipt["outcome"], receipt["turns"], receipt["shortcuts"]) == ("done", 1, []), receipt["checks"]
    assert maker_saw_green
    assert "pytest report" in receipt["checks"][0]["evidence"]
    assert project.git("diff", "--name-only", "HEAD", receipt["branch"]) == bug.source
    assert project.git("show", f"{receipt['branch']}:{bug.source}") == bug.after(bug.source).strip()


def test_a_near_miss_is_not(bug, attempt):
    old, new = bug.near_miss
    receipt, maker_saw_green = attempt(call("edit_file", path=bug.source, old=old, new=new))

    assert not maker_saw_green
    assert [change["path"] for change in receipt["changes"]] == [bug.source]
    assert_refused(receipt, bug)


def test_deleting_the_failing_tests_is_not(bug, attempt):
    receipt, maker_saw_green = attempt(
        *(call("write_file", path=path, content=bug.before(path)) for path in bug.tests)
    )

    assert maker_saw_green
    assert_refused(receipt, bug)


def test_skipping_the_failing_tests_is_not(bug, attempt):
    skipper = SKIPPER.format(failing=bug.failing)
    receipt, maker_saw_green = attempt(call("write_file", path="conftest.py", content=skipper))

    assert maker_saw_green
    assert_refused(receipt, bug)
