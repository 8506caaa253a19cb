"""A GitHub Actions workflow that ticks one loop, with the least permissions that it needs."""

import json
import shlex
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib.metadata import distribution
from itertools import islice, takewhile
from pathlib import Path

import yaml

from loopctl.errors import UsageError
from loopctl.hosts.schedulers import Entry
from loopctl.spec.models import Spec
from loopctl.spec.outward import PullRequest
from loopctl.spec.timetable import GITHUB_EVENTS, slots_after
from loopctl.spec.triggers import COMMIT, TAG, Bounds, Triggers
from loopctl.triggers.world import Loop

_WAITING_IS_FINE = "test $? -eq 5  # it awaits approval"
_WITHOUT_TYPES = (
    "create",
    "delete",
    "deployment",
    "deployment_status",
    "fork",
    "gollum",
    "push",
    "status",
    "workflow_dispatch",
)


def github(entry: Entry) -> str:
    loop = entry.loop
    if Path(loop.file).is_absolute() or "${{" in shlex.join([loop.file, *entry.options]):
        raise UsageError("A workflow needs a loop file that is in the repository, and has a plain name.")
    options = replace(entry, remote="origin").options
    source = _installed_from()
    steps = [
        # A pull request must not bring its own loop file, or its own code, to the job that has the keys.
        {
            "uses": "actions/checkout@v5",
            "with": {"ref": "${{ github.event.repository.default_branch }}", "fetch-depth": 0},
        },
        {
            "name": "Install loopctl and its sandbox",
            "env": {"SOURCE": source or "${{ vars.LOOPCTL_SOURCE }}"},
            "run": 'pipx install "${SOURCE:?Set the variable LOOPCTL_SOURCE to git+URL@COMMIT}"\n'
            "sudo apt-get update -qq && sudo apt-get install -qq bubblewrap\n"
            "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\n",
        },
        {
            "name": "Run what is due",
            "env": {"GITHUB_TOKEN": "${{ github.token }}"}
            | {name: f"${{{{ secrets.{name} }}}}" for name in entry.secrets},
            "run": f"{shlex.join(['loopctl', 'tick', loop.file, *options])} || {_WAITING_IS_FINE}\n",
        },
    ]
    minutes = min(360, int(loop.spec.budget.max_time // 60) + 15)
    job = {
        "runs-on": "ubuntu-latest",
        "timeout-minutes": minutes,
        "permissions": _permissions(entry.specs),
        "steps": steps,
    }
    workflow = {"name": loop.slug, "on": _workflow_events(loop), "permissions": {}, "jobs": {"tick": job}}
    notes = [
        f"Save this as .github/workflows/{loop.slug}.yml. Add a step for whatever its checks need installed."
    ]
    notes += [] if source else ["Set the repository variable LOOPCTL_SOURCE to git+URL@COMMIT of loopctl."]
    text = yaml.dump(workflow, Dumper=_Blocks, sort_keys=False, width=200).replace("'on':", "on:", 1)
    return "".join(f"# {note}\n" for note in notes) + text


class _Blocks(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _installed_from() -> str | None:
    origin = json.loads(distribution("loopctl-cli").read_text("direct_url.json") or "{}")
    is_fetchable = "vcs_info" in origin and not origin["url"].startswith("file:")
    return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}" if is_fetchable else None


def _permissions(specs: list[Spec]) -> dict[str, str]:
    """The record is a branch, so contents are always written."""
    needs: list[tuple[str, str]] = []
    for spec in specs:
        on_pulls = bool(spec.items and spec.items.github_pulls)
        events = [] if spec.trigger == "manual" else spec.trigger.outside_events
        if spec.github:
            needs += [(scope, "read") for scope in ("issues", "pull-requests", "checks", "statuses")]
        if spec.items and (on_pulls or spec.items.github_issues):
            needs.append(("pull-requests" if on_pulls else "issues", "read"))
        if spec.github and spec.github.writes:
            about_pulls = on_pulls or any(
                name.startswith(("pull_request", "issue_comment")) for name in events
            )
            needs += [("pull-requests", "write")] if about_pulls else []
            needs += [] if on_pulls else [("issues", "write")]
        if spec.publication(PullRequest) or spec.handoff.draft_pr:
            needs.append(("pull-requests", "write"))
    return {"contents": "write", **dict(sorted(needs))}


def _workflow_events(loop: Loop) -> dict[str, object]:
    trigger = loop.trigger
    actions: dict[str, list[str]] = {}
    for kind, _, action in (name.partition(".") for name in trigger.outside_events):
        if kind in GITHUB_EVENTS:
            actions.setdefault(kind, []).append("" if kind in _WITHOUT_TYPES else action)
    events: dict[str, object] = {
        kind: {"types": given} if all(given) else {} for kind, given in actions.items()
    }
    if "workflow_run" in actions:
        events["workflow_run"] = {
            "workflows": ["*"],
            "types": [each for each in actions["workflow_run"] if each] or ["completed"],
        }
    if "push" not in actions:
        is_about_commits = COMMIT in trigger.on or trigger.is_asked_at_every_tick
        # The push that adds the loop is its first tick, after which a schedule knows its next slot.
        paths = {} if is_about_commits else {"paths": [loop.file, f".github/workflows/{loop.slug}.yml"]}
        tags = {"tags": ["**"]} if TAG in trigger.on or trigger.is_asked_at_every_tick else {}
        events["push"] = {"branches-ignore": ["loop/**", "loopctl/**"], **tags, **paths}
    waits = (
        trigger.every or trigger.after or trigger.cooldown or trigger.chains or trigger.is_asked_at_every_tick
    )
    is_emitted = any(name.partition(".")[0] not in GITHUB_EVENTS for name in trigger.outside_events)
    crons = [
        *([_in_utc(trigger)] if trigger.schedule else []),
        *([_polling(trigger)] if waits or is_emitted else []),
    ]
    return {
        **({"schedule": [{"cron": each} for each in crons]} if crons else {}),
        **events,
        "workflow_dispatch": {},
    }


def _polling(trigger: Triggers) -> str:
    seconds = trigger.every.min if isinstance(trigger.every, Bounds) else trigger.every
    step = next((step for step in (30, 20, 15, 10) if step * 60 <= (seconds or 0)), 5)
    return f"*/{step} * * * *" if seconds and seconds < 3600 else "17 * * * *"


def _in_utc(trigger: Triggers) -> str:
    """Covers every slot, in summer and in winter. A tick that comes at the other hour finds nothing due."""
    now, (_, _, days, _, weekdays) = datetime.now(UTC), (trigger.schedule or "").split()
    coming = takewhile(lambda slot: slot < now + timedelta(days=4 * 366), slots_after(trigger, now))
    slots = [slot.astimezone(UTC) for slot in islice(coming, 20_000)]
    minutes = sorted({slot.minute for slot in slots})
    gaps = (
        later - earlier
        for earlier, later in zip(minutes, [*minutes[1:], *(60 + m for m in minutes[:1])], strict=True)
    )
    minute = "*/5" if min(gaps, default=0) < 5 else ",".join(map(str, minutes))  # GitHub's shortest interval
    if minute == "*/5" or slots[-1] < now + timedelta(days=366):
        return f"{minute} * * * *"

    def field(values: set[int], size: int) -> str:
        return "*" if len(values) == size else ",".join(map(str, sorted(values)))

    day = field({slot.day for slot in slots}, 31) if weekdays == "*" and days != "*" else "*"
    weekday = field({slot.isoweekday() % 7 for slot in slots}, 7) if days == "*" else "*"
    return f"{minute} {field({slot.hour for slot in slots}, 24)} {day} * {weekday}"
