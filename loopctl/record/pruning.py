"""Deleting what is only a cache. Branches, refs and the record are never touched, so no work is."""

import os
import time
from contextlib import suppress
from pathlib import Path

from loopctl.errors import LoopctlError
from loopctl.locks import LockHeld, locked
from loopctl.record.store import Record
from loopctl.workspace.copy import remove
from loopctl.workspace.repository import cache_root

DAY = 86_400
WORKSPACE_DAYS = 7
JOURNAL_DAYS = 30
_OWNER = "+repository"  # no loop's folder can have this name


def prune_daily(record: Record) -> None:
    repo, stamp = record.repo, record.repo.state / "pruned"
    if stamp.exists() and not _is_older(stamp, 1):
        return
    with suppress(LoopctlError, OSError):  # tidying up is never worth a failure
        stamp.touch()
        if repo.cache.is_dir():
            (repo.cache / _OWNER).write_bytes(os.fsencode(repo.state))
        for owner in cache_root().glob(f"*/{_OWNER}"):
            _prune_workspaces(owner)
        _prune_journals(record)


def _prune_workspaces(owner: Path) -> None:
    """Of any repository, since one that is no longer used cannot tidy up after itself."""
    state = Path(os.fsdecode(owner.read_bytes()))
    # A claim marks a maker's copy that may hold edits which a killed run has not saved.
    for folder in (
        each for each in owner.parent.iterdir() if each != owner and not any(each.glob("*/claim"))
    ):
        lock = state / "locks" / folder.name
        if not state.exists() and _is_older(owner, 1):
            remove(folder)
        elif state.exists() and all(
            _is_older(path, WORKSPACE_DAYS) for path in (folder, *folder.glob("*/*/tmp"))
        ):
            with suppress(LockHeld), locked(lock, patience=0, otherwise=""):
                remove(folder)
    if [*owner.parent.iterdir()] == [owner] and not state.exists():
        remove(owner.parent)


def _prune_journals(record: Record) -> None:
    """Those of runs that wait, or that have no receipt yet, are needed however old they are."""
    state = record.repo.state
    if not (
        old := [path.parent for path in state.glob("runs/*/journal.jsonl") if _is_older(path, JOURNAL_DAYS)]
    ):
        return
    needed = {marker.name for marker in state.glob("open/*/*")}
    for loop in record.states().values():
        needed |= {
            *loop.waiting_runs,
            *(item.run for item in loop.items.values() if item.outcome == "waiting"),
        }
    for folder in old:
        if folder.name not in needed:
            remove(folder)


def _is_older(path: Path, days: int) -> bool:
    return path.stat().st_mtime < time.time() - days * DAY
