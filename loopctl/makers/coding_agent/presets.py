"""The presets in presets.yaml, and reading an agent's output by their rules."""

import json
import math
import re
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from pydantic import ConfigDict

from loopctl.makers.coding_agent.report import Report
from loopctl.model import Data, Usage


class Rule(Data):
    """What one kind of line says. The values are dotted paths into its JSON, or names of groups."""

    model_config = ConfigDict(extra="forbid")

    when: dict[str, str | bool] = {}
    line: str | None = None
    """A pattern, for an agent that prints text. Only the first that matches counts."""
    tool: str = ""
    subject: str = ""
    keeps_answer: bool = False
    """What the agent said before this tool is still its reply."""
    answer: str = ""
    more_answer: str = ""
    error: str = ""
    recovers: bool = False
    """An error before this line was only one try."""
    resets_at: str = ""
    out_of_money: bool = False
    cost: str = ""
    """It is added to what earlier lines gave, as are the tokens."""
    input: list[str] = []
    output: list[str] = []
    cached_input: list[str] = []
    cache_write: list[str] = []


class Login(Data):
    """The JSON file in the user's home that an agent signs in with."""

    model_config = ConfigDict(extra="forbid")

    file: str
    part: str | None = None
    """The only key of it that is about the agent's own provider."""
    unless: list[str] = []
    """Variables that make it needless."""
    renewal: str
    """What to do when it has expired."""


class Preset(Data):
    model_config = ConfigDict(extra="forbid")

    install: str = ""
    command: str
    prepare: str = ""
    """Shell text that runs first, in the agent's private home."""
    budget_flag: str | None = None
    keys: list[str] = []
    """Variables that the agent signs in with."""
    endpoints: list[str] = []
    """Variables that point it at another server, whose host then takes the place of `hosts`."""
    login: Login | None = None
    hosts: list[str] = []
    settings: dict[str, str] = {}
    reads: list[Rule] = []

    @property
    def reports_cost(self) -> bool:
        return any(rule.cost for rule in self.reads)

    def read(self, line: str, report: Report) -> None:
        event = None
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
        for rule in self.reads:
            if rule.line and (match := re.match(rule.line, line)):
                _apply(rule, match.groupdict(), report)
                return
            if rule.when and all(_at(event, path) == value for path, value in rule.when.items()):
                _apply(rule, event, report)


@cache
def presets() -> dict[str, Preset]:
    listed = yaml.safe_load(files(__package__).joinpath("presets.yaml").read_text())
    return {name: Preset.model_validate(keys) for name, keys in listed.items()}


def _apply(rule: Rule, event: Any, report: Report) -> None:
    def text(path: str) -> str:
        value = _at(event, path)
        if isinstance(value, dict):
            value = value.get("command") or value.get("file_path") or next(iter(value.values()), None)
        return "" if value is None else str(value)

    if rule.tool:
        report.used(text(rule.tool), text(rule.subject), keeps_answer=rule.keeps_answer)
    if rule.answer:
        report.answer = ""
    if path := rule.answer or rule.more_answer:
        report.said(text(path))
    if rule.recovers:
        report.error = None
    if rule.error:
        report.error = text(rule.error) or "it reported an error"
    if rule.resets_at:
        report.resets_at = _amount(_at(event, rule.resets_at))
    if rule.cost and (cost := _amount(_at(event, rule.cost))) is not None:
        report.cost_usd = (report.cost_usd or 0.0) + cost
    report.out_of_money |= rule.out_of_money
    counted = {
        kind: before + int(sum(_amount(_at(event, path)) or 0 for path in getattr(rule, kind)))
        for kind, before in report.usage
    }
    report.usage = Usage(**counted)


def _at(value: Any, path: str) -> Any:
    try:
        for step in path.split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        return None
    return value


def _amount(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if 0 <= float(value) < math.inf else None
    return None
