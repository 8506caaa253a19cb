"""What goes into the page. Fields are let in by name, so a new one in receipts stays out until it is."""

import base64
import gzip
import json
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from loopctl.engine import bench
from loopctl.errors import UsageError
from loopctl.receipt import Receipt, Result
from loopctl.record.ledger import today
from loopctl.record.markdown import totals
from loopctl.record.overview import LoopStatus
from loopctl.record.runs import Runs
from loopctl.record.store import Record
from loopctl.redaction import Redactor
from loopctl.report.diffs import Diffs
from loopctl.report.tally import Row, Tally
from loopctl.spec.loader import load_spec
from loopctl.text import printable

RUNS_IN_A_PACK = 200
_OF_A_RUN = {
    *("goal", "reason", "breaker", "branch", "spec", "started_by", "approved_by", "spending", "sandbox"),
    "next",
}
_OF_A_PART = {
    *("id", "title", "url", "because", "deferred", "outcome", "reason", "branch", "ref", "changes"),
    *("answer", "baseline", "checks", "history", "shortcuts", "learned", "question", "triage"),
    *("exploration", "discussion"),
}
_OF_AN_EFFECT = {"title", "body", "status", "detail", "url"}

Json = dict[str, Any]


def gather(runs: Runs, statuses: Sequence[LoopStatus]) -> tuple[Json, list[str]]:
    """The overview, and every run in full: in packs, which the page opens one at a time."""
    record, redactor = runs.record, _redactor(runs.record)
    rows: list[list[object]] = []
    packs: list[str] = []
    tallies: dict[str, Tally] = defaultdict(Tally)
    diffs, clean = Diffs(record.repo, redactor.for_publishing), _cleaner(redactor)
    commands = (need.command for status in statuses for need in status.needs)
    pressing = {word for command in commands for word in command.split()} | {each.run for each in statuses}
    names = record.latest_runs(2**30 - 1)
    for start in range(0, len(names), RUNS_IN_A_PACK):
        receipts = record.receipts(names[start : start + RUNS_IN_A_PACK])
        for receipt in receipts:
            if receipt.run in pressing:  # a fetch for every old run would take all morning
                runs.with_work(receipt)
            row = Row.of(receipt, clean(receipt.reason))
            tallies[receipt.loop].add(receipt, row)
            rows.append([*row._replace(loop=clean(row.loop)), len(packs)])
        diffs.load(part for receipt in receipts for part in receipt.parts.values())
        packs.append(_packed({receipt.run: _in_full(receipt, diffs, clean) for receipt in receipts}))
    remote = runs.shared.remote.name if runs.shared else None
    loops = [_loop(status, tallies[status.loop], remote) for status in statuses]
    heading = {"repository": record.repo.root.name, "written": int(time.time()), "today": today()}
    return clean(heading | {"remote": _remote_option(remote), "loops": loops}) | {"rows": rows}, packs


def _loop(status: LoopStatus, tally: Tally, remote: str | None) -> Json:
    option = _remote_option(remote)
    needs = [
        {"what": need.what, "command": need.command.removesuffix(option) + option} for need in status.needs
    ]
    return status.model_dump(mode="json") | vars(tally) | {"needs": needs}


def _remote_option(remote: str | None) -> str:
    return f" --remote {shlex.quote(remote)}" if remote else ""


def _in_full(receipt: Receipt, diffs: Diffs, clean: Callable[[Any], Any]) -> Json:
    run = receipt.model_dump(mode="json", include=_OF_A_RUN, exclude_defaults=True)
    run |= {"totals": totals(receipt), "remaining": receipt.queue.remaining if receipt.queue else []}
    parts = [clean(_part(part)) | diffs.of(part) for part in receipt.parts.values()]
    return {**clean(run), "parts": parts}


def _part(part: Result) -> Json:
    effects = [each.model_dump(include=_OF_AN_EFFECT) | {"summary": each.summary} for each in part.effects]
    return part.model_dump(mode="json", include=_OF_A_PART, exclude_defaults=True) | {"effects": effects}


def _redactor(record: Record) -> Redactor:
    specs = []
    for state in record.states().values():
        with suppress(UsageError):  # a loop's runs outlive its file
            specs.append(load_spec(record.repo.root / state.spec))
    return bench.redactor(record.repo, *specs)


def _cleaner(redactor: Redactor) -> Callable[[Any], Any]:
    """Receipts were redacted when they were written, but not of what has become a secret since."""

    @lru_cache(maxsize=4096)
    def text(value: str) -> str:
        return redactor.for_publishing(printable(value))

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return text(value)
        if isinstance(value, dict):
            return {key: clean(each) for key, each in value.items()}
        return [clean(each) for each in value] if isinstance(value, list) else value

    return clean


def _packed(value: Json) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), compresslevel=6, mtime=0)).decode()
