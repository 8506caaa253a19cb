"""When a trigger fires: its slots, the same in words, and what is unwise about it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice

from loopctl.spec.gates import Finding
from loopctl.spec.models import AgentCheck, Spec
from loopctl.spec.suggest import closest
from loopctl.spec.triggers import COMPLETED, NEW_ITEM, Bounds, RunFilter, Triggers
from loopctl.text import duration, listing, money, one_line

GITHUB_EVENTS = (
    *("check_run", "check_suite", "create", "delete", "deployment", "deployment_status", "discussion"),
    *("discussion_comment", "fork", "gollum", "issue_comment", "issues", "label", "milestone"),
    *("pull_request", "pull_request_review", "pull_request_review_comment", "push", "release"),
    *("repository_dispatch", "status", "watch", "workflow_dispatch", "workflow_run"),
)
_FREQUENT = 24  # runs a day


def zone_of(trigger: Triggers) -> tzinfo:
    from zoneinfo import ZoneInfo

    from tzlocal import get_localzone

    return ZoneInfo(trigger.timezone) if trigger.timezone else get_localzone()


def slots_after(trigger: Triggers, moment: datetime) -> Iterator[datetime]:
    """With fixed offsets: two times in one zone compare by the wall clock, which repeats an hour."""
    if trigger.schedule:
        from cronsim import CronSim

        slots = CronSim(trigger.schedule, moment.astimezone(zone_of(trigger)))
        yield from (fixed for slot in slots if (fixed := datetime.fromisoformat(slot.isoformat())) > moment)


def next_firings(spec: Spec, most: int = 3) -> list[datetime]:
    """For a loop that is first seen now."""
    trigger, now = spec.trigger, datetime.now().astimezone().replace(microsecond=0)
    if trigger == "manual":
        return []
    times = list(islice(slots_after(trigger, now), most))
    if isinstance(trigger.every, float):
        times += [now + timedelta(seconds=number * trigger.every) for number in range(most)]
    elif trigger.every:
        times.append(now)
    if trigger.after:
        times.append(now + timedelta(seconds=trigger.after))
    return sorted(times)[:most]


def moment(time: datetime) -> str:
    """With this machine's zone, which need not be the schedule's."""
    return f"{time.astimezone():%Y-%m-%d %H:%M %Z}"


def in_words(trigger: Triggers) -> str:
    sources = []
    if trigger.schedule:
        from cronsim import CronSim

        explained = CronSim(trigger.schedule, datetime.now()).explain()
        sources.append(f"{explained[0].lower()}{explained[1:]} ({trigger.timezone or 'local time'})")
    if isinstance(every := trigger.every, Bounds):
        sources.append(f"when the maker asks, every {duration(every.min)} to {duration(every.max)}")
    elif every:
        sources.append(f"every {duration(every)}")
    if trigger.after:
        sources.append(f"once, after {duration(trigger.after)}")
    chains = dict(trigger.chains)
    sources += [f"on {each}" for each in trigger.on if isinstance(each, str) and each not in chains]
    sources += [_chain_in_words(name, runs) for name, runs in trigger.chains]
    gates = [
        trigger.cooldown and f"the last run began at least {duration(trigger.cooldown)} ago",
        trigger.paths and f"a commit has changed {listing(trigger.paths)}",
        trigger.changed and f"the output of `{one_line(trigger.changed, 60)}` has changed",
        trigger.when and f"`{one_line(trigger.when, 60)}` succeeds",
    ]
    condition = " and ".join(gate for gate in gates if isinstance(gate, str))
    parts = [
        " or ".join(sources) or "at any tick",
        condition and f"if {condition}",
        trigger.until and "until done",
    ]
    return ", ".join(filter(None, parts))


def _chain_in_words(name: str, runs: RunFilter) -> str:
    loops, outcomes = " or ".join(runs.loop) or "another loop", " or ".join(runs.outcome)
    return f"when {loops} {'ends' if name == COMPLETED else 'is approved'} {outcomes}".strip()


def problems(spec: Spec) -> Iterator[Finding]:
    if (trigger := spec.trigger) == "manual":
        return
    assert isinstance(trigger, Triggers)
    for name in (name for name, default in spec.inputs.items() if default is None):
        yield ("inputs", name), "error", "nobody gives a triggered run its inputs, so this needs a default"
    try:
        if trigger.schedule:
            zone_of(trigger)
    except (KeyError, ValueError):  # as with TZ=CET-1CEST
        message = "this machine's time zone has no name: add a `timezone`, such as Europe/Berlin"
        yield ("trigger", "schedule"), "error", message
    if NEW_ITEM in trigger.on and not spec.items:
        yield ("trigger", "on"), "error", f"`{NEW_ITEM}` needs a queue: add `items`"
    if any(spec.name in runs.loop for _, runs in trigger.chains):
        yield ("trigger", "on"), "error", "a loop cannot start itself, for that would never end: use `every`"
    for name in trigger.outside_events:
        kind, dot, action = name.partition(".")
        if kind not in GITHUB_EVENTS and (meant := closest(kind, GITHUB_EVENTS)) and meant[:3] == kind[:3]:
            message = f"only `loopctl emit` sends `{name}`: did you mean GitHub's `{meant}{dot}{action}`?"
            yield ("trigger", "on"), "warning", message
    is_checked = trigger.paths or trigger.changed or trigger.when or trigger.until or spec.items
    if calls_a_model(spec) and not is_checked and (runs := _runs_a_day(trigger)) >= _FREQUENT:
        budget = spec.budget
        worst = runs * budget.max_cost_usd
        cap = (
            f", which `max_daily_cost_usd` cuts to {money(budget.daily_cap)}"
            if worst > budget.daily_cap
            else ""
        )
        yield (
            ("trigger",),
            "warning",
            f"this runs up to {runs:,} times a day, changes or none, at worst for {money(worst)}{cap}: "
            "add a gate, such as `changed`, `paths` or `when`",
        )


def calls_a_model(spec: Spec) -> bool:
    return not spec.maker.run or any(isinstance(check, AgentCheck) for check in spec.verification)


def _runs_a_day(trigger: Triggers) -> int:
    """On its busiest day."""
    shortest = trigger.every.min if isinstance(trigger.every, Bounds) else trigger.every
    runs = int(86_400 / shortest) if shortest else 0
    if trigger.schedule:
        from cronsim import CronSim

        fields = CronSim(trigger.schedule, datetime.now(UTC))
        runs += len(fields.minutes) * len(fields.hours)
    if trigger.cooldown:
        most = int(86_400 / trigger.cooldown)
        return min(runs, most) if trigger.has_sources else most
    return runs
