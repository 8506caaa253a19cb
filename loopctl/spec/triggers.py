"""The `trigger` key: the sources that wake a loop, and the gates that must then agree."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from loopctl.spec import fields
from loopctl.spec.fields import Command, Many, Name, Pattern, Seconds
from loopctl.spec.section import Section

COMMIT, TAG, NEW_ITEM = "git.commit", "git.tag", "item.new"
COMPLETED, APPROVED = "loop.completed", "approval.granted"
OWN_EVENTS = (COMMIT, TAG, NEW_ITEM, COMPLETED, APPROVED)
EVENT_NAME = r"[A-Za-z][\w-]*(\.[\w-]+)*"

_NICKNAMES = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}


def _cron(schedule: str) -> str:
    from cronsim import CronSim, CronSimError

    expression = _NICKNAMES.get(schedule.lower(), " ".join(schedule.split()))
    if len(expression.split()) != 5:
        raise ValueError('takes five cron fields, as in "0 8 * * 1-5", or "@daily"')
    try:
        next(CronSim(expression, datetime.now()))
    except CronSimError as error:
        raise ValueError(f"is not a cron schedule: {str(error).lower()}") from None
    except StopIteration:
        raise ValueError("names a day that never comes") from None
    return expression


def _time_zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("is not a time zone: use a name such as Europe/Berlin") from None
    return name


def event_name(name: str) -> str:
    if not re.fullmatch(EVENT_NAME, name, re.ASCII) or len(name) > 100:
        raise ValueError("is not an event's name, such as `issues.opened`; write several as `[a, b]`")
    if name.partition(".")[0] in ("git", "loop") and name not in OWN_EVENTS:
        raise ValueError(f"is not an event: loopctl's own are {', '.join(OWN_EVENTS)}")
    return name


class Bounds(Section):
    """The maker picks each delay, between these."""

    min: Seconds = Field(default=60.0, description="The shortest delay. Default: 1m.")
    max: Seconds = Field(default=3600.0, description="The longest, used when it picks none. Default: 1h.")

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError("`min` is more than `max`")
        return self

    def clamp(self, seconds: float | None) -> float:
        return min(max(seconds or self.max, self.min), self.max)


class RunFilter(Section):
    """Which runs."""

    loop: Many[Name] = Field(default=[], description="Those of these loops. Default: of any other loop.")
    outcome: Many[Literal["done", "no_change", "error", "stopped", "escalated"]] = Field(
        default=[], description="Those that ended so. Default: however they ended."
    )


class Chain(Section):
    """Another loop's run, filtered."""

    completed: RunFilter | None = Field(default=None, alias="loop.completed", description="It has ended.")
    approved: RunFilter | None = Field(
        default=None, alias="approval.granted", description="A person approved its work."
    )

    @classmethod
    def empty_means(cls) -> dict[str, object]:
        return {COMPLETED: {}, APPROVED: {}}


def _is_mapping(value: object) -> bool:
    return isinstance(value, dict | Section)


Every = Annotated[
    Annotated[Seconds, Tag("<time>")] | Annotated[Bounds, Tag("<auto>")],
    Discriminator(lambda value: "<auto>" if _is_mapping(value) else "<time>"),
    BeforeValidator(lambda value: {} if value == "auto" else value),
    fields.also_accepts(lambda _: {"const": "auto"}),
]
On = Annotated[
    Annotated[Name, AfterValidator(event_name), Tag("<name>")] | Annotated[Chain, Tag("<chain>")],
    Discriminator(lambda value: "<chain>" if _is_mapping(value) else "<name>"),
]


class Triggers(Section):
    """Any source wakes the loop, and every gate must then agree. With gates alone, every tick asks them."""

    model_config = ConfigDict(json_schema_extra={"minProperties": 1})

    schedule: Annotated[Name, AfterValidator(_cron)] | None = Field(
        default=None, description="Source: five cron fields, or a nickname such as @daily."
    )
    timezone: Annotated[Name, AfterValidator(_time_zone)] | None = Field(
        default=None, description="The schedule's time zone, such as Europe/Berlin. Default: the machine's."
    )
    every: Every | None = Field(
        default=None, description="Source: an interval; or `auto`, or `{min, max}`, for the maker to pick."
    )
    after: Seconds | None = Field(default=None, description="Source: once, this long after it is first seen.")
    on: Many[On] = Field(
        default=[], description="Source: events, such as issues.opened, git.commit or loop.completed."
    )
    paths: Many[Pattern] = Field(
        default=[], description="Gate: a commit has changed one of these (gitignore-style patterns)."
    )
    changed: Command | None = Field(
        default=None, description="Gate: this command's output differs from the last handled run's."
    )
    when: Command | None = Field(
        default=None, description="Gate: this command exits 0. Exit 1 means not yet."
    )
    cooldown: Seconds | None = Field(default=None, description="Gate: this long since the last run began.")
    until: Literal["done"] | None = Field(default=None, description="Retire the loop once its goal is met.")

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if self.timezone and not self.schedule:
            raise ValueError("has a `timezone`, and no `schedule` for it to apply to")
        if not (self.has_sources or self.has_gates):
            raise ValueError("needs a source, such as `schedule`, `every` or `on`, or a gate, such as `when`")
        return self

    @property
    def has_sources(self) -> bool:
        return bool(self.schedule or self.every or self.after or self.on)

    @property
    def has_gates(self) -> bool:
        return bool(self.paths or self.changed or self.when or self.cooldown)

    @property
    def is_asked_at_every_tick(self) -> bool:
        return not self.has_sources or NEW_ITEM in self.on

    @property
    def outside_events(self) -> list[str]:
        """Those that GitHub or `loopctl emit` must bring."""
        return [each for each in self.on if isinstance(each, str) and each not in OWN_EVENTS]

    @property
    def chains(self) -> list[tuple[str, RunFilter]]:
        found = [(name, RunFilter()) for name in (COMPLETED, APPROVED) if name in self.on]
        for chain in (each for each in self.on if isinstance(each, Chain)):
            given = ((COMPLETED, chain.completed), (APPROVED, chain.approved))
            found += [(name, runs) for name, runs in given if runs]
        return found


Trigger = Annotated[
    Annotated[Literal["manual"], Tag("<manual>")] | Annotated[Triggers, Tag("<triggers>")],
    Discriminator(lambda value: "<triggers>" if _is_mapping(value) else "<manual>"),
]
