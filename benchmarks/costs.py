"""Billed input for a verified result. The model is scripted, and its requests are billed as Anthropic would.

.venv/bin/python benchmarks/costs.py

A token is taken to be four bytes. A prefix that ends at a cache marker, and has 1,024 tokens, is written at
1.25 times the price. One that was written, and ends within 20 blocks of a marker, is read at a tenth of it.
"""

import json
import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

import peers
from measuring import FIX, against, broken, measure, row, run

from tests.support.model_server import MODELS, ModelServer, Request, call
from tests.support.project import BUGGY, ROOT, TESTS, Project
from tests.support.ticks import tick

SOURCES = sorted((ROOT / "loopctl/record").glob("*.py"), key=lambda path: -path.stat().st_size)[:12]
"""Real code for the maker to read."""


@dataclass
class Bill:
    tokens: float = 0
    read: float = 0
    billed: float = 0


def blocks_of(body: dict) -> list[dict]:
    def listed(content: str | list) -> list[dict]:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    said = [block for message in body["messages"] for block in listed(message["content"])]
    return [*body["tools"], *listed(body.get("system", [])), *said]


def unmarked(value: object) -> object:
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [*map(unmarked, value)] if isinstance(value, list) else value


def bill(requests: list[Request]) -> Bill:
    """For one run: a cache does not last until the next."""
    total, cached = Bill(), set()
    for request in requests:
        blocks = blocks_of(request.body)
        texts = [json.dumps(unmarked(block), sort_keys=True) for block in blocks]
        sizes = [*accumulate(len(text) / 4 for text in texts)]
        prefixes = [*accumulate(texts, lambda prefix, text: hash((prefix, text)))]
        markers = [
            at
            for at, block in enumerate(blocks)
            if '"cache_control"' in json.dumps(block) and sizes[at] >= 1024
        ]
        nearby = (at for marker in markers for at in range(max(0, marker - 20), marker + 1))
        read = max((sizes[at] for at in nearby if prefixes[at] in cached), default=0)
        written = sizes[markers[-1]] - read if markers else 0
        cached |= {prefixes[at] for at in markers}
        total.tokens += sizes[-1]
        total.read += read
        total.billed += 0.1 * read + 1.25 * written + sizes[-1] - read - written
    return total


def requests_of(server: ModelServer, replies: list, act) -> list[Request]:
    server.requests.clear()
    server.answers(maker=lambda request: replies[request.step])
    act()
    return [*server.requests]


def by_mini(server: ModelServer, project: Project, commands: list[str]) -> list[Request]:
    project.env |= peers.environment(server.url)
    replies = [call("bash", command=command) for command in (*commands, peers.MINI_ENDS)]
    return requests_of(
        server, replies, lambda: measure(project, *peers.mini(MODELS["anthropic"], "Make the tests pass."))
    )


def long_job(scratch: Path, server: ModelServer) -> None:
    project = broken(scratch, model=server.spec("anthropic"), budget={"max_cost_usd": 20})
    project.commit({f"lib/{path.name}.txt": path.read_text() for path in SOURCES})
    looks = [
        call("bash", command=f"tail -n +{start} lib/{path.name}.txt | head -c 2500")
        for start in (1, 30, 60)
        for path in SOURCES
    ]
    replies = [
        *looks[:12],
        "Not yet.",
        *looks[12:24],
        "Closer.",
        *looks[24:],
        call("bash", command=FIX),
        "Fixed.",
    ]
    requests = requests_of(server, replies, lambda: run(project))
    total = bill(requests)
    share = f"{total.read / total.tokens:.1%} cache reads; target 90%" + ", **missed**" * (
        total.read < 0.9 * total.tokens
    )
    verdict = f"{against(total.billed / total.tokens, 0.25)}; {share}"
    row(
        f"{len(requests)} steps over three turns",
        f"{total.billed:,.0f} billed",
        f"uncached, {total.tokens:,.0f}",
        verdict,
    )
    first = requests[0].body
    fixed = len(json.dumps([first["tools"], first["system"]], separators=(",", ":")).encode())
    row(
        "the five-line spec's prompt and tool schemas",
        f"{fixed:,} bytes",
        "",
        against(fixed / 1000, 4, " KB"),
    )


def noisy_suite(scratch: Path, server: ModelServer) -> None:
    noise = "    for key in range(1650):\n        print(f'cache miss for key {key} in shard 7')\n"
    tests = "".join(f"\n\ndef test_case_{n}():\n{noise}    assert add({n}, 3) == {n + 3}\n" for n in range(3))
    project = broken(scratch, model=server.spec("anthropic"))
    project.commit({"test_calc.py": TESTS + tests})
    lines = measure(
        project, "bash", "-c", "pytest -q -p no:cacheprovider | wc -l; rm -rf __pycache__"
    ).stdout.strip()
    first = requests_of(server, [call("bash", command=FIX), "Fixed."], lambda: run(project))[0].text
    evidence = first.partition("The checks before any work")[2].partition("# Budget")[0]
    assert all(f"add({n}, 3)" in evidence for n in range(3)), evidence
    ours, theirs = len(evidence) / 4, len(by_mini(server, project, ["pytest -q"])[1].last) / 4
    row(
        f"a failing suite that prints {int(lines):,} lines",
        f"{ours:,.0f} tokens",
        f"mini-swe-agent {theirs:,.0f}",
        against(ours / theirs, 0.5),
    )


def quiet_week(scratch: Path, server: ModelServer) -> None:
    """An agent that cron starts must run the tests to learn that there is nothing to do."""
    trigger = {"schedule": "@hourly", "timezone": "UTC", "paths": ["*.py"]}
    project, start = broken(scratch, model=server.spec("anthropic"), trigger=trigger), datetime.now(UTC)
    project.cold, work = False, ["cat calc.py", FIX, "pytest -q"]
    tick(project, "fix.yaml", at=start)
    replies, ours, runs = [*(call("bash", command=command) for command in work), "Fixed."], 0.0, 0
    for hour in range(1, 169):
        if hour % 16 == 0:
            project.commit({"calc.py": f"{BUGGY}# change {hour}\n"})
        requests = requests_of(
            server, replies, lambda at=start + timedelta(hours=hour): tick(project, "fix.yaml", at=at)
        )
        ours, runs = ours + bill(requests).billed, runs + bool(requests)
        for branch in project.git("branch", "--list", "loop/*", "--no-merged").split() if requests else ():
            project.git("merge", "-q", branch)
    assert runs == 10
    busy = bill(by_mini(server, peer := broken(scratch), ["pytest -q", *work])).billed
    theirs = runs * busy + (168 - runs) * bill(by_mini(server, peer, ["pytest -q"])).billed
    beside = f"mini-swe-agent from cron, {theirs:,.0f} (one busy and one idle run, multiplied)"
    row("a week of hourly ticks, ten changes", f"{ours:,.0f} billed", beside, against(ours / theirs, 0.1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(ModelServer()) as model:
        for rows in (long_job, noisy_suite, quiet_week):
            rows(Path(folder), model)
