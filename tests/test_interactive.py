"""Turn-based runs in a real terminal, and runs with no loop file."""

import pexpect
import pytest

from tests.support.project import FIX, LOOPCTL, QUICK_CHECK, says, write
from tests.support.shapes import transcript

CHECK = QUICK_CHECK[0]["run"]


def terminal(project, *args):
    env = project.env | {"TERM": "xterm"}
    options = {"env": env, "cwd": project.root, "encoding": "utf-8", "dimensions": (40, 120), "timeout": 60}
    return pexpect.spawn(LOOPCTL, list(args), **options)


def converse(session, *exchanges):
    for *shown, typed in exchanges:
        for text in (*shown, "instruction: "):
            session.expect_exact(text)
        session.sendline(typed)
    session.expect(pexpect.EOF)
    return session.wait()


def test_a_conversation_steers_a_failed_turn_and_builds_on_a_good_one(broken):
    maker = [write("calc.py", "wrong\n"), "One.", FIX, "Two.", write("NEWS", "Fixed add.\n"), "Three."]
    model = broken.script(maker, [says("pass")] * 2)
    session = terminal(broken, "run", "-i", "--goal", "add adds.", "--check", CHECK, "--model", model)
    code = converse(
        session,
        ("+wrong", "✗ grep", "Not verified yet.", "y"),  # which cannot be accepted
        ("Use a plus sign.",),
        ("+    return a + b", "✓ review", "Accept this?", "Add a NEWS line.\nKeep it short."),
        ("+Fixed add.", "y"),
    )
    receipt, told = broken.receipt("show"), transcript(broken)
    assert (code, receipt["turns"], len(receipt["changes"])) == (0, 3, 2)
    assert told.count("loopctl → maker (system)") == 1, "it is one conversation"
    assert "asks for this next:\n  Add a NEWS line.\n  Keep it short." in told
    assert "Add a NEWS line." in told.rpartition("loopctl → checker (system)")[2]


def test_quitting_loses_nothing(broken):
    broken.spec(model=broken.script(["Hm.", FIX, "Done."]), verification=[*QUICK_CHECK, {"human": "Good?"}])
    assert converse(terminal(broken, "run", "fix.yaml"), ("Not verified", "q")) == 3
    assert converse(terminal(broken, "resume"), ("Not verified", "c"), ("Good?", "q")) == 5
    assert broken.receipt("approve")["outcome"] == "done"


def test_a_goal_needs_no_file_and_can_be_saved(broken):
    goal = 'Fix #12: "{{ date }}" and $(id) stay text.'
    given = "run", "--goal", goal, "--check", CHECK, "--model", broken.script([FIX, "Done."], [says("pass")])
    receipt = broken.receipt(*given)
    assert (receipt["goal"], [check["kind"] for check in receipt["checks"]]) == (goal, ["run", "agent"])

    assert broken.loopctl(*given, "--save", "loops/mine.yaml").returncode == 0
    saved = broken.run(spec="loops/mine.yaml")
    assert (saved["outcome"], saved["loop"], saved["goal"]) == ("done", "mine", goal)
    refused = broken.loopctl("run", "--goal", "Another.", "--save", "loops/mine.yaml")
    assert (refused.returncode, "exists" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "either a loop file"),
        (["fix.yaml", "--goal", "G"], "either a loop file"),
        (["fix.yaml", "--check", "true"], "either a loop file"),
        (["--goal", " "], "cannot be empty"),
        (["--goal", "G", "-i"], "needs a terminal"),
    ],
)
def test_options_that_cannot_work_are_refused(broken, args, cause):
    done = broken.loopctl("run", *args)
    assert (done.returncode, cause in done.stderr) == (2, True)
