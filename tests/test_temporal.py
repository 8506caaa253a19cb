"""Runs and items on workers, through a real Temporal server."""

import base64
import json
import re
import signal
import time

import pytest

from tests.support.chaos import PRICE, billed, survive
from tests.support.fleet import Fleet
from tests.support.model_server import HANG, KEY, Reply, call, verdict
from tests.support.project import FIX, QUICK_CHECK, finish
from tests.support.ticks import REMOTE, Origin, eventually, log, loop


def payloads(temporal):
    histories = (
        temporal.ask("workflow", "show", "-w", each["execution"]["workflowId"])
        for each in temporal.ask("workflow", "list")
    )
    return "".join(
        base64.b64decode(data).decode() for data in re.findall(r'"data": "([^"]*)"', json.dumps([*histories]))
    )


def test_a_lost_worker_is_replaced_and_a_waiting_run_holds_none(broken, server, temporal):
    server.answers(maker=[Reply(calls=FIX), "Fixed."], checker=[HANG, verdict()])
    checks = [*QUICK_CHECK, {"agent": "Sound."}, {"human": "Ship?"}]
    broken.spec(model=server.spec(price=PRICE, max_output_tokens=4000), verification=checks)
    origin = Origin(broken)
    with Fleet(temporal, origin.clone) as fleet:
        first = fleet.hire()
        running = broken.start("run", "fix.yaml", *fleet.options, "--json")
        server.wait_for(3)
        first.kill()
        fleet.hire()
        ended = finish(running)
    receipt = json.loads(ended.stdout)
    assert (receipt["outcome"], ended.returncode, len(server.heard_by("maker"))) == ("waiting", 5, 2)
    assert receipt["cost_usd"] >= billed(server) + 0.04, "the call that hung is paid for"
    assert not temporal.ask("workflow", "list", "--query", "ExecutionStatus = 'Running'")
    stored = payloads(temporal)
    assert receipt["run"] in stored
    assert not any(text in stored for text in (KEY, "a + b", "test suite", "Fixed"))
    assert broken.receipt("approve")["outcome"] == "done"


def test_items_outlive_their_workers_and_their_server(hub, server, temporal):
    survive(hub, server, temporal, items=6, kills=2)


def test_workers_share_one_cap_and_stop_cancels(broken, server, temporal):
    server.answers(maker=[Reply("Seen.", output_tokens=4000, delay=0.2)])
    model = server.spec(price=PRICE, max_output_tokens=4000)
    items = {"run": "seq 20 | sed 's/.*/{\"id\": &}/'"}
    loop(broken, None, maker=None, model=model, items=items, budget={"max_cost_usd": 0.21})
    origin = Origin(broken)
    with Fleet(temporal, origin.clone) as fleet:
        fleet.hire(2), fleet.hire(2)
        fleet.until_ready()
        receipt = broken.run(*fleet.options, spec="loops/a.yaml")
        assert (receipt["breaker"], receipt["cost_usd"], len(server.requests)) == ("max_cost_usd", 0.2, 5)
        assert [item["outcome"] for item in receipt["items"]].count("done") == 5

        server.answers(maker=[HANG])
        running = broken.start("run", "loops/a.yaml", *fleet.options, "--json")
        server.wait_for(7)
        assert "stopped" in origin.clone().loopctl("stop", "--temporal", temporal.address).stdout
        stopped = json.loads(finish(running).stdout)
    assert (stopped["outcome"], stopped["breaker"]) == ("stopped", None)
    assert 0.08 <= stopped["cost_usd"] <= 0.21


@pytest.mark.real
@pytest.mark.parametrize(
    "limit", [{"max_tokens": 30_000}, {"max_daily_cost_usd": 0.13, "max_cost_usd": 0.13}]
)
def test_workers_share_the_tokens_and_the_day(broken, server, temporal, limit):
    server.answers(maker=[Reply("Seen.", output_tokens=4000)])
    items = {"run": "seq 10 | sed 's/.*/{\"id\": &}/'"}
    model = server.spec(price=PRICE, max_output_tokens=4000)
    loop(broken, None, maker=None, model=model, items=items, budget=limit)
    origin = Origin(broken)
    if "max_daily_cost_usd" in limit:
        origin.clone().run("--max-cost-usd", "0.05", *REMOTE, spec="loops/a.yaml")
    with Fleet(temporal, origin.clone) as fleet:
        fleet.hire(2), fleet.hire(2)
        receipt = broken.run(*fleet.options, spec="loops/a.yaml", timeout=600)
    assert receipt["breaker"] == next(iter(limit))
    assert len(server.requests) > 2 and billed(server) <= limit.get("max_daily_cost_usd", 1)
    assert sum(sum(each.usage) for each in server.requests) <= limit.get("max_tokens", 10**6)


