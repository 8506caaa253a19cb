"""Human checks, decisions from another process, and what `status` puts first."""

import json

import pexpect
import pytest

from tests.support.github import asks, calls, comment, outcomes, plans, script, transcript
from tests.support.project import FIX, FIXED, LOOPCTL, QUICK_CHECK, says, write

ASK = {"human": "Ship it?"}
TWO_TRIES = [FIX, "Fixed.", write("notes.txt", "Why."), "Explained."]


def gated(project, maker=TWO_TRIES, ask=ASK, **keys):
    project.spec(model=project.script(maker), verification=[*QUICK_CHECK, ask], **keys)


def needs(project):
    loops = json.loads(project.loopctl("status", "--json").stdout)
    return [need["command"] for loop in loops for need in loop["needs"]]


def test_with_nobody_there_it_waits_and_an_approval_costs_nothing(broken):
    gated(broken, publish={"run": "cp calc.py ~/shipped"})
    waiting = broken.run()
    assert (waiting["outcome"], waiting["branch"]) == ("waiting", None)
    assert not (broken.home / "shipped").exists()
    assert broken.receipt("resume")["outcome"] == "waiting"

    # Neither the files nor the loop file, as they are days later, are what was approved.
    broken.commit({"calc.py": "pass\n"})
    gated(broken, publish={"run": "touch ~/other"})
    broken.git("config", "user.name", "Ada")
    broken.git("gc", "-q", "--prune=now")
    done = broken.receipt("approve", waiting["run"][:6])
    assert (done["outcome"], calls(done), done["checks"][-1]["by"]) == ("done", calls(waiting), "Ada")
    assert (broken.home / "shipped").read_text() == FIXED
    again = broken.loopctl("approve")
    assert (again.returncode, "nothing to decide" in again.stderr) == (2, True)


def test_a_rejection_with_a_reason_is_the_next_prompt_and_the_new_work_is_asked_about(broken):
    gated(broken)
    first = broken.run()
    second = broken.receipt("reject", "-m", "Say why in notes.txt.")
    assert (second["outcome"], second["turns"]) == ("waiting", 2)
    assert second["candidate"] != first["candidate"]
    assert "Say why in notes.txt." in transcript(broken)
    assert broken.git("show", f"{broken.receipt('approve')['branch']}:notes.txt") == "Why."


def test_a_bare_rejection_ends_it_and_needs_nobody(broken):
    gated(broken)
    broken.run()
    receipt = broken.receipt("reject")
    assert (receipt["outcome"], receipt["turns"], needs(broken)) == ("escalated", 1, [])


def test_one_approval_answers_one_question(broken):
    broken.spec(model=broken.script(TWO_TRIES), verification=[ASK, {"human": "Legal too?"}])
    broken.run()
    assert broken.receipt("approve")["reason"] == "Legal too?"
    assert broken.receipt("approve")["outcome"] == "done"


def test_autonomy_is_earned_in_a_row_and_lost_with_an_edit(broken):
    gated(broken, ask=ASK | {"until_approved": 2})
    for decision in ("approve", "reject", "approve", "approve"):
        assert broken.run()["outcome"] == "waiting"
        broken.receipt(decision)
    assert broken.run()["checks"][-1]["reason"] == "Not asked, after 2 approvals in a row."
    gated(broken, ask=ASK | {"until_approved": 2}, goal="Something bolder.")
    assert broken.run()["outcome"] == "waiting"


def terminal_of(project, *args):
    env = project.env | {"TERM": "xterm"}
    options = {"encoding": "utf-8", "dimensions": (40, 120), "timeout": 60}
    return pexpect.spawn(LOOPCTL, ["run", "fix.yaml", *args], cwd=project.root, env=env, **options)


def exit_code(terminal):
    terminal.expect(pexpect.EOF)
    return terminal.wait()


def test_a_terminal_shows_the_work_and_takes_feedback_and_then_a_yes(broken):
    gated(broken)
    terminal = terminal_of(broken)
    for shown, answer in (("+    return a + b", "Say why."), ("+Why.", "Approve")):
        for text in (shown, "Ship it?", "the next instruction: "):
            terminal.expect_exact(text)
        terminal.sendline(answer)
    assert exit_code(terminal) == 0
    assert "Say why." in transcript(broken)


