"""Signals and crashes: nothing is lost, and no call goes unaccounted for."""

import json
import signal

import pytest

from tests.support.model_server import HANG, Reply, call, verdict
from tests.support.project import BUGGY, FIXED, QUICK_CHECK, Project, finish

FIX = call("write_file", path="calc.py", content=FIXED)
SHARDS = 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_receipt_and_resume_carries_on(broken, server, number):
    server.answers(maker=[FIX, HANG, "Fixed."])
    broken.spec(model=server.spec(), verification=QUICK_CHECK)
    process = broken.start("run", "fix.yaml", "--json")
    server.wait_for(2)
    assert "running" in broken.loopctl("status").stdout
    second = broken.loopctl("run", "fix.yaml")
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    process.send_signal(number)
    receipt = json.loads(finish(process).stdout)

    assert (receipt["outcome"], receipt["breaker"]) == ("stopped", None)
    assert broken.git("show", f"{receipt['ref']}:calc.py") == FIXED.strip()
    resumed = broken.receipt("resume")
    assert (resumed["outcome"], resumed["turns"], len(server.requests)) == ("done", 1, 3)
    assert resumed["cost_usd"] > receipt["cost_usd"] > 0.16


def test_a_killed_run_keeps_its_spend(broken, server):
    def spend(request):
        return Reply(calls={"bash": {"command": f"echo {request.step}"}}, output_tokens=10**9)

    server.answers(maker=[spend, spend, spend, HANG, spend])
    model = server.spec(price={"input": 0, "output": 30}, max_output_tokens=10_000)  # $0.30 a call
    broken.spec(model=model, verification=QUICK_CHECK, budget={"max_cost_usd": 1.55})
    process = broken.start("run", "fix.yaml")
    server.wait_for(4)
    process.kill()
    finish(process)

    (status,) = json.loads(broken.loopctl("status", "--json").stdout)
    assert (status["state"], status["spent_today_usd"]) == ("killed", pytest.approx(1.2))
    resumed = broken.receipt("resume")
    assert (resumed["breaker"], resumed["cost_usd"], len(server.requests)) == ("max_cost_usd", 1.5, 5)


def test_a_new_run_first_records_the_one_that_was_killed(broken, server):
    server.answers(maker=[call("write_file", path="half.py", content="pass\n"), HANG, FIX, "Fixed."])
    broken.spec(model=server.spec(), verification=QUICK_CHECK)
    process = broken.start("run", "fix.yaml")
    server.wait_for(2)
    process.kill()
    finish(process)

    second = broken.run()
    killed = json.loads(broken.loopctl("log", "--json").stdout)[1]
    assert [change["path"] for change in second["changes"]] == ["calc.py"]
    assert second["inherited"]["spent_today_usd"] == killed["cost_usd"] > 0.16
    assert broken.git("show", f"{killed['ref']}:half.py") == "pass"


@pytest.mark.parametrize("shard", range(SHARDS))
def test_dying_at_every_journal_boundary_loses_nothing(tmp_path, server, shard):
    first_turn = Reply(
        calls={"write_file": {"path": "half.py", "content": "pass\n"}, "remember": {"note": "Plus."}}
    )
    server.answers(
        maker=lambda request: [first_turn, "Halfway.", FIX, "Fixed."][request.step], checker=[verdict()]
    )
    for moment in range(shard, 1000, SHARDS):
        project = Project(tmp_path / str(moment))
        project.commit({"calc.py": BUGGY})
        model = server.spec(price={"input": 1, "output": 1})
        project.spec(model=model, verification=[*QUICK_CHECK, {"agent": "It is general."}])
        before = project.checkout_state()
        server.requests.clear()
        if project.crash("run", "fix.yaml", die_at=moment):
            break

        has_begun = any((project.root / ".git/loopctl/open").glob("*/*"))
        assert has_begun or not server.requests
        receipt = project.crash(*(["resume"] if has_begun else ["run", "fix.yaml"]))
        assert (receipt["outcome"], receipt["turns"], receipt["learned"]) == ("done", 2, ["Plus."]), moment
        assert project.git("diff", "--name-only", "main", receipt["branch"]).split() == ["calc.py", "half.py"]
        assert project.git("branch", "--list", "loop/*") == receipt["branch"]
        assert len(server.requests) <= 6, "only a reply that was lost may be bought again"
        assert sum(each["calls"] for each in receipt["spending"]) >= len(server.requests)
        assert receipt["cost_usd"] >= sum(sum(request.usage) for request in server.requests) / 1e6 - 1e-8
        assert project.checkout_state() == before
    assert moment > 40, "the sweep ended before the run did anything"


def test_a_journal_line_cut_short_by_a_crash_is_dropped(broken):
    maker = ["No luck.", {"write_file": {"path": "calc.py", "content": FIXED}}, "Done."]
    broken.spec(model=broken.script(maker), verification=QUICK_CHECK, budget={"max_turns": 1})
    run = broken.run()["run"]
    with (broken.root / f".git/loopctl/runs/{run}/journal.jsonl").open("a") as journal:
        journal.write('{"format": 1, "at": 17')
    assert broken.receipt("resume", "--max-turns", "2")["outcome"] == "done"
    assert "No luck." in broken.loopctl("show", "--transcript").stdout
