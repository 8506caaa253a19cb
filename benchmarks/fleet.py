"""Throughput of one worker and of three, and how many runs a second one record branch takes.

.venv/bin/python benchmarks/fleet.py
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.chaos import triage_by
from tests.support.fleet import Fleet, Temporal
from tests.support.github import Hub
from tests.support.model_server import KEY, ModelServer
from tests.support.project import Project
from tests.support.ticks import REMOTE, Origin, log, loop

ITEMS = 18
RUNS_EACH = 10


def queue_seconds(folder: Path, temporal: Temporal, workers: int) -> float:
    project = Project(folder / f"{workers} workers", cold=True)
    project.env["OPENAI_API_KEY"] = KEY
    hub = Hub(project)
    for number in range(1, ITEMS + 1):
        hub.open(f"Issue number {number}")
    with closing(ModelServer()) as server:
        hub.spec(model=triage_by(server, delay=2))
        with Fleet(temporal, Origin(project, hub.remote).clone) as fleet:
            for _ in range(workers):
                fleet.hire(parallel=1)
            fleet.until_ready()
            started = time.perf_counter()
            assert project.run(*fleet.options, timeout=900)["outcome"] == "done"
            return time.perf_counter() - started


def runs_a_second(folder: Path, runners: int, latency: float) -> float:
    """Each runner has a loop of its own that does next to nothing, so they compete only for the branch."""
    project = Project(folder / f"{runners} runners {latency}")
    for number in range(runners):
        loop(project, None, f"loop{number}")
    origin = Origin(project)
    origin.on_push(f"sleep {latency}")
    clones = [origin.clone() for _ in range(runners)]

    def work(number: int) -> None:
        for _ in range(RUNS_EACH):
            assert clones[number].loopctl("run", f"loops/loop{number}.yaml", *REMOTE).returncode == 0

    started = time.perf_counter()
    with ThreadPoolExecutor(runners) as pool:
        list(pool.map(work, range(runners)))
    seconds = time.perf_counter() - started
    assert len(log(project, *REMOTE)) == runners * RUNS_EACH
    return runners * RUNS_EACH / seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        temporal = Temporal(Path(scratch))
        try:
            one, three = (queue_seconds(Path(scratch), temporal, workers) for workers in (1, 3))
        finally:
            temporal.kill()
        print(f"{ITEMS} items, scripted 2 s replies: {one:.1f} s on one worker, {three:.1f} s on three")
        print(f"{one / three:.2f}x (target 2.5x)")
        for latency in (0, 0.5):
            for runners in (1, 4, 8):
                rate = runs_a_second(Path(scratch), runners, latency)
                print(
                    f"{runners} runners, {latency} s added to each push: {rate:.2f} runs a second", flush=True
                )
