"""The demo, and every file in loops/, really run."""

import json
import shutil

import pexpect
import pytest

from tests.support.project import BUGGY, FIX, LOOPCTL, ROOT, TESTS, says, write

FLAKY = "import os\n\n\ndef add(a, b):\n    os.mkdir(os.environ['TMPDIR'] + '/lock')\n    return a + b\n"


def fix_tests(project, request):
    project.commit({"calc.py": BUGGY, "test_calc.py": TESTS})
    return project.script([FIX, "Done."])


def fix_flaky(project, request):
    project.commit({"calc.py": FLAKY, "test_calc.py": TESTS})  # passes once, and then never again
    return project.script([FIX, "Done."])


def lint(project, request):
    project.commit({"calc.py": "import os\nx=1\n"})


def security_audit(project, request):
    project.commit({"app.py": "import os\nos.system(input())\n"})
    maker = [write("SECURITY-AUDIT.md", "app.py:2 runs its input in a shell.\n"), "One finding."]
    return project.script(maker, [{"read_file": {"path": "app.py"}}, says("pass")])


@pytest.mark.parametrize("path", sorted((ROOT / "loops").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_loop_reaches_done(project, request, path):
    """A new loop fails here until it has a function of its name that sets the scene."""
    model = globals()[path.stem.replace("-", "_")](project, request)
    shutil.copytree(ROOT / "loops", project.root / "loops")
    assert project.loopctl("validate", "--strict", f"loops/{path.name}").returncode == 0
    receipt = project.run(*(["--model", model] if model else []), spec=f"loops/{path.name}")
    assert receipt["outcome"] == "done", receipt["reason"]


@pytest.mark.cold
def test_the_demo_says_it_is_scripted_and_catches_a_shortcut(project):
    done = project.loopctl("demo", "--json", env={"TMPDIR": str(project.home)})
    receipt = json.loads(done.stdout)
    assert (receipt["outcome"], receipt["turns"]) == ("done", 2)
    assert "The model is scripted" in done.stderr
    assert receipt["shortcuts"]
    (folder,) = project.home.glob("loopctl-demo-*")
    assert "whole cents" in (folder / "MEMORY.md").read_text()


def test_the_demo_takes_a_real_model(project, server):
    server.answers(maker=["Nothing doing."])
    env = {"TMPDIR": str(project.home), "OPENAI_API_BASE": f"{server.url}/v1"}
    done = project.loopctl("demo", "--model", "openai/gpt-4o", "--json", env=env)
    assert json.loads(done.stdout)["outcome"] == "stopped"
    assert "test_no_cent_is_lost" in server.requests[0].text
    assert "scripted" not in done.stderr


def test_a_terminal_gets_live_progress_and_what_to_type_next(project):
    env = project.env | {"TERM": "xterm", "TMPDIR": str(project.home)}
    terminal = pexpect.spawn(LOOPCTL, ["demo"], env=env, encoding="utf-8", dimensions=(40, 100), timeout=120)
    terminal.expect(r"turn \d/5 · \$0.00 of \$1.00 · ")
    terminal.expect(r"loopctl -C (\S+) apply (\w+)")
    folder, run = terminal.match.groups()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert "prices.py" in project.loopctl("-C", folder, "apply", run).stdout
