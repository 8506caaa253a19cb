"""The record travels with git: runners that share nothing but a bare remote."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.fleet import Background
from tests.support.model_server import HANG, Reply, call
from tests.support.project import FIX, QUICK_CHECK, bash, finish, says
from tests.support.ticks import REMOTE, Origin, eventually, log, loop, status, tick

BARE = {"sandbox": "none"}


def outcomes(project):
    return sorted(each["outcome"] for each in log(project, *REMOTE))


def test_three_fresh_shallow_clones_make_one_run_per_slot_and_lose_no_receipt(broken):
    for name in "abc":
        loop(broken, {"schedule": "@hourly", "timezone": "UTC"}, name)
    origin = Origin(broken)
    broken.now = datetime(2027, 2, 1, 0, 30, tzinfo=UTC)
    assert not tick(origin.clone(), *REMOTE)
    seen = []
    for _ in range(2):
        broken.now += timedelta(hours=1)
        with ThreadPoolExecutor(3) as pool:
            ticks = list(pool.map(lambda clone: tick(clone, *REMOTE), [origin.clone() for _ in range(3)]))
        assert [each.code for each in ticks] == [0, 0, 0], [each.said for each in ticks]
        assert sorted(receipt["loop"] for each in ticks for receipt in each) == ["a", "b", "c"]
        seen += [receipt["run"] for each in ticks for receipt in each]
    assert sorted(each["run"] for each in log(origin.clone(), *REMOTE)) == sorted(seen)
    before = origin.git("for-each-ref")
    assert not tick(origin.clone(), *REMOTE)
    assert origin.git("for-each-ref") == before
    assert "flight" not in before


def test_ci_without_a_remote_is_refused_and_so_is_a_record_that_cannot_be_fetched(broken):
    loop(broken, {"every": "1h"})
    clone = Origin(broken).clone()
    refused = clone.loopctl("tick")
    assert (refused.returncode, "--remote" in refused.stderr) == (2, True)
    assert "It has: origin" in clone.loopctl("tick", "--remote", "upstream").stderr
    clone.git("remote", "set-url", "origin", clone.home / "nowhere")
    failed = clone.loopctl("tick", *REMOTE, "--json")
    assert (failed.returncode, json.loads(failed.stdout)["outcome"]) == (1, "error")
    assert not log(clone)


def test_nothing_is_spent_without_a_claim(broken, server):
    loop(broken, {"every": "1h"}, maker=None, model=server.spec(), verification=QUICK_CHECK)
    origin = Origin(broken)
    origin.on_push("exit 1")
    ticked = tick(origin.clone(), *REMOTE)
    assert (ticked, ticked.code, server.requests) == ([], 1, [])


def test_an_effect_waits_for_its_intent_to_be_pushed_and_the_receipt_for_the_remote(broken):
    sent = broken.home / "sent"
    loop(broken, None, publish=[{"run": f"echo x >> {sent}"}])
    origin = Origin(broken)
    origin.on_push(f"test ! -e {broken.home}/claimed && touch {broken.home}/claimed")
    failed = broken.loopctl("run", "loops/a.yaml", *REMOTE)
    assert (failed.returncode, "recorded only in this clone" in failed.stderr, sent.exists()) == (
        1,
        True,
        False,
    )
    origin.on_push("true")
    assert (resumed := broken.receipt("resume"))["outcome"] == "done", resumed["reason"]
    assert (sent.read_text(), outcomes(origin.clone())) == ("x\n", ["done"])


def test_another_clone_approves_without_paying_again_and_no_transcript_travels(broken):
    model = broken.script([bash("echo SECRET-THOUGHT"), FIX, "Fixed."], [says("pass")])
    checks = [*QUICK_CHECK, {"agent": "Sound."}, {"human": "Ship?"}]
    broken.spec(model=model, verification=checks, workspace=BARE)
    origin = Origin(broken)
    waiting = origin.clone().run(*REMOTE)
    assert waiting["next"][-1].endswith("--remote origin")
    assert "SECRET-THOUGHT" not in origin.everything()
    broken.script([], [])
    other = origin.clone()
    assert "a + b" in other.loopctl("show", "--diff", *REMOTE).stdout
    done = origin.clone().receipt("approve", *REMOTE)
    assert (done["outcome"], done["spending"]) == ("done", waiting["spending"])
    assert "a + b" in origin.git("show", f"{done['branch']}:calc.py")
    assert other.loopctl("approve", waiting["run"], *REMOTE).returncode == 2


def test_another_clone_sends_the_maker_back_with_its_work_and_its_bearings(broken, server):
    server.answers(
        maker=[Reply(calls=FIX), "Fixed.", call("write_file", path="NOTES", content="x"), "Noted."]
    )
    broken.spec(model=server.spec(), verification=[*QUICK_CHECK, {"human": "Ship?"}], workspace=BARE)
    origin = Origin(broken)
    origin.clone().run(*REMOTE)
    again = origin.clone().receipt("reject", "-m", "Add a note.", *REMOTE)
    assert (again["outcome"], [each["path"] for each in again["changes"]]) == (
        "waiting",
        ["NOTES", "calc.py"],
    )
    assert len(server.requests) == 4
    for told in ("The test suite passes.", "Add a note.", "calc.py (modified)"):
        assert told in server.requests[2].text


def test_a_lost_runner_keeps_its_spend_and_what_it_had_set_aside(broken, server):
    server.answers(maker=[Reply(calls=bash("true"), output_tokens=4000), HANG, Reply(calls=FIX), "Fixed."])
    model = server.spec(price={"input": 0, "output": 100}, max_output_tokens=4000)
    broken.spec(model=model, verification=QUICK_CHECK, workspace=BARE)
    origin = Origin(broken)
    running = Background(origin.clone(), "run", "fix.yaml", *REMOTE)
    server.wait_for(2)
    assert "another clone" in origin.clone().loopctl("run", "fix.yaml", *REMOTE).stderr
    running.kill()
    assert status(origin.clone(), *REMOTE)["fix"]["state"] == "killed"
    receipt = origin.clone().receipt("resume", *REMOTE)
    assert receipt["outcome"] == "done"
    assert 0.8 <= receipt["cost_usd"] <= 1.21


def test_a_runner_that_was_only_frozen_cannot_publish(broken):
    sent, gate = broken.home / "sent", broken.home / "gate"
    maker = {"run": f"if mkdir {gate}; then while test -d {gate}; do sleep 0.05; done; fi; echo report"}
    loop(broken, None, maker=maker, publish=[{"run": f"echo x >> {sent}"}])
    origin = Origin(broken)
    frozen = origin.clone().start("run", "loops/a.yaml", *REMOTE)
    eventually(gate.exists)
    broken.now = datetime.now(UTC) + timedelta(hours=2)
    assert origin.clone().receipt("resume", *REMOTE)["outcome"] == "done"
    gate.rmdir()
    woken = finish(frozen)
    assert (woken.returncode, "taken run" in woken.stderr) == (1, True)
    assert (sent.read_text(), outcomes(origin.clone())) == ("x\n", ["done"])
    assert "flight" not in origin.git("for-each-ref")


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.real)])
def test_an_effect_is_not_doubled_wherever_a_runner_dies_with_its_disk(broken, stride):
    sent = broken.home / "sent"
    loop(broken, {"on": "go"}, publish=[{"run": f'echo "$LOOPCTL_RUN" >> {sent}'}])
    origin = Origin(broken)
    sent.touch()
    for moment in range(0, 100, stride):
        broken.loopctl("emit", "go", "--id", str(moment), *REMOTE)
        survived = origin.clone().crash("tick", *REMOTE, die_at=moment)
        tick(other := origin.clone(), *REMOTE)
        if (last := log(other)[0])["outcome"] == "stopped":
            last = other.receipt("resume", *REMOTE)
        assert last["trigger"]["event"] == f"go {moment}"
        times = sent.read_text().count(last["run"])
        assert times == 1 or (times, last["outcome"], last["effects"][0]["status"]) == (
            0,
            "escalated",
            "unknown",
        )
        if survived:
            break
    assert len(log(other)) == moment // stride + 1 and moment > 10


@pytest.mark.parametrize("is_committed", [False, True])
def test_private_work_never_reaches_the_remote(broken, is_committed):
    loop(
        broken,
        None,
        maker={"run": "echo x > made"},
        verification=[{"run": "cat *.py; test ! -e private.py"}],
        budget={"max_turns": 1},
    )
    origin = Origin(broken)
    (broken.commit if is_committed else broken.write)({"private.py": "CANARY"})
    assert broken.run(spec="loops/a.yaml")["outcome"] == "stopped"
    assert broken.receipt("resume", "--max-turns", "2", *REMOTE)["outcome"] == "stopped"
    assert broken.run(*REMOTE, spec="loops/a.yaml")["outcome"] == "done"
    if is_committed:
        assert "lacks its base" in broken.run("--base", "HEAD", *REMOTE, spec="loops/a.yaml")["reason"]
    assert "CANARY" not in origin.everything()
    assert outcomes(origin.clone())[-1] == "stopped"


def test_records_that_grew_apart_are_joined_with_spend_items_and_memory(broken, server):
    server.answers(
        maker=lambda request: (
            "Seen." if request.step else call("remember", note=f"Fact {len(server.requests)}.")
        ),
        checker=[call("submit_verdict", verdict="pass", reason="So.")],
    )
    keys = {
        "model": server.spec(),
        "verification": [{"agent": "True."}],
        "items": {"run": "echo $QUEUE | tr + '\\n'"},
    }
    broken.spec(**keys, tools=None)
    origin = Origin(broken)
    there = origin.clone().run(*REMOTE, env={"QUEUE": '{"id":1}'})
    here = broken.run(env={"QUEUE": '{"id":2}'})
    assert not broken.run(*REMOTE, env={"QUEUE": '{"id":1}+{"id":2}'})["items"]
    assert status(origin.clone(), *REMOTE)["fix"]["spent_today_usd"] == pytest.approx(
        there["cost_usd"] + here["cost_usd"]
    )
    memory = origin.git("show", "loopctl/record:loops/fix/memory.md")
    assert "Fact 1." in memory and "Fact 4." in memory


def test_nights_in_ci_continue_one_branch_and_a_pause_reaches_them(broken):
    loop(broken, {"every": "1ms"}, maker={"run": "echo x >> made"}, verification=[{"run": "test -s made"}])
    origin = Origin(broken)
    (branch,) = {tick(origin.clone(), *REMOTE)[0]["branch"] for _ in range(2)}
    assert origin.git("show", f"{branch}:made") == "x\nx"
    broken.loopctl("pause", *REMOTE)
    assert "paused" in tick(origin.clone(), *REMOTE).said


def test_in_actions_the_event_is_read_once_and_summarised(broken):
    loop(broken, {"on": "issues.opened"}, goal="Answer {{ event.issue.title }}")
    origin, event, page = Origin(broken), broken.home / "event.json", broken.home / "summary.md"
    event.write_text(json.dumps({"action": "opened", "issue": {"number": 7, "title": "<img src=x>"}}))
    env = {"GITHUB_EVENT_NAME": "issues", "GITHUB_EVENT_PATH": str(event), "GITHUB_STEP_SUMMARY": str(page)}
    assert tick(origin.clone(), *REMOTE, env=env)[0]["started_by"] == "issues.opened #7"
    assert "# a: done" in page.read_text() and "Answer \\<img" in page.read_text()
    assert not tick(origin.clone(), *REMOTE, env=env)
