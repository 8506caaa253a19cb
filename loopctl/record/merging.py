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
    receipts = [
        parse(Receipt, path, text.encode())
        for path, text in (*new.items(), *rival.items())
        if text and contested and path.startswith("runs/") and path.endswith(".json")
    ]
    receipts.sort(key=lambda receipt: receipt.finished_at)

    for path, text in new.items():
        if path not in contested:
            yield path, text
        elif path.endswith("/state.json"):
            state = parse(LoopState, path, (old[path] or stored(LoopState(loop=""))).encode())
            for receipt in (each for each in receipts if slug(each.loop) == path.split("/")[1]):
                state = state.after(receipt)
            yield path, stored(state)
        elif path.endswith("/memory.md"):
            before, there, here = (Memory.parse(each or "") for each in (old[path], rival[path], text))
            yield path, there.with_edits(here, since=before if old[path] else None).render()
        elif path.split("/")[2:3] == ["topics"]:
            lines = f"{rival[path] or ''}{text or ''}".splitlines(keepends=True)
            yield path, "".join(dict.fromkeys(lines))
        elif path.startswith("runs/"):  # one run, carried on in both: the later ending stands
            name = f"{path.rpartition('.')[0]}.json"
            if _time(new.get(name), "finished_at") > _time(rival.get(name), "finished_at"):
                yield path, text
        elif not path.endswith(claims.NAME) and _time(text, "at") > _time(rival[path], "at"):
            yield path, text


def _time(text: str | None, key: str) -> float:
    written = json.loads(text or "{}").get(key)
    return datetime.fromisoformat(written).timestamp() if written else 0.0
