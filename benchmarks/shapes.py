"""Panels against their slowest member, false and found gains, and how small memory gets.

.venv/bin/python benchmarks/shapes.py
"""

import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.scenes_shapes import AREAS, daily_logs, folded
from tests.support.model_server import KEY, ModelServer, Reply, Request
from tests.support.project import BUGGY, FIX, QUICK_CHECK, ROOT, Project, says
from tests.test_metric import simulated

ROUNDS = 5
DELAYS = {"quick": 1.0, "middling": 1.5, "slowest": 2.0}
NOTES = f"""
Every model is scripted. Members answer over loopback after {", ".join(map(str, DELAYS.values()))} s.
Times are medians of {ROUNDS}. "alone" is the same loop with only the slowest member; the limit is 1.3.
The consolidation's maker is scripted too, so its ratio says nothing about a model.
The check refuses anything under 9:1 on logs of this size."""


def run(project: Project, *args: str) -> tuple[dict, float]:
    started = time.perf_counter()
    receipt = json.loads(project.loopctl("run", *args, "--json").stdout)
    assert receipt["outcome"] in ("done", "no_change"), receipt["reason"]
    return receipt, time.perf_counter() - started


def answer(request: Request) -> Reply:
    if "submit_answer" in request.tools:
        return Reply(calls={"submit_answer": {"scores": [5, 6, 7], "answer": "It subtracts."}})
    delay = DELAYS[request.body["model"]]
    return Reply(text="It subtracts.", calls=says("pass") if request.role == "checker" else {}, delay=delay)


def panels(folder: Path) -> None:
    project = Project(folder, cold=True)
    project.commit({"calc.py": BUGGY})
    project.env["OPENAI_API_KEY"] = KEY
    with closing(ModelServer()) as server:
        server.answers(maker=answer, checker=answer)
        members = [server.spec(name=f"openai/{name}", price={"input": 1, "output": 1}) for name in DELAYS]
        scripted = project.script([FIX, "Done."], [says("pass")])
        review = {"agent": "It is right."}
        loops = {
            "checker panel": (
                {"verification": [review | {"panel": members}]},
                {"verification": [review | {"model": members[-1]}]},
            ),
            "maker panel": (
                {"verification": [review], "maker": {"panel": members, "judge": members[0]}},
                {"verification": [review | {"model": scripted}], "model": members[-1]},
            ),
        }
        for name, pair in loops.items():
            together, alone = (timed(project, server, {"model": scripted} | keys) for keys in pair)
            print(
                f"{name:<14} whole run {together[0]:.2f} s, alone {alone[0]:.2f} s:"
                f" {together[0] / alone[0]:.2f}x;"
                f" from the first request {together[1]:.2f} s: {together[1] / max(DELAYS.values()):.2f}x"
            )


def timed(project: Project, server: ModelServer, keys: dict) -> tuple[float, float]:
    """The whole command, and from its first request to its end."""
    project.spec(**keys)
    samples = []
    for _ in range(ROUNDS):
        server.requests.clear()
        _, seconds = run(project, "fix.yaml")
        samples.append((seconds, time.time() - server.requests[0].at))
    whole, asking = zip(*samples, strict=True)
    return statistics.median(whole), statistics.median(asking)


def gains() -> None:
    for name, truth in (
        ("50 useless ideas", [0] * 50),
        ("one 3-sigma gain in 50", [0] * 25 + [3] + [0] * 24),
    ):
        claimed = sum(simulated(seed, truth) for seed in range(200))
        print(f"{name}: a gain is claimed in {claimed} of 200 simulations")


def memory(folder: Path) -> None:
    project, chance = Project(folder, cold=True), random.Random(0)
    project.commit({"calc.py": BUGGY})
    project.spec(model=project.script([FIX, "Done."]), verification=QUICK_CHECK, memory="MEMORY.md")
    run(project, "fix.yaml")
    lessons = "".join(
        f"- 2027-01-02: The {chance.choice(AREAS)} suite needs fixture {n} at step {chance.randrange(99)}.\n"
        for n in range(1500)
    )
    file = project.root / "MEMORY.md"
    file.write_text(file.read_text().replace("## Learned\n", f"## Learned\n{lessons}"))
    before = file.stat().st_size
    _, seconds = run(project, "fix.yaml")
    listed = project.git("ls-tree", "-l", "loopctl/record:loops/fix/topics").splitlines()
    after, topics = file.stat().st_size, sum(int(row.split()[3]) for row in listed)
    print(
        f"memory file    {before:,} to {after:,} bytes: {before / after:.1f}:1, in a run of {seconds:.2f} s;"
        f" {topics:,} bytes moved to {len(listed)} topics"
    )


def consolidation(folder: Path) -> None:
    project, logs = Project(folder, cold=True), daily_logs()
    project.commit(logs)
    shutil.copy(ROOT / "loops/consolidate.yaml", project.root)
    receipt, _ = run(project, "consolidate.yaml", "--model", project.script(folded(), [says("pass")]))
    before = sum(map(len, logs.values()))
    after = sum(
        int(project.git("cat-file", "-s", f"{receipt['commit']}:{each['path']}"))
        for each in receipt["changes"]
    )
    print(f"consolidate    {before:,} to {after:,} bytes: {before / after:.1f}:1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        panels(Path(scratch, "panels"))
        gains()
        memory(Path(scratch, "memory"))
        consolidation(Path(scratch, "consolidation"))
    print(NOTES)