def test_a_frozen_worker_that_wakes_cannot_publish(broken, server, temporal):
    sent = broken.home / "sent"

    def freeze(request):
        frozen.send_signal(signal.SIGSTOP)
        return "Seen."

    server.answers(maker=[freeze, call("remember", note="Second."), "Seen."])
    publish = [{"run": f"echo x >> {sent}"}]
    loop(broken, None, maker=None, model=server.spec(), items={"run": "echo '{\"id\": 1}'"}, publish=publish)
    origin = Origin(broken)
    with Fleet(temporal, origin.clone) as fleet:
        frozen = fleet.hire()
        running = broken.start("run", "loops/a.yaml", *fleet.options, "--json")
        server.wait_for(1)
        fleet.hire()
        assert json.loads(finish(running).stdout)["outcome"] == "done"
        frozen.send_signal(signal.SIGCONT)
        frozen.send_signal(signal.SIGTERM)  # it finishes the work in hand first
        assert frozen.wait(60) == 0
    assert sent.read_text() == "x\n"
    assert "refs/loopctl" not in origin.git("for-each-ref")


def test_a_schedule_is_created_updated_and_fires_from_the_pushed_file(broken, temporal):
    broken.env["TEMPORAL_NAMESPACE"] = "night"
    origin = Origin(broken)
    loop(broken, {"every": "1s", "until": "done"})
    with Fleet(temporal, origin.clone) as fleet:
        fleet.hire()
        command = ("schedule", "loops/a.yaml", "--for", "temporal", *fleet.options)
        assert "Push it there first" in broken.loopctl(*command).stderr
        broken.commit({})
        broken.git("push", "-q", "origin", "main")
        assert "Created" in broken.loopctl(*command).stdout
        (receipt,) = eventually(lambda: log(broken, *REMOTE))
        assert (receipt["outcome"], receipt["trigger"]["source"]) == ("done", "every")
        loop(broken, {"schedule": "0 8 * * 1-5", "timezone": "Europe/Berlin"})
        assert "Updated" in broken.loopctl(*command).stdout
    described = temporal.ask("schedule", "describe", "-s", f"{fleet.options[-1]}-a", "-n", "night")
    assert described["schedule"]["spec"]["timezoneName"] == "Europe/Berlin"


def test_a_worker_keeps_its_run_through_an_outage_of_the_server_and_can_still_be_stopped(broken, temporal):
    began = broken.home / "began"
    loop(broken, None, maker={"run": f"echo x >> {began}; sleep 300"})
    with Fleet(temporal, Origin(broken).clone) as fleet:
        worker = fleet.hire(2)
        running = broken.start("run", "loops/a.yaml", *fleet.options, "--json")
        eventually(began.exists)
        worker.send_signal(signal.SIGSTOP)
        temporal.kill()
        time.sleep(4)
        temporal.start()

        def pending():
            (workflow,) = temporal.ask("workflow", "list")
            described = temporal.ask("workflow", "describe", "-w", workflow["execution"]["workflowId"])
            return described["pendingActivities"][0]

        eventually(lambda: temporal.ask("workflow", "list") and pending()["attempt"] > 1)
        worker.send_signal(signal.SIGCONT)
        eventually(lambda: "STARTED" in pending()["state"])
        running.send_signal(signal.SIGINT)
        assert json.loads(finish(running, 60).stdout)["outcome"] == "stopped"
    assert (began.read_text(), "already running" in worker.log.read_text()) == ("x\n", False)


def test_with_no_worker_a_run_can_be_stopped(broken, temporal):
    loop(broken, None)
    origin, command = Origin(broken), ("run", "loops/a.yaml", "--temporal", temporal.address)
    running = broken.start(*command, "--json")
    eventually(lambda: temporal.ask("workflow", "list"))
    assert "stopped" in origin.clone().loopctl("stop", "--temporal", temporal.address, timeout=60).stdout
    assert json.loads(finish(running).stdout)["outcome"] == "stopped"
    assert origin.clone().receipt("resume", *REMOTE)["outcome"] == "done"


@pytest.mark.real
def test_a_merge_happens_in_a_persons_clone_even_if_nobody_need_approve(broken, temporal):
    checks = [{"run": "test -s made"}, {"human": "Merge?", "until_approved": 1}]
    loop(broken, None, maker={"run": "echo x >> made"}, verification=checks, publish=[{"merge": "main"}])
    with Fleet(temporal, Origin(broken).clone) as fleet:
        fleet.hire()
        assert broken.run(*fleet.options, spec="loops/a.yaml")["outcome"] == "waiting"
        assert broken.loopctl("approve").returncode == 0
        broken.git("push", "-q", "origin", "main")
        assert "on a worker only" in broken.run(*fleet.options, spec="loops/a.yaml")["reason"]
    assert broken.loopctl("resume").returncode == 0
    assert broken.git("show", "main:made") == "x\nx"


def test_a_server_that_cannot_be_used_is_one_line_and_claims_nothing(broken, temporal):
    loop(broken, None)
    origin = Origin(broken)
    command = ("run", "loops/a.yaml", "--temporal", temporal.address)
    assert "nowhere" in broken.loopctl(*command, env={"TEMPORAL_NAMESPACE": "nowhere"}).stderr
    temporal.kill()
    assert "Cannot connect to Temporal" in broken.loopctl(*command).stderr
    assert "record" not in origin.git("for-each-ref")
