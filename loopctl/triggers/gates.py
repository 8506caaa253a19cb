"""The gates that look at the repository or run a command. Each says no by raising Shut."""

import os
import signal
import tempfile
from collections.abc import Collection
from pathlib import Path

from loopctl.adapters import process
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.firing import Occurrence
from loopctl.text import clip, digest, listing, one_line
from loopctl.triggers.bookmark import Bookmark, Sight
from loopctl.triggers.world import Loop, World

TIMEOUT_SECONDS = 120
_CLOSED_PIPE = "A pipe was closed early, as `head` does. `sed -n 1p` reads to the end."


class Shut(Exception):
    """A gate says no, for this reason."""


def handled(loop: Loop, mark: Bookmark, world: World) -> Sight:
    """A change is not dealt with by a run that failed."""
    ending = world.ending(loop, mark.run)
    return mark.handled_before if ending and ending.outcome in ("error", "stopped") else mark.handled


def paths_now(loop: Loop, world: World) -> str:
    entries = world.repo.entries(world.repo.tree_id(world.head.commit)) if world.head else {}
    return digest(repr([(path, entries[path]) for path in _watched(loop, entries)]))[:20]


def through_paths(loop: Loop, seen: Sight, world: World) -> Sight:
    """Commits count, and the working tree does not, because a triggered run starts from HEAD."""
    if not loop.trigger.paths:
        return seen
    commits = world.commits_since(seen.head, loop.slug)
    if commits:
        names = ("diff-tree", "--stdin", "--root", "-r", "-z", "--name-only", "--no-commit-id")
        touched = world.repo.git(*names, stdin="".join(f"{each}\n" for each in commits).encode()).split("\0")
        commits = commits if _watched(loop, touched) else []
    if commits == [] or (paths := paths_now(loop, world)) == seen.paths:
        raise Shut(f"no new commit changes {listing(loop.trigger.paths)}")
    return seen.model_copy(update={"head": world.head, "paths": paths})


def through_commands(loop: Loop, seen: Sight, world: World, event: Occurrence | None, clock: Clock) -> Sight:
    """They are the user's own and run none of the maker's code, so they run as if typed in the checkout."""

    def run(key: str, command: str, shell: list[str], *allowed: int) -> process.Completed:
        last = next(reversed(world.endings(loop)), None)
        with tempfile.TemporaryDirectory(prefix="loopctl-") as folder:
            env = loop.spec.input_variables | {
                "LOOPCTL_LOOP": loop.spec.name,
                "LOOPCTL_LAST_RUN_AT": f"{last.began.timestamp() if last else 0:.0f}",
            }
            for variable, text in (event.files if event else {}).items():
                Path(env.setdefault(variable, f"{folder}/{variable}")).write_text(text)
            done = process.run(
                [*shell, "-c", command],
                cwd=world.repo.root,
                env={**os.environ, **env, **(event.variables if event else {})},
                timeout=TIMEOUT_SECONDS,
                clock=clock,
                errors_apart=True,
            )
        if done.exit_code not in allowed:
            how = f"ran over {TIMEOUT_SECONDS} seconds" if done.timed_out else f"exited {done.exit_code}"
            why = _CLOSED_PIPE if done.exit_code == 128 + signal.SIGPIPE else clip(done.errors, 1000)
            raise LoopctlError(f"`{key}` {how}. {why}".strip())
        return done

    trigger = loop.trigger
    # No pipefail here, for `grep -q` kills what feeds it, and exactly when the answer is yes.
    if trigger.when and run("when", trigger.when, ["bash", "-e"], 0, 1).exit_code:
        raise Shut(f"`{one_line(trigger.when, 60)}` says not yet")
    if not trigger.changed:
        return seen
    done = run("changed", trigger.changed, ["bash", "-eo", "pipefail"], 0)
    if done.truncated:
        raise LoopctlError("`changed` printed too much to compare. Pipe it through `sha256sum`.")
    if (output := digest(done.output)[:20]) == seen.output:
        raise Shut(f"the output of `{one_line(trigger.changed, 60)}` is as it was")
    return seen.model_copy(update={"output": output})


def _watched(loop: Loop, paths: Collection[str]) -> list[str]:
    from pathspec import GitIgnoreSpec

    return sorted(GitIgnoreSpec.from_lines(loop.trigger.paths).match_files(filter(None, paths)))
