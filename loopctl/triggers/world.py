"""One look at everything that can wake a loop. Each thing is read once, however many loops ask."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from loopctl.firing import Occurrence
from loopctl.record import claims
from loopctl.record.state import Ending, LoopState
from loopctl.record.store import Record
from loopctl.spec.models import Spec
from loopctl.spec.triggers import APPROVED, COMPLETED, Triggers
from loopctl.triggers.bookmark import SWITCH, Bookmark, Bookmarks, Head, Switch
from loopctl.triggers.github import is_own_commit
from loopctl.triggers.inbox import KEPT, Inbox


@dataclass(frozen=True)
class Loop:
    """A loop file that has a trigger."""

    file: str
    spec: Spec
    trigger: Triggers
    digest: str
    observing: bool

    @property
    def slug(self) -> str:
        return self.spec.slug


class World:
    def __init__(self, record: Record, inbox: Inbox, loops: Sequence[Loop]) -> None:
        self.now = datetime.now(UTC)
        self.repo = record.repo
        self.inbox = inbox
        self._record = record
        slugs = [loop.slug for loop in loops]
        self.states = record.of_loops(LoopState, "state.json", slugs)
        self.switches = record.of_loops(Switch, SWITCH, slugs)
        self.claims = record.of_loops(claims.Claim, claims.NAME, slugs)
        self._bookmarks: dict[str, Bookmark] = {}
        for observing in {loop.observing for loop in loops}:
            alike = [loop.slug for loop in loops if loop.observing == observing]
            self._bookmarks |= Bookmarks(record, observing=observing).of(alike)

    def bookmark(self, loop: Loop) -> Bookmark | None:
        return self._bookmarks.get(loop.slug)

    def state(self, loop: Loop) -> LoopState:
        return self.states.get(loop.slug) or LoopState(loop=loop.spec.name)

    def endings(self, loop: Loop) -> list[Ending]:
        return [ending for ending in self.state(loop).endings if ending.observed == loop.observing]

    def ending(self, loop: Loop, run: str | None) -> Ending | None:
        return next((ending for ending in self.endings(loop) if ending.run == run), None)

    @cached_property
    def head(self) -> Head | None:
        described = self.repo.git.maybe("log", "-1", "--format=%H %ct", "HEAD", "--") or ""
        commit, _, time = described.partition(" ")
        return Head(commit=commit, time=int(time)) if commit else None

    @cached_property
    def tags(self) -> list[str]:
        """Oldest first."""
        return self.repo.git(
            "for-each-ref", "--sort=creatordate", "--format=%(refname:strip=2)", "refs/tags"
        ).split()

    def commits_since(self, seen: Head | None, slug: str) -> list[str] | None:
        """Those that the loop did not make. None if HEAD has moved on, and this clone cannot tell how."""
        if not self.head or self.head == seen:
            return []
        if seen and not self.repo.commit_id(seen.commit):  # it is shallow, or behind the clone that looked
            return None if self.head.time >= seen.time else []
        since = [f"^{seen.commit}"] if seen else []
        log = self.repo.git.entries(
            "log", "-z", "--no-merges", "--format=%H%n%B", self.head.commit, *since, "--"
        )
        return [entry.partition("\n")[0] for entry in log if not is_own_commit(entry, slug)]

    @cached_property
    def outside_events(self) -> list[Occurrence]:
        return self.inbox.headlines()

    @cached_property
    def run_events(self) -> list[Occurrence]:
        """Read off the record, so that they reach every clone and no crash can lose one."""
        return [
            Occurrence(
                id=f"{ending.run} {name} {'' if name == APPROVED else ending.outcome}".strip(),
                name=name,
                at=ending.at,
                payload={"loop": state.loop, "run": ending.run, "outcome": ending.outcome},
                chain=[*ending.chain, state.loop],
            )
            for state in self._record.states().values()
            for ending in state.endings
            if not ending.observed and ending.at > self.now - KEPT
            for name, happened in ((COMPLETED, ending.is_final), (APPROVED, ending.approved))
            if happened
        ]
