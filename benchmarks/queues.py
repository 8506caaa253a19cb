"""What a queue costs: 1,000 issues with nothing new, and 16 items in parallel. Needs .ci/install-github.

.venv/bin/python benchmarks/queues.py
"""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.github import Hub, calls, plans, script
from tests.support.model_server import KEY, ModelServer, Reply, Request, verdict
from tests.support.project import Project

ISSUES, MOST_REQUESTS = 1000, 15
ITEMS, PARALLEL, LARGEST_SHARE = 16, 8, 0.2
PRICE, ROOMY_CAP, TIGHT_CAP = {"input": 3, "output": 15}, 1.50, 0.30
"""A large model's price, and loops/triage.yaml's cap: what each call reserves limits how many can overlap."""
NOTES = """
The model is scripted, and GitHub is the emulator, both on loopback. Each time is one cold start of the
command. An item takes three replies of one second: stage two writes, finish, and the review."""

Row = tuple[bool, str]
"""Whether the claim holds, and what was measured."""


@contextmanager
def repository(issues: int) -> Iterator[Hub]:
    with tempfile.TemporaryDirectory() as folder:
        hub = Hub(Project(Path(folder), cold=True))
        with closing(hub.proxy):
            for _ in range(issues):
                hub.open()
            yield hub


def timed_run(project: Project) -> tuple[float, dict[str, Any]]:
    started = time.perf_counter()
    done = project.loopctl("run", "fix.yaml", "--json", timeout=3600)
    return time.perf_counter() - started, json.loads(done.stdout)


def nothing_new() -> Iterator[Row]:
    with repository(ISSUES) as hub:
        # Some with writes, since what the loop wrote must not look like news.
        script(hub.project, {number: plans(number) for number in range(1, 21)}, maker=["No change."])
        hub.spec(items={"github_issues": {"labels": ["P1"]}, "parallel": PARALLEL})
        seconds, first = timed_run(hub.project)
        yield first["outcome"] == "done", f"{ISSUES:,} new issues, instant replies: {seconds:.1f} s"
        hub.proxy.requests.clear()
        seconds, again = timed_run(hub.project)
        requests = len(hub.proxy.requests)
        yield (
            again["queue"]["listed"] == ISSUES and not calls(again) and requests <= MOST_REQUESTS,
            f"the same with nothing new: {calls(again)} model calls, {requests} requests, {seconds:.1f} s",
        )


def slow_maker(request: Request) -> Reply:
    number = int(re.findall(r"Issue #(\d+) in", request.text)[0])
    return Reply("Planned.", [plans(number)[0], {}][request.step], output_tokens=300, delay=1)


def slow_queue(parallel: int, cap: float) -> tuple[float, dict[str, Any], float]:
    """Also what the server would bill."""
    with repository(ITEMS) as hub, closing(ModelServer()) as server:
        server.answers(maker=slow_maker, checker=[Reply(calls=verdict().calls, output_tokens=300, delay=1)])
        hub.project.env["OPENAI_API_KEY"] = KEY
        hub.spec(
            model=server.spec(name="openai/scripted", price=PRICE),
            items={"github_issues": {}, "parallel": parallel},
            budget={"max_cost_usd": cap},
        )
        seconds, receipt = timed_run(hub.project)
        used = (request.usage for request in server.requests)
        return (
            seconds,
            receipt,
            sum(read * PRICE["input"] + wrote * PRICE["output"] for read, wrote in used) / 1e6,
        )


def in_parallel() -> Iterator[Row]:
    (serial, one, _), (parallel, many, _) = slow_queue(1, ROOMY_CAP), slow_queue(PARALLEL, ROOMY_CAP)
    yield (
        one["reason"] == many["reason"] == f"{ITEMS} done." and parallel / serial <= LARGEST_SHARE,
        f"{ITEMS} items: {serial:.1f} s in series, {parallel:.1f} s at {PARALLEL} ({parallel / serial:.1%})",
    )
    _, stopped, billed = slow_queue(PARALLEL, TIGHT_CAP)
    yield (
        stopped["breaker"] == "max_cost_usd" and billed <= TIGHT_CAP,
        f"the same under a cap of ${TIGHT_CAP:.2f}: stopped by {stopped['breaker']}, ${billed:.3f} billed",
    )


def main() -> int:
    misses = 0
    for measure in (nothing_new, in_parallel):
        for holds, figures in measure():
            print("ok  " if holds else "MISS", figures, flush=True)
            misses += not holds
    print(NOTES)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
