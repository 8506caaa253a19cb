"""Joining two histories of the record, as when a laptop and CI have both run the same loop."""

import json
from collections.abc import Iterator
from datetime import datetime

from loopctl.receipt import Receipt
from loopctl.record import claims
from loopctl.record.memory import Memory
from loopctl.record.state import LoopState
from loopctl.record.store import REF, Record, parse, stored
from loopctl.text import slug


def take_in(record: Record, theirs: str) -> None:
    repo = record.repo
    with record.writing():
        ours = repo.commit_id(REF)
        base = ours and repo.git.maybe("merge-base", ours, theirs)
        if not ours or base == ours:
            repo.set_ref(REF, theirs)
        elif base != theirs:
            files = dict(_ours_on_theirs(record, base or repo.empty_tree, ours, theirs))
            record.commit(files, "Join the records of two clones\n", parents=[theirs, ours])


def _ours_on_theirs(record: Record, base: str, ours: str, theirs: str) -> Iterator[tuple[str, str | None]]:
    repo = record.repo
    mine, other = ([change.path for change in repo.changes(base, side)] for side in (ours, theirs))
    contested = set(mine) & set(other)

    def texts(commit: str, paths: list[str]) -> dict[str, str | None]:
        blobs = repo.git.blobs(f"{commit}:{path}" for path in paths)
        return {
            path: None if blob is None else blob.decode() for path, blob in zip(paths, blobs, strict=True)
        }

    old, new = texts(base, [*contested]), texts(ours, mine)
    has_rival_states = any(path.endswith("/state.json") for path in contested)
    rival = texts(theirs, other if has_rival_states else [*contested])
    receipts = {
        side: {
            path: parse(Receipt, path, text.encode())
            for path, text in files.items()
            if text and contested and path.startswith("runs/") and path.endswith(".json")
        }
        for side, files in ((ours, new), (theirs, rival))
    }
    # Of one run that both have recorded, ours stands only if no clone has claimed its loop since we did.
    overruled = {
        path.removesuffix(".json")
        for path, receipt in receipts[ours].items()
        if path in contested and claims.path_of(slug(receipt.loop)) in other
    }
    kept = {
        path: each for path, each in receipts[ours].items() if path.removesuffix(".json") not in overruled
    }
    standing = sorted((receipts[theirs] | kept).values(), key=lambda receipt: receipt.finished_at)

    for path, text in new.items():
        if path not in contested:
            yield path, text
        elif path.startswith("runs/"):
            if path.rpartition(".")[0] not in overruled:
                yield path, text
        elif path.split("/")[2:3] == ["topics"]:
            lines = f"{rival[path] or ''}{text or ''}".splitlines(keepends=True)
            yield path, "".join(dict.fromkeys(lines))
        elif path.endswith("/state.json"):
            state = parse(LoopState, path, (old[path] or stored(LoopState(loop=""))).encode())
            for receipt in (each for each in standing if slug(each.loop) == path.split("/")[1]):
                state = state.after(receipt)
            yield path, stored(state)
        elif path.endswith("/memory.md"):
            before, there, here = (Memory.parse(each or "") for each in (old[path], rival[path], text))
            yield path, there.with_edits(here, since=before if old[path] else None).render()
        elif not path.endswith(claims.NAME) and _time(text) > _time(rival[path]):
            yield path, text


def _time(text: str | None) -> float:
    written = json.loads(text or "{}").get("at")
    return datetime.fromisoformat(written).timestamp() if written else 0.0
