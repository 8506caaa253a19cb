"""Pausing, resuming and stopping loops from another terminal."""

import os
import signal
import time
from datetime import UTC, datetime
from pathlib import Path

from loopctl.errors import UsageError
from loopctl.hosts.agenda import known_loops
from loopctl.record.runs import OpenRun, Runs
from loopctl.record.store import Files, stored
from loopctl.spec.loader import load_spec
from loopctl.text import listing, one_line, slug
from loopctl.triggers.bookmark import SWITCH, Switch


def loop_named(runs: Runs, name: str) -> str | None:
    """The slug of the loop with this name, or in this file."""
    if name.endswith((".yaml", ".yml")) and Path(name).is_file():
        return load_spec(Path(name)).slug
    known = {*runs.record.names_in("loops"), *(each.slug for each in runs.open_runs())}
    is_known = slug(name) in known or any(loop.slug == slug(name) for loop in known_loops(runs.record).loops)
    return slug(name) if is_known else None


def loop_to_pause(runs: Runs, name: str | None) -> str:
    if name and (found := loop_named(runs, name)):
        return found
    slugs = [loop.slug for loop in known_loops(runs.record).loops]
    if name or len(slugs) != 1:
        lead = f"There is no loop called {one_line(name)} to pause." if name else "Name a loop, or its file."
        raise UsageError(f"{lead} These have a trigger: {listing(slugs, 20) or 'none'}.")
    return slugs[0]


def loop_to_resume(runs: Runs, name: str) -> str | None:
    """None if a run is meant. A bare `resume` undoes a bare `pause`, unless there is a run to carry on."""
    if name != "last":
        return loop_named(runs, name)
    switches = runs.record.of_loops(Switch, SWITCH, runs.record.names_in("loops"))
    paused = [loop for loop, switch in switches.items() if switch.paused]
    if len(paused) != 1 or any(not each.alive for each in runs.open_runs()):
        return None
    latest = runs.record.receipts(runs.record.latest_runs(1))
    return paused[0] if all(each.succeeded for each in latest) else None


def set_paused(runs: Runs, loop: str, by: str, *, paused: bool) -> None:
    def change() -> Files:
        files = {f"loops/{loop}/{SWITCH}": stored(Switch(at=datetime.now(UTC), paused=paused, by=by))}
        if not paused and (state := runs.record.state(loop)) and state.failed_runs:
            files[f"loops/{loop}/state.json"] = stored(state.model_copy(update={"failed_runs": []}))
        return files

    runs.update(change, f"{loop}: {'paused' if paused else 'resumed'} by {one_line(by)}\n")


def run_to_stop(runs: Runs, name: str | None) -> OpenRun:
    going = [each for each in runs.open_runs() if each.alive and (each.process or each.is_on_workers)]
    if name and name != "last":
        loop = loop_named(runs, name)
        chosen = [each for each in going if each.slug == loop or each.run.startswith(name)]
    else:
        chosen = sorted(going, key=lambda each: each.since)[-1:] if name else going
    if len(chosen) != 1:
        names = listing([f"{each.slug} ({each.run})" for each in going], 20)
        raise UsageError(f"Name one of these: {names}." if going else "Nothing is running in this clone.")
    return chosen[0]


def stop(runs: Runs, run: OpenRun, *, at_once: bool) -> None:
    """Returns when the run has been recorded."""
    runs.stop_request(run.run).touch()
    if at_once and run.process:
        os.kill(run.process, signal.SIGTERM)
    while runs.unrecorded(run.slug) == run.run and runs.is_running(run.slug):
        time.sleep(0.05)
