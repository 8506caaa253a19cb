"""Where a loop's trigger stands, as far as that can be told for nothing."""

from dataclasses import dataclass, field
from datetime import datetime

from loopctl.firing import Firing
from loopctl.spec.timetable import moment
from loopctl.spec.triggers import NEW_ITEM
from loopctl.triggers import gates, sources
from loopctl.triggers.bookmark import Bookmark
from loopctl.triggers.holds import Hold, blockage, hold_on
from loopctl.triggers.sources import Wake
from loopctl.triggers.world import Loop, World


@dataclass(frozen=True)
class Outlook:
    mark: Bookmark
    """Past all that is no reason to run."""
    why_not: str = ""
    wakes: list[Wake] = field(default_factory=list)
    """Those that one run would answer, if the gates agree."""
    next_time: datetime | None = None
    hold: Hold | None = None
    ignored: bool = False

    @property
    def cause(self) -> str:
        """Tells one reason to run from another."""
        return next((wake.firing.event or wake.firing.source for wake in self.wakes), "")


def outlook(loop: Loop, world: World, *, polling: bool = True) -> Outlook:
    """Without `polling`, a loop with no source is not worth a command or a request just now."""
    trigger, hold = loop.trigger, hold_on(loop, world)
    mark = world.bookmark(loop) or Bookmark(at=world.now)
    if not hold:  # until now, a person could have carried on the run that was turned away
        mark = sources.given_back(loop, mark, world)
    wakes, mark, remarks = sources.wakes(loop, sources.armed(loop, mark, world), world)
    ignored, has_event = bool(remarks), any(wake.event for wake in wakes)
    if not (hold or has_event) and (why := blockage(loop, mark, world)):
        hold = Hold("blocked", why)
    if hold:
        return _held(loop, mark, wakes, hold, world)

    if has_event and not loop.spec.items:
        wakes = wakes[:1]  # its run is about that event, and answers nothing else
    is_free_to_ask = trigger.paths and not (trigger.when or trigger.changed or loop.spec.items)
    if not wakes and trigger.is_asked_at_every_tick and (polling or is_free_to_ask):
        wakes = [Wake(Firing(source=NEW_ITEM if trigger.on else "tick", reason=""))]
    if wakes and trigger.paths and not has_event:  # more may be queued behind an event, which takes a turn
        try:
            gates.through_paths(loop, gates.handled(loop, mark, world), world)
        except gates.Shut as shut:
            mark, wakes, remarks = used_up(mark, wakes, world), [], [*remarks, str(shut)]
    upcoming = sources.next_time(loop, mark, world)
    if not wakes and (upcoming or not remarks):
        remarks.append(_awaited(loop, upcoming))
    return Outlook(mark, "; ".join(remarks), wakes, upcoming, ignored=ignored)


def _held(loop: Loop, mark: Bookmark, wakes: list[Wake], hold: Hold, world: World) -> Outlook:
    """Events wait for the loop. Slots go by, and are not missed: nobody wanted them."""
    for wake in (wake for wake in wakes if wake.firing.source in ("schedule", "every")):
        mark = sources.using(mark, wake.uses, world.now)
    upcoming = hold.until
    if upcoming and not (loop.trigger.is_asked_at_every_tick or any(wake.event for wake in wakes)):
        upcoming = sources.next_time_from(upcoming, loop, mark, world)
    return Outlook(mark, hold.why, next_time=upcoming, hold=hold)


def used_up(mark: Bookmark, wakes: list[Wake], world: World) -> Bookmark:
    for wake in wakes:
        mark = sources.using(mark, wake.uses, world.now)
    return mark.model_copy(update={"missed": mark.missed + sum(wake.firing.missed for wake in wakes)})


def _awaited(loop: Loop, upcoming: datetime | None) -> str:
    names = [*(each for each in loop.trigger.on if isinstance(each, str)), *dict(loop.trigger.chains)]
    events = " or ".join(dict.fromkeys(names))
    if upcoming:
        return f"next at {moment(upcoming)}" + (f", or on {events}" if events else "")
    if events:
        return f"waiting for {events}"
    return "nothing more is due" if loop.trigger.has_sources else "waiting for its gates to agree"
