"""How far a loop has read in the world's history, and whether a person has paused it.

What a run uses up is committed with its claim. What an idle tick learns stays on this disk, since
it must commit nothing, and losing that only means looking again.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from loopctl.errors import LoopctlError
from loopctl.model import FORMAT, Data
from loopctl.record.store import Files, Record, parse, stored

SWITCH = "switch.json"


class Head(Data):
    commit: str
    time: int


class Sight(Data):
    """What the gates last let through."""

    head: Head | None = None
    paths: str | None = None
    output: str | None = None


class Taken(Data):
    """The events that a run was given, and where the other sources that fire once stood before it."""

    events: list[str]
    head: Head | None
    tags: list[str] | None
    alarm: datetime | None


class Bookmark(Data):
    format: int = FORMAT
    at: datetime
    """Of the commit that holds it, or that it extends."""
    file: str = ""
    run: str | None = None
    """The last that a trigger started."""
    base: str | None = None
    """HEAD at that time."""
    taken: Taken | None = None
    """What is due again if a limit on the whole loop turned `run` away."""
    schedule: str | None = None
    slot: datetime | None = None
    beat: datetime | None = None
    """The last time that `every` came round."""
    after: float | None = None
    alarm: datetime | None = None
    missed: int = 0
    head: Head | None = None
    tags: list[str] | None = None
    listening: dict[str, datetime] = {}
    """Since when, for each kind of event."""
    events: dict[str, datetime] = {}
    handled: Sight = Sight()
    handled_before: Sight = Sight()
    """What stands again if `run` fails."""

    @property
    def watches(self) -> set[str | float | None]:
        """The things for which it holds a starting point."""
        kinds = {"commits": self.head, "tags": self.tags is not None, "paths": self.handled.paths}
        started = (kind for kind, is_set in kinds.items() if is_set)
        return {self.schedule, self.after, *self.listening, *started} - {None}


class Switch(Data):
    format: int = FORMAT
    at: datetime
    paused: bool
    by: str


class Bookmarks:
    """Observed runs keep their own, so that they use up nothing of a real loop's."""

    def __init__(self, record: Record, *, observing: bool) -> None:
        self._record = record
        self._name = "trigger.observed.json" if observing else "trigger.json"
        self._folder = record.repo.state / "triggers"

    def of(self, slugs: Sequence[str]) -> dict[str, Bookmark]:
        found = self._record.of_loops(Bookmark, self._name, slugs)
        for slug in slugs:
            path = self._folder / slug / self._name
            with suppress(FileNotFoundError, LoopctlError):  # a power cut can leave a note empty
                noted = parse(Bookmark, str(path), path.read_bytes())
                if slug not in found or noted.at == found[slug].at:
                    found[slug] = noted
        return found

    def note(self, slug: str, bookmark: Bookmark) -> None:
        path = self._folder / slug / self._name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(stored(bookmark))
        draft.replace(path)

    def as_files(self, slug: str, bookmark: Bookmark, now: datetime) -> Files:
        return {f"loops/{slug}/{self._name}": stored(bookmark.model_copy(update={"at": now}))}

    def noted_slugs(self) -> list[str]:
        return [path.parent.name for path in self._folder.glob(f"*/{self._name}")]
