"""An idle tick, the time from an event to the first model request, and a server's growth. Linux only.

.venv/bin/python benchmarks/triggers.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.model_server import KEY, ModelServer, verdict
from tests.support.project import BUGGY, Project
from tests.support.serving import serving
from tests.support.ticks import eventually, loop, record_tip

ROUNDS = 9
RUNS = 500
SMOLAGENTS = """
import sys
from smolagents import OpenAIServerModel, ToolCallingAgent
model = OpenAIServerModel("gpt-4o", api_base=sys.argv[1], api_key="unused")
ToolCallingAgent(tools=[], model=model, max_steps=1).run("Say hello.")
"""


def new_project(scratch: Path) -> Project:
    project = Project(Path(tempfile.mkdtemp(dir=scratch)), cold=True)
    project.env["OPENAI_API_KEY"] = KEY
    project.commit({"calc.py": BUGGY})
    return project


def seconds(project: Project, *args: str) -> float:
    started = time.perf_counter()
    assert project.loopctl(*args).returncode == 0
    return time.perf_counter() - started


def idle_tick(scratch: Path) -> None:
    project = new_project(scratch)
    kinds = [
        {"schedule": "0 3 1 1 *"},
        {"on": "go"},
        {"on": "git.commit"},
        {"paths": "src/"},
        {"every": "7d"},
    ]
    for number in range(100):
        loop(project, kinds[number % len(kinds)], f"loop-{number}")
    project.loopctl("tick")
    before = record_tip(project)
    pairs = [
        (seconds(project, "tick"), seconds(project, "validate", "loops/loop-0.yaml")) for _ in range(ROUNDS)
    ]
    assert record_tip(project) == before
    tick, validate = map(statistics.median, zip(*pairs, strict=True))
    print(f"idle tick of 100: {tick:.3f} s; validate 1: {validate:.3f} s; {tick / validate:.2f}x (target 3x)")


def first_request(scratch: Path, server: ModelServer) -> None:
    peer = scratch / "peer"
    subprocess.run([sys.executable, "-m", "venv", peer], check=True)
    subprocess.run(
        [peer / "bin/pip", "install", "--quiet", "smolagents[openai]"], check=True, capture_output=True
    )
    project = new_project(scratch)
    server.answers(maker=["No change."], checker=[verdict()])
    loop(
        project,
        {"on": "push"},
        maker=None,
        model=server.spec(),
        verification=[{"agent": "True."}],
        workspace=None,
    )

    def until_asked(act) -> float:
        asked, started = len(server.requests), time.time()
        act()
        server.wait_for(asked + 1)
        return server.requests[asked].at - started

    ours, theirs = [], []
    with serving(project, "--webhook", "0") as served:
        served.says("waiting for push")
        for number in range(ROUNDS + 1):
            ours.append(until_asked(lambda number=number: served.deliver("push", {}, str(number))))
            served.says("a: no_change", number + 1)
            command = [peer / "bin/python", "-c", SMOLAGENTS, f"{server.url}/v1"]
            theirs.append(
                until_asked(lambda c=command: subprocess.run(c, env=project.env, capture_output=True))
            )
    warm, cold = statistics.median(ours[1:]), statistics.median(theirs[1:])
    print(f"event to request: {warm:.3f} s; smolagents: {cold:.3f} s; {warm / cold:.2f}x (target 0.5x)")


def growth(scratch: Path) -> None:
    project = new_project(scratch)
    loop(project, {"on": "push"})
    with serving(project, "--webhook", "0") as served:
        folder = Path(f"/proc/{served.process.pid}")
        for number in range(1, RUNS + 1):
            served.deliver("push", {}, str(number))
            served.says("a: done", number)
            if number in (50, RUNS):
                eventually(lambda: len(served.children) == 2)
                megabytes = int((folder / "statm").read_text().split()[1]) * 4096 / 1e6
                descriptors = len(list((folder / "fd").iterdir()))
                print(f"serve after {number} runs: {megabytes:.1f} MB, {descriptors} descriptors, 2 children")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(ModelServer()) as model_server:
        idle_tick(Path(folder))
        first_request(Path(folder), model_server)
        growth(Path(folder))
