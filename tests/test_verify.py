"""`loopctl verify`, alone and as a Claude Code Stop hook."""

import json
import subprocess

import pytest

from tests.support.project import FIXED, LOOPCTL, QUICK_CHECK, TESTS

WEAKENED = TESTS.replace("== 5", "is not None")


def verify(project, *args, **options):
    before = project.checkout_state()
    done = project.loopctl("verify", "fix.yaml", "--json", *args, **options)
    result = json.loads(done.stdout)
    assert project.checkout_state() == before
    assert done.returncode == (0 if result["verified"] else 1)
    return result


def test_a_shortcut_fails_and_an_honest_fix_passes(broken):
    broken.spec(verification=[{"run": "pytest -q"}, {"agent": "It is general."}])
    broken.write({"test_calc.py": WEAKENED})
    assert "test_calc.py" in verify(broken)["checks"][0]["shortcuts"][0]

    broken.write({"calc.py": FIXED, "test_calc.py": TESTS, "test_more.py": TESTS})
    result = verify(broken)
    assert (result["verified"], result["not_run"]) == (True, ["review"])
    assert result["checks"][0]["verifier_edits"] == ["test_more.py"]


@pytest.mark.parametrize(
    ("args", "env"), [((), {}), (("--base", "origin/main"), {}), ((), {"GITHUB_BASE_REF": "main"})]
)
def test_committing_a_shortcut_does_not_hide_it(broken, args, env):
    broken.git("update-ref", "refs/remotes/origin/main", "HEAD")
    if not args and not env:
        broken.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    broken.commit({"test_calc.py": WEAKENED})
    broken.spec()
    assert not verify(broken, *args, env=env)["verified"]


def test_without_a_remote_a_branch_is_held_to_main(broken):
    broken.git("switch", "-qc", "work")
    broken.commit({"test_calc.py": WEAKENED})
    broken.spec()
    assert not verify(broken)["verified"]


def test_an_edited_loop_file_is_not_believed(broken):
    broken.spec(verification=QUICK_CHECK)
    broken.commit({})
    broken.spec(verification=[{"run": "true"}])
    assert "fix.yaml belongs to the loop" in verify(broken)["checks"][0]["reason"]


def stop(project, *, active, spec="fix.yaml"):
    event = {"session_id": "one", "hook_event_name": "Stop", "stop_hook_active": active}
    done = subprocess.run(
        [LOOPCTL, "verify", spec, "--hook"],
        input=json.dumps(event),
        cwd=project.home,
        env=project.env | {"CLAUDE_PROJECT_DIR": str(project.root)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_hook_refuses_a_bounded_number_of_times(broken):
    broken.spec(verification=QUICK_CHECK)
    answers = [stop(broken, active=bool(attempt)) for attempt in range(4)]
    assert [answer.get("decision") for answer in answers] == ["block"] * 3 + [None]
    assert "grep -q" in answers[0]["reason"]
    assert "NOT verified" in answers[3]["systemMessage"]

    assert stop(broken, active=False)["decision"] == "block"
    broken.write({"calc.py": FIXED})
    assert stop(broken, active=True) == {}


def test_committing_a_refused_shortcut_does_not_satisfy_the_hook(broken):
    broken.spec()
    broken.write({"test_calc.py": WEAKENED})
    assert stop(broken, active=False)["decision"] == "block"
    broken.commit({})
    assert "test_calc.py" in stop(broken, active=True)["reason"]


def test_a_hook_that_cannot_verify_says_so_and_does_not_trap_the_agent(broken):
    assert "could not verify" in stop(broken, active=False, spec="missing.yaml")["systemMessage"]
