"""Time and memory of `loopctl report`, and how long its page takes in headless Chromium. Linux only.

.venv/bin/python benchmarks/report.py
"""

import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from measuring import FIX, RECORD, Commit, broken, fast_import, in_turns, measure, run

from tests.support.browser import chromium, watched_page
from tests.support.project import LOOPCTL, QUICK_CHECK, Project

LIMIT_MB = 300
ROUNDS = 3
DAYS = 90
WORK = "refs/heads/work"
NOTES = f"""
One real run's receipt is repeated over {DAYS} days, each copy with its own id, cost, answer and 40-line diff.
Medians of {ROUNDS} after a warm-up. write and peak MiB are the command's; the limit is {LIMIT_MB} MB.
open: until the list of runs shows. search: for the oldest run's id. run: from a click to that run's page."""


def long_record(scratch: Path, runs: int) -> tuple[Project, str]:
    """The project, and its oldest run."""
    project, chance = broken(scratch, maker={"run": FIX}, verification=QUICK_CHECK), random.Random(0)
    real = json.loads(run(project).stdout)
    message = project.git("log", "-1", "--format=%B", RECORD) + "\n"

    def noise(words: int) -> str:
        return " ".join(f"{chance.getrandbits(20):x}" for _ in range(words))

    project.git("update-ref", WORK, "HEAD")
    edits = (("Work", [("notes.txt", "".join(f"{noise(8)}\n" for _ in range(20)))]) for _ in range(runs - 1))
    fast_import(project, WORK, edits)
    commits = project.git("rev-list", "--reverse", WORK).split()
    names = [f"{chance.getrandbits(40):010x}" for _ in range(runs - 1)]

    def copies() -> Iterator[Commit]:
        for at, name in enumerate(names):
            moment = datetime.now().astimezone() - timedelta(days=DAYS * (1 - at / runs))
            usd = chance.random()
            receipt = real | {"commit": commits[at + 1], "base": real["base"] | {"commit": commits[at]}}
            receipt |= {"cost_usd": usd, "cost_by_day": {f"{moment:%F}": usd}, "answer": noise(50)}
            receipt |= dict.fromkeys(("started_at", "finished_at"), moment.isoformat())
            text = json.dumps(receipt, indent=2).replace(real["run"], name)
            yield message.replace(real["run"], name), [(f"runs/{name[:2]}/{name}.json", text)]

    fast_import(project, RECORD, copies())
    return project, names[0]


def in_browser(browser, url: str, oldest: str) -> list[float]:
    page, faults = watched_page(browser)
    moments = [time.perf_counter()]
    page.goto(url)
    page.wait_for_selector("a.run")
    moments.append(time.perf_counter())
    page.fill("input", oldest)
    link = page.wait_for_selector(f'a.run[href="#run/{oldest}"]')
    moments.append(time.perf_counter())
    link.dispatch_event("click")
    page.wait_for_selector(".verdict")
    moments.append(time.perf_counter())
    page.close()
    assert not faults, faults
    return [moments[at + 1] - moments[at] for at in range(3)]


def main() -> int:
    peak = 0.0
    headings = ("runs", "write s", "peak MiB", "page MB", "open s", "search s", "run s")
    print("".join(f"{heading:>10}" for heading in headings))
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for runs in (10, 1_000, 10_000):
            project, oldest = long_record(Path(folder), runs)
            (sample,) = in_turns(partial(measure, project, LOOPCTL, "report"), rounds=ROUNDS)
            size = (project.root / ".loopctl/report/index.html").stat().st_size / 1e6
            _, *visits = (in_browser(browser, sample.stdout.strip(), oldest) for _ in range(ROUNDS + 1))
            times = "".join(f"{statistics.median(each):>10.2f}" for each in zip(*visits, strict=True))
            print(
                f"{runs:>10,}{sample.seconds:>10.2f}{sample.peak_mb:>10.0f}{size:>10.2f}{times}", flush=True
            )
            peak = max(peak, sample.peak_mb)
    print(NOTES)
    return int(peak > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
