"""`status` for loops that start themselves: what holds each back, when it fires next, what it missed."""

import shlex
from pathlib import Path

from loopctl.hosts.roster import Roster, read_roster
from loopctl.record.overview import LoopStatus, Need, overview
from loopctl.record.runs import Runs
from loopctl.record.store import Record
from loopctl.spec.files import DEFAULT_FOLDER, find_specs
from loopctl.triggers.bookmark import Bookmarks
from loopctl.triggers.inbox import Inbox
from loopctl.triggers.outlook import outlook
from loopctl.triggers.world import World


def known_loops(record: Record) -> Roster:
    """Those in loops/, and those elsewhere that have run or been ticked."""
    root, slugs = record.repo.root, record.names_in("loops")
    files = [state.spec for state in record.states().values()]
    for bookmarks in (Bookmarks(record, observing=observing) for observing in (False, True)):
        files += [mark.file for mark in bookmarks.of([*slugs, *bookmarks.noted_slugs()]).values()]
    paths = [*(root / file for file in files if file), root / DEFAULT_FOLDER]
    there = [path for path in paths if path.exists()]
    return read_roster(record.repo, find_specs(there, may_be_empty=True)) if there else Roster()


def agenda(runs: Runs) -> list[LoopStatus]:
    """Those that need a person come first."""
    statuses = {status.loop: status for status in overview(runs)}
    roster = known_loops(runs.record)
    world = World(runs.record, Inbox(runs.record), roster.loops)
    for loop in roster.loops:
        seen, name = outlook(loop, world, polling=False), loop.spec.name
        status = statuses.get(name) or LoopStatus(loop=name, state="new")
        needs = status.needs
        if seen.hold and seen.hold.state == "tripped":
            what = "It is paused, after too many failed runs in a row."
            needs = [Need(what=what, command=f"loopctl resume {loop.slug}")]
        update = {
            "needs": needs,
            "trigger": seen.hold.state if seen.hold else "armed" if world.bookmark(loop) else "never ticked",
            "next_run": seen.next_time,
            "missed_runs": seen.mark.missed + sum(wake.firing.missed for wake in seen.wakes),
        }
        statuses[name] = status.model_copy(update=update)
    names = {state.spec: state.loop for state in runs.record.states().values()} if roster.broken else {}
    for file, problem in roster.broken.items():
        name = names.get(file, Path(file).stem)
        status = statuses.get(name) or LoopStatus(loop=name, state="new")
        need = Need(what=problem.partition("\n")[0], command=f"loopctl validate {shlex.quote(file)}")
        statuses[name] = status.model_copy(update={"needs": [need, *status.needs], "trigger": "broken"})
    return sorted(statuses.values(), key=lambda status: (not status.needs, status.loop))
