"""A queue of issues on three workers, with workers and server killed at random."""

import json
import random
import re
import time

from tests.support.fleet import Fleet
from tests.support.github import comment
from tests.support.model_server import Reply, verdict
from tests.support.project import finish
from tests.support.ticks import REMOTE, Origin, eventually, log

PRICE = {"input": 0, "output": 10}


def triage_by(server, delay=0.0):
    def maker(request):
        number = int(re.search(r"Issue number (\d+)", request.text)[1])
        return Reply("Planned.", delay=delay) if request.step else Reply(calls=comment(number), delay=delay)

    server.answers(maker=maker, checker=[Reply(calls=verdict().calls, delay=delay)])
    return server.spec(price=PRICE, max_output_tokens=4000)


def billed(server):
    return sum(request.usage[1] for request in server.requests) * PRICE["output"] / 1e6


def survive(hub, server, temporal, items, kills, seed=0):
    """Returns the receipt, having checked the promises."""
    chance, cap = random.Random(seed), 2.0
    numbers = [hub.open(f"Issue number {number}") for number in range(1, items + 1)]
    hub.spec(model=triage_by(server, 0.1), budget={"max_cost_usd": cap})
    origin = Origin(hub.project, hub.remote)
    with Fleet(temporal, origin.clone) as fleet:
        alive = [fleet.hire(2) for _ in range(3)]
        running = hub.project.start("run", "fix.yaml", *fleet.options, "--json")
        moments = sorted(chance.sample(range(2, 3 * items - 6), kills))
        for number, moment in enumerate(moments):
            eventually(lambda moment=moment: len(server.requests) >= moment, 600)
            time.sleep(chance.uniform(0, 0.3))
            if number % 3 == 1:
                temporal.kill()
                temporal.start()
            else:
                alive.pop(chance.randrange(3)).kill()
                alive.append(fleet.hire(2))
        receipt = json.loads(finish(running, 900).stdout)
    assert receipt["outcome"] == "done", receipt["reason"]
    assert [len(hub.comments(number)) for number in numbers] == [1] * items
    assert [item["outcome"] for item in receipt["items"]] == ["done"] * items
    assert billed(server) <= receipt["cost_usd"] <= cap
    assert log(origin.clone(), *REMOTE) == [receipt]
    assert "refs/loopctl" not in origin.git("for-each-ref")
    return receipt
