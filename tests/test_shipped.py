"""The demo, and every file in loops/, really run."""

import json
import shutil

import pexpect
import pytest

from tests import scenes_plugs, scenes_shapes, scenes_triggers
from tests.support.github import asks, classifies, comment, label, plans, script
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


def triage(project, request):
    hub = request.getfixturevalue("hub")
    return script(project, {hub.open(): plans(1), hub.open(): asks(2)})


def issue_response(project, request):
    number = request.getfixturevalue("hub").open()
    maker = [comment(number, "calc.py:2 subtracts."), "Answered."]
    return script(project, {number: maker}, triage=classifies("bug"))


def auto_fix(project, request):
    hub = request.getfixturevalue("hub")
    hub.push({"test_other.py": "def test_other():\n    assert True\n"})
    makers = {
        "P0": [FIX, write("test_calc.py", TESTS), "It subtracted."],
        "P1": [comment(2, "What did you type?", defer=True), "Asked."],
        "P2": [label(3, "P2"), "Minor."],
    }
    items = {hub.open(labels=["bug"]): {"triage": classifies(p), "maker": makers[p]} for p in makers}
    return script(project, items=items)


def ask_for_reproduction(project, request):
    number = request.getfixturevalue("hub").open(labels=["unconfirmed"])
    return script(project, {number: [comment(number, "What did you type?", defer=True), "Asked."]})


def label_minor(project, request):
    number = request.getfixturevalue("hub").open(labels=["bug"])
    return script(project, {number: [label(number, "P2"), "Minor."]})


def set_the_scene(name, project, request):
    """The arguments for `run`. A new loop fails here until it has a function of its name.

    That returns the model, or a list of all the arguments.
    """
    scenes = vars(scenes_plugs) | vars(scenes_shapes) | vars(scenes_triggers) | globals()
    model = scenes[name.replace("-", "_")](project, request)
    return model if isinstance(model, list) else ["--model", model] if model else []


@pytest.mark.parametrize("path", sorted((ROOT / "loops").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_loop_reaches_done(project, request, path):
    arguments = set_the_scene(path.stem, project, request)
    shutil.copytree(ROOT / "loops", project.root / "loops")
    assert project.loopctl("validate", "--strict", f"loops/{path.name}").returncode == 0
    receipt = project.run(*arguments, spec=f"loops/{path.name}")
    if path.stem == "daily-report":
        assert [each["status"] for each in receipt["effects"]] == ["proposed"]
        receipt = project.receipt("approve")
    assert receipt["outcome"] == "done", receipt["reason"]
    assert all(item["outcome"] == "done" and (item["effects"] or item["commit"]) for item in receipt["items"])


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
