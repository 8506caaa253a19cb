"""Why a loop stays at rest, whatever wakes it."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

from loopctl.record.state import Ending
from loopctl.spec.models import RunCheck
from loopctl.spec.timetable import moment
from loopctl.triggers.bookmark import Bookmark
from loopctl.triggers.sources import slack
from loopctl.triggers.world import Loop, World


@dataclass(frozen=True)
class Hold:
    state: str
    why: str
    until: datetime | None = None


def hold_on(loop: Loop, world: World) -> Hold | None:
    switch, again = world.switches.get(loop.slug), f"`loopctl resume {loop.slug}` starts it again"
    if switch and switch.paused:
        return Hold("paused", f"paused by {switch.by}; {again}")
    endings = _unanswered(loop, world)
    # To a reviewer, "no change" can mean "no news yet". To commands it means that the goal is met.
    met = ("done", "no_change") if all(isinstance(c, RunCheck) for c in loop.spec.verification) else ("done",)
    if loop.trigger.until and (last := next((each for each in endings if each.outcome in met), None)):
        return Hold("retired", f"retired, since run {last.run} met its goal; {again}")
    if endings and endings[-1].breaker == "max_failed_runs":
        return Hold("tripped", f"paused, after too many failed runs in a row; {again}")
    if endings and endings[-1].breaker == "max_daily_cost_usd":
        midnight = datetime.combine(
            endings[-1].at.astimezone().date() + timedelta(days=1), time()
        ).astimezone()
        if world.now < midnight:
            return Hold("capped", "paused until tomorrow, having reached `max_daily_cost_usd`", midnight)
    if (cooldown := loop.trigger.cooldown) and (runs := world.endings(loop)):
        end = max(run.began for run in runs) + timedelta(seconds=cooldown)
        if world.now < end - slack(cooldown):
            return Hold("cooling", f"cooling down until {moment(end)}", end)
    return None


def blockage(loop: Loop, mark: Bookmark, world: World) -> str | None:
    """A loop that needs a person does not pay to find that out again, unless there is something new."""
    last = next(reversed(_unanswered(loop, world)), None)
    if not (last and last.needs_a_person) or loop.trigger.paths or loop.trigger.changed:
        return None
    if last.outcome == "waiting":
        advice = f"`loopctl approve {last.run}`, or `reject`"
        return None if loop.observing else f"run {last.run} awaits your approval: {advice}"
    if head := world.head:
        was_triggered = last.run == mark.run
        if head.commit != mark.base if was_triggered else head.time > last.began.timestamp():
            return None
    return (
        f"run {last.run} was handed to a person, and nothing has changed since; "
        f"`loopctl resume {loop.slug}` lets it try again"
    )


def _unanswered(loop: Loop, world: World) -> list[Ending]:
    """Editing the loop file, or resuming the loop, is a person's answer to all that went before."""
    switch = world.switches.get(loop.slug)
    endings = (each for each in world.endings(loop) if loop.digest.startswith(each.spec_digest))
    return [each for each in endings if not switch or each.at > switch.at]