@pytest.mark.parametrize(("keys", "code"), [("l\n", 5), ("\x03", 3)], ids=["later", "ctrl-c"])
def test_leaving_the_question_publishes_nothing_and_loses_nothing(project, hub, keys, code):
    script(project, {hub.open(): plans(1)})
    hub.spec(verification=[ASK])
    terminal = terminal_of(project)
    for text in ("assign #1 to alice", "Plan: fix calc.py:2.", "the next instruction: "):
        terminal.expect_exact(text)
    terminal.send(keys)
    assert (exit_code(terminal), hub.proxy.writes) == (code, [])
    assert project.receipt("resume")["outcome"] == "waiting"
    assert (calls(project.receipt("approve")), len(hub.said(1))) == (2, 1)


def test_items_are_decided_one_by_one_and_cost_nothing_while_they_wait(project, hub):
    script(project, {n: [*plans(n), *plans(n, "Better.")] for n in (hub.open(), hub.open(), hub.open())})
    hub.spec(verification=[ASK])
    run = project.run()["run"]
    later = project.run()
    assert (later["outcome"], calls(later), later["next"]) == ("waiting", 0, [f"loopctl approve {run}"])
    assert needs(project) == [f"loopctl approve {run} --item {n}" for n in (1, 2, 3)]
    assert f"wait in run {run}" in project.loopctl("approve").stderr
    assert "These do: 1, 2, 3" in project.loopctl("approve", run, "--item", "9").stderr

    project.receipt("approve", run, "--item", "#1")
    project.receipt("reject", run, "--item", "2")
    project.receipt("reject", run, "--item", "3", "-m", "Do better.")
    assert outcomes(project.receipt("approve", run)) == {"1": "done", "2": "escalated", "3": "done"}
    assert [hub.said(n) for n in (1, 2, 3)] == [["Plan: fix calc.py:2."], [], ["Better."]]
    assert (needs(project), project.run()["outcome"]) == ([], "no_change")


def test_an_approval_does_not_cover_an_issue_that_has_changed_since(project, hub):
    script(project, {hub.open(): [*plans(1), comment(1, "Over to Bob."), "Bob has it."]})
    hub.spec(verification=[ASK])
    project.run()
    hub.edit(1, assignees=["bob"])
    assert (project.receipt("approve")["outcome"], hub.proxy.writes) == ("waiting", [])
    project.receipt("approve")
    assert (hub.owners(1), hub.said(1)) == (["bob"], ["Over to Bob."])


def test_approving_an_observed_run_applies_exactly_that_without_paying(project, hub):
    script(project, {hub.open(): plans(1), hub.open(): asks(2), hub.open(): plans(3)})
    hub.spec(memory="log.md")
    observed = project.run("--observe")
    assert needs(project) == [f"loopctl show {observed['run']}"]
    script(project, maker=["Something else."], checker=[says("escalate")])
    hub.say(3, "bob", "I have a plan.")
    applied = project.receipt("approve")

    assert calls(applied) == calls(observed)
    assert [hub.said(n) for n in (1, 2, 3)] == [["Plan: fix calc.py:2."], ["Which version?"], []]
    assert "Asked: Which version?" in (project.root / "log.md").read_text()
    assert list(outcomes(project.run())) == ["3"]


def test_observing_again_is_free_until_the_loop_file_changes(project, hub):
    script(project, {hub.open(): plans(1)})
    hub.spec()
    first = project.run("--observe")["run"]
    again = project.loopctl("run", "fix.yaml", "--observe").stderr
    assert f"0 due. Others were observed already, in run {first}." in again
    hub.spec(maker={"instructions": "Be brief."})
    assert outcomes(project.run("--observe")) == {"1": "done"}


def test_a_stale_proposal_is_not_applied_after_a_real_run(project, hub):
    script(project, {hub.open(): [comment(1), "Said."]})
    hub.spec()
    observed = project.run("--observe")
    project.run()
    assert outcomes(project.receipt("approve", observed["run"])) == {"1": "no_change"}
    assert len(hub.proxy.writes) == 1


def test_approving_an_observed_fix_makes_its_branch(broken):
    gated(broken)
    assert broken.run("--observe")["branch"] is None
    done = broken.receipt("approve")
    assert (done["observed"], broken.git("show", f"{done['branch']}:calc.py")) == (False, FIXED.strip())


def test_status_leads_with_what_needs_a_person(broken):
    broken.spec("calm.yaml", model=broken.script(), verification=[{"run": "test -e calc.py"}])
    broken.run(spec="calm.yaml")
    gated(broken)
    run = broken.run()["run"]
    lines = [line.strip() for line in broken.loopctl("status").stdout.splitlines()]
    assert lines[:3] == ["Needs you", f"fix: Run {run} awaits your approval.", f"loopctl approve {run}"]
    assert [line.split()[0] for line in lines[4:]] == ["fix", "calm"]
