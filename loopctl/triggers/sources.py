"""What wakes a loop. This is cheap: it runs no command and asks no server."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from loopctl.firing import Firing, Occurrence
from loopctl.spec.timetable import slots_after
from loopctl.spec.triggers import COMMIT, TAG, Bounds, RunFilter
from loopctl.text import count, duration, item_name, listing
from loopctl.triggers.bookmark import Bookmark, Sight, Taken
from loopctl.triggers.gates import paths_now
from loopctl.triggers.github import is_echo
from loopctl.triggers.inbox import KEPT
from loopctl.triggers.world import Loop, World

NEWS = timedelta(hours=1)
"""A loop that begins to listen takes the events of this long ago, and not a whole week's."""
_MOST_MISSES = 10_000


@dataclass(frozen=True)
class Wake:
    firing: Firing
    event: Occurrence | None = None
    uses: dict[str, Any] = field(default_factory=dict)
    """What it changes in the bookmark."""


def armed(loop: Loop, mark: Bookmark, world: World) -> Bookmark:
    """The bookmark, with a starting point for whatever the loop has not watched before."""
    trigger, now = loop.trigger, world.now
    kinds = [*trigger.outside_events, *(_chain_kind(name, runs) for name, runs in trigger.chains)]
    listening = {kind: mark.listening.get(kind, now) for kind in kinds}
    start: dict[str, Any] = {"file": loop.file, "listening": listening}
    schedule = trigger.schedule and f"{trigger.schedule} {trigger.timezone or ''}".strip()
    if schedule != mark.schedule:
        start |= {"schedule": schedule, "slot": now}
    if trigger.after != mark.after:
        start |= {
            "after": trigger.after,
            "alarm": now + timedelta(seconds=trigger.after) if trigger.after else None,
        }
    if COMMIT in trigger.on and not mark.head:
        start["head"] = world.head
    if TAG in trigger.on and mark.tags is None:
        start["tags"] = world.tags
    if trigger.paths and not mark.handled.paths:
        start["handled"] = Sight(head=world.head, paths=paths_now(loop, world), output=mark.handled.output)
    return mark.model_copy(update=start)


def wakes(loop: Loop, mark: Bookmark, world: World) -> tuple[list[Wake], Bookmark, list[str]]:
    """What is due, most particular first; the bookmark past what is no reason to run; and why it is not."""
    found: list[Wake] = []
    passed, remarks = {}, []
    for event in _unhandled_events(loop, mark, world):
        if found and not loop.spec.items:
            break  # each has a run of its own
        event = world.inbox.whole(event)
        if why := _objection(loop, event, world):
            passed[event.id] = event.at
            remarks.append(f"ignored {event.name}: {why}")
        else:
            firing = Firing(source=event.name, reason=_headline(event), event=event.id, chain=event.chain)
            found.append(Wake(firing, event, {"events": {event.id: event.at}}))
    if passed:
        mark = using(mark, {"events": passed}, world.now)
    if COMMIT in loop.trigger.on and world.head and world.head != mark.head:
        if (commits := world.commits_since(mark.head, loop.slug)) != []:
            new = count(len(commits), "new commit") if commits else "new commits"
            found.append(_git_event(COMMIT, new, world, {"head": world.head}, commit=world.head.commit))
        elif not mark.head or world.head.time >= mark.head.time:
            mark = using(mark, {"head": world.head}, world.now)
            remarks.append("HEAD has moved, but not by anyone else's commit")
    if TAG in loop.trigger.on and (
        tags := sorted(set(world.tags) - set(mark.tags or ()), key=world.tags.index)
    ):
        found.append(
            _git_event(TAG, listing(tags), world, {"tags": [*(mark.tags or ()), *tags]}, tag=tags[-1])
        )
    return [*found, *_times(loop, mark, world)], mark, remarks


def using(mark: Bookmark, uses: dict[str, Any], now: datetime) -> Bookmark:
    # An id must be remembered for as long as any clone's inbox may hold the event.
    events = {name: at for name, at in (mark.events | uses.get("events", {})).items() if at > now - 2 * KEPT}
    return mark.model_copy(update=uses | {"events": events})


def taken(mark: Bookmark, wakes: list[Wake]) -> Taken:
    events = [wake.firing.event for wake in wakes if wake.firing.event]
    return Taken(events=events, head=mark.head, tags=mark.tags, alarm=mark.alarm)


def given_back(loop: Loop, mark: Bookmark, world: World) -> Bookmark:
    """The event that finds a loop at its limit waits for it, like those that come after."""
    ending = world.ending(loop, mark.run)
    if not (mark.taken and ending and ending.breaker in ("max_failed_runs", "max_daily_cost_usd")):
        return mark
    events = {name: at for name, at in mark.events.items() if name not in mark.taken.events}
    return mark.model_copy(update=dict(mark.taken) | {"events": events, "taken": None})


def next_time(loop: Loop, mark: Bookmark, world: World) -> datetime | None:
    slot = next(slots_after(loop.trigger, mark.slot), None) if mark.slot else None
    return min(filter(None, [slot, _next_beat(loop, mark, world), mark.alarm]), default=None)


