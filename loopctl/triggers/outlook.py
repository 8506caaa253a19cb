"""Where a loop's trigger stands, as far as that can be told for nothing."""

from dataclasses import dataclass, field
from datetime import datetime

from loopctl.firing import Firing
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


def outlook(loop: Loop, world: World, *, polling: bool = True) -> Outlook:
    """Without `polling`, a loop with no source is not worth a command or a request just now."""
    trigger = loop.trigger
    wakes, mark, remarks = sources.wakes(loop, sources.armed(loop, world), world)
    hold, ignored = hold_on(loop, world), bool(remarks)
    if not hold and not any(wake.event for wake in wakes) and (why := blockage(loop, mark, world)):
        hold = Hold("blocked", why)
    if hold:
        # Events wait for the loop. Slots go by, and are not missed: nobody wanted them.
        for wake in (wake for wake in wakes if wake.firing.source in ("schedule", "every")):
            mark = sources.using(mark, wake.uses, world.now)
        upcoming = sources.next_time(loop, mark, world)
        return Outlook(
            mark, hold.why, next_time=hold.until and max(hold.until, upcoming or hold.until), hold=hold
        )

    is_free_to_ask = trigger.paths and not (trigger.when or trigger.changed or loop.spec.items)
    if not wakes and trigger.is_asked_at_every_tick and (polling or is_free_to_ask):
        wakes = [Wake(Firing(source=NEW_ITEM if trigger.on else "tick", reason=""))]
    if wakes and trigger.paths:
        try:
            gates.through_paths(loop, gates.handled(loop, mark, world), world)
        except gates.Shut as shut:
            if not any(wake.firing.event for wake in wakes):  # more may be queued behind an event
                mark, wakes, remarks = used_up(mark, wakes, world), [], [*remarks, str(shut)]
    upcoming = sources.next_time(loop, mark, world)
    if not wakes and (upcoming or not remarks):
        remarks.append(f"next at {upcoming.astimezone():%Y-%m-%d %H:%M}" if upcoming else _awaited(loop))
    return Outlook(mark, "; ".join(remarks), wakes, upcoming, ignored=ignored)


def used_up(mark: Bookmark, wakes: list[Wake], world: World) -> Bookmark:
    for wake in wakes:
        mark = sources.using(mark, wake.uses, world.now)
    return mark.model_copy(update={"missed": mark.missed + sum(wake.firing.missed for wake in wakes)})


def _awaited(loop: Loop) -> str:
    names = [*(each for each in loop.trigger.on if isinstance(each, str)), *dict(loop.trigger.chains)]
    return f"waiting for {' or '.join(dict.fromkeys(names))}" if names else "nothing more is due"
