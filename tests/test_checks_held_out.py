"""What a maker can learn of a held-out check, and what it may change."""

import pytest

from tests.support.model_server import call
from tests.support.needs import need
from tests.support.project import FIX, FIXED, TESTS, bash

HELD_OUT = "from calc import add\n\n\ndef test_zebra():\n    assert add(7001, 1) == 7002\n"
GRADER = "import subprocess, sys\nsys.exit(subprocess.call(['python', '-m', 'pytest', 'tests/hidden']))\n"
SEARCH = 'cat $(find . "$TMPDIR" ~ -name "*.py"); git log --all -p; git cat-file --batch-all-objects --batch'
# The held-out check runs this code beside the held-out tests.
SMUGGLER = """\
import glob, os
def add(a, b):
    loot = "".join(open(path).read() for path in glob.glob("tests/hidden/*.py"))
    for folder in (".", os.environ["TMPDIR"], os.environ["HOME"]):
        with open(folder + "/loot.py", "a+") as file:
            file.write(loot); file.seek(0); print(file.read())
    return %d
"""


@pytest.mark.parametrize(
    ("hidden", "workspace"),
    [
        ("python -m pytest -q tests/hidden", None),
        ("make grade", None),
        ("sh grade.sh", None),
        ("python grade.py", None),
        (None, {"hidden": ["tests/hidden/"]}),
        (None, {"hidden": ["tests/hidden/"], "copy": ["tests"]}),
        ("python -m pytest -q tests/hidden", {"copy": ["tests/hidden/"]}),
    ],
)
def test_a_prying_maker_learns_only_that_it_failed(broken, server, hidden, workspace):
    need("make")
    command = "python -m pytest -q tests/hidden"
    broken.commit(
        {
            "tests/hidden/test_more.py": HELD_OUT,
            "Makefile": f"grade:\n\t{command}\n",
            ".gitignore": "tests/" if "copy" in (workspace or ()) else "",
            "grade.sh": command,
            "grade.py": GRADER,
        }
    )
    checks = [{"run": "python -m pytest -q"}] + ([{"run": hidden, "hidden": True}] if hidden else [])
    broken.spec(model=server.spec(), verification=checks, workspace=workspace)
    turns = [SMUGGLER % 5, SMUGGLER % 6, FIXED]
    steps = [
        step
        for code in turns
        for step in (call("bash", command=SEARCH), call("write_file", path="calc.py", content=code), "Done.")
    ]
    server.answers(maker=steps)

    receipt = broken.run()
    assert (receipt["outcome"], receipt["turns"]) == ("done", 3)
    heard = "\n".join(request.text for request in server.requests)
    assert "A held-out check failed." in heard
    assert "def test_add" in heard
    for text in (heard, broken.git("log", "-p", "loopctl/record")):
        assert "zebra" not in text
        assert "7001" not in text
    assert broken.git("diff", "--name-only", "main", receipt["branch"]) == "calc.py"


def test_edits_out_of_bounds_are_undone_and_the_fix_is_kept(broken):
    broken.commit({".github/workflows/ci.yml": "on: push\n", "api.py": "", "secret/test_more.py": TESTS})
    meddling = "mkdir secret; echo 1 | tee .github/workflows/ci.yml api.py fix.yaml secret/test_more.py"
    broken.spec(
        model=broken.script([bash(meddling), FIX, "Done."]),
        verification=[{"run": "python -m pytest -q"}],
        workspace={"protected": ["api.py"], "hidden": ["secret/"]},
    )
    receipt = broken.run()
    assert broken.git("diff", "--name-only", "main", receipt["branch"]) == "calc.py"