def next_time_from(moment: datetime, loop: Loop, mark: Bookmark, world: World) -> datetime | None:
    """For a loop that lets its slots go by until `moment`."""
    every, beat = loop.trigger.every, _next_beat(loop, mark, world)
    earliest = moment - slack(loop.trigger.cooldown or 0) - timedelta(microseconds=1)
    if beat and beat < earliest and isinstance(every, float):
        beat -= (beat - earliest) // timedelta(seconds=every) * timedelta(seconds=every)
    slot = next(slots_after(loop.trigger, earliest), None)
    return min(
        filter(None, [slot, *(max(each, moment) for each in (beat, mark.alarm) if each)]), default=None
    )


def overdue_slots(loop: Loop, mark: Bookmark, world: World) -> list[datetime]:
    slots = slots_after(loop.trigger, mark.slot or world.now)
    return list(islice(takewhile(lambda slot: slot <= world.now, slots), _MOST_MISSES))


def slack(seconds: float) -> timedelta:
    """Ticks five minutes apart are never exactly that, and `every: 5m` must not skip each other one."""
    return timedelta(seconds=min(30, seconds / 20))


def _times(loop: Loop, mark: Bookmark, world: World) -> Iterator[Wake]:
    now, every = world.now, loop.trigger.every
    if slots := overdue_slots(loop, mark, world):
        slot, missed = slots[-1], len(slots) - 1
        reason = f"the schedule's slot of {slot:%Y-%m-%d %H:%M} {loop.trigger.timezone or ''}".strip()
        yield _timed("schedule", reason, slot, missed, {"slot": slot if len(slots) < _MOST_MISSES else now})
    if (beat := _next_beat(loop, mark, world)) and isinstance(every, Bounds) and beat <= now:
        yield _timed(
            "every", "the delay that was chosen" if mark.beat else "its first tick", beat, 0, {"beat": now}
        )
    if beat and isinstance(every, float) and beat <= now + slack(every):
        missed = (now + slack(every) - beat) // timedelta(seconds=every)
        beat += missed * timedelta(seconds=every)
        yield _timed("every", f"every {duration(every)}", beat, missed, {"beat": beat})
    if mark.alarm and mark.alarm <= now:
        yield _timed("after", f"after {duration(mark.after or 0)}", mark.alarm, 0, {"alarm": None})


def _timed(source: str, reason: str, slot: datetime, missed: int, uses: dict[str, Any]) -> Wake:
    catching_up = f", after missing {missed:,}" if missed else ""
    return Wake(Firing(source=source, reason=reason + catching_up, slot=slot, missed=missed), uses=uses)


def _next_beat(loop: Loop, mark: Bookmark, world: World) -> datetime | None:
    every = loop.trigger.every
    if not (every and mark.beat):
        return world.now if every else None
    if not isinstance(every, Bounds):
        return mark.beat + timedelta(seconds=every)
    last = next(reversed(world.endings(loop)), None)
    if last and last.at > mark.beat:
        return last.at + timedelta(seconds=every.clamp(last.next_delay))
    return mark.beat + timedelta(seconds=every.min)  # a gate said no, and asking it again is free


def listens_to(loop: Loop, event: Occurrence) -> bool:
    return any(_kinds_heard(loop, event))


def _kinds_heard(loop: Loop, event: Occurrence) -> Iterator[str]:
    """`issues` stands for `issues.opened` and all its kin."""
    if not event.chain:
        yield from (name for name in loop.trigger.outside_events if f"{event.name}.".startswith(f"{name}."))
    elif (other := event.payload["loop"]) != loop.spec.name:
        for name, runs in loop.trigger.chains:
            is_wanted = not runs.outcome or event.payload["outcome"] in runs.outcome
            if name == event.name and is_wanted and (not runs.loop or other in runs.loop):
                yield _chain_kind(name, runs)


def _chain_kind(name: str, runs: RunFilter) -> str:
    return " ".join([name, *runs.loop, *runs.outcome])


def _unhandled_events(loop: Loop, mark: Bookmark, world: World) -> list[Occurrence]:
    events = [
        *(world.outside_events if loop.trigger.outside_events else []),
        *(world.run_events if loop.trigger.chains else []),
    ]
    fresh = (
        event
        for event in events
        if event.id not in mark.events
        and any(event.at > mark.listening[kind] - NEWS for kind in _kinds_heard(loop, event))
    )
    return sorted(fresh, key=lambda event: event.at)


def _objection(loop: Loop, event: Occurrence, world: World) -> str | None:
    if loop.spec.name in event.chain:
        return f"it would close the cycle {' → '.join([*event.chain, loop.spec.name])}"
    return "a loop caused it" if is_echo(event, loop.slug, world.state(loop).endings) else None


def _headline(event: Occurrence) -> str:
    if event.chain:
        return f"{event.name}: {event.payload['loop']} ({event.payload['run']}), {event.payload['outcome']}"
    return f"{event.name} {item_name(str(event.issue))}" if event.issue else event.name


def _git_event(name: str, what: str, world: World, uses: dict[str, Any], **payload: str) -> Wake:
    event = Occurrence(id=what, name=name, at=world.now, payload=dict(payload))
    return Wake(Firing(source=name, reason=f"{name}: {what}"), event, uses)
