"""Rules that span keys. The main one: what a loop can publish has a check before it that could say no."""

import re
from collections.abc import Iterator
from typing import Literal

from loopctl.spec import plug_rules
from loopctl.spec.document import Route
from loopctl.spec.lint import never_fails
from loopctl.spec.metric import MetricCheck
from loopctl.spec.models import AgentCheck, HumanCheck, RunCheck, Spec
from loopctl.spec.outward import Merge

_ITEM = re.compile(r"(?<!\$)\{\{\s*item\.")

Finding = tuple[Route, Literal["error", "warning"], str]


def problems(spec: Spec) -> Iterator[Finding]:
    yield from ungated(spec, unattended=spec.trigger != "manual")
    yield from _clashes(spec)
    yield from plug_rules.problems(spec)
    if spec.publication(Merge) and not any(isinstance(check, HumanCheck) for check in spec.verification):
        yield (
            ("publish",),
            "error",
            "`merge` needs a `human` check: add `- human: Merge this?` to `verification`",
        )
    if _ITEM.search(spec.memory.file or ""):
        yield ("memory",), "error", "a loop has one memory for all its items, so its path cannot name one"
    if not spec.items and _ITEM.search(spec.model_dump_json()):
        yield ("goal",), "warning", "`{{ item.… }}` is used, and with no `items` only triage can bring one"
    if not spec.triage:
        return
    for name, route in spec.triage.routes.items():
        if route in spec.triage.routed_files and not route.endswith((".yaml", ".yml")):
            yield (
                ("triage", "routes", name),
                "error",
                "a route is `skip`, `work`, or a loop file ending in .yaml",
            )
    if "work" in spec.triage.routes.values() and all(isinstance(c, RunCheck) for c in spec.verification):
        yield ("triage",), "warning", "no check reads the criteria that triage writes: add an `agent` check"


def _clashes(spec: Spec) -> Iterator[Finding]:
    """Shapes of loop that cannot be combined."""
    is_parallel = spec.items and spec.items.parallel > 1
    writes = spec.github and spec.github.writes
    if sum(isinstance(check, MetricCheck) for check in spec.verification) > 1:
        yield ("verification",), "error", "a loop has one `metric`: make the others `run` checks with a limit"
    if spec.metric and is_parallel:
        yield ("items", "parallel"), "error", "items that run at once would disturb each other's `metric`"
    if spec.metric and spec.checklist:
        yield (
            ("items", "checklist"),
            "error",
            "a `metric` cannot tick a box: make it a `run` check with a limit",
        )
    if spec.checklist and is_parallel:
        yield ("items", "parallel"), "error", "a checklist's items build on each other, so they go one by one"
    if spec.maker.debate and (
        writes or any(name in spec.tools for name in ("write_file", "edit_file", "bash"))
    ):
        yield ("tools",), "warning", "debaters only read, so the tools that write are not used"


def ungated(spec: Spec, *, unattended: bool) -> Iterator[Finding]:
    if any(isinstance(check, AgentCheck | HumanCheck) for check in spec.verification):
        return
    commands = [check for check in spec.verification if isinstance(check, RunCheck)]
    strict = [check for check in commands if check.report or not never_fails(check.run)]
    severity: Literal["error", "warning"] = "error" if unattended else "warning"
    if spec.publish and not strict and not spec.metric:
        yield (
            ("publish",),
            severity,
            "this loop publishes, and none of its checks could refuse: add one that can fail",
        )
    if spec.stages_writes and not any("LOOPCTL_EFFECTS" in check.run for check in strict):
        yield (
            ("tools",),
            severity,
            f"this loop writes to {'GitHub' if spec.github and spec.github.writes else 'an MCP server'}, "
            "and no check reads those writes, so none could refuse them: "
            "add an `agent` or `human` check, or a command that reads $LOOPCTL_EFFECTS",
        )
