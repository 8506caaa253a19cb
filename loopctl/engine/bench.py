"""A workspace with a spec's command checks on it: what runs, audits and `verify` all judge with."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from loopctl.checks.command import CommandCheck
from loopctl.checks.verifier import held_out_paths
from loopctl.clock import Clock
from loopctl.engine.request import Request
from loopctl.model import Base, Item
from loopctl.record.journal import Journal
from loopctl.record.memory_file import FOLDER, memory_path
from loopctl.record.runs import Runs
from loopctl.record.store import Record
from loopctl.redaction import Redactor
from loopctl.spec.metric import MetricCheck
from loopctl.spec.models import AgentCheck, CheckSpec, RunCheck, Spec, item_variable
from loopctl.text import one_line
from loopctl.workspace.base import base_as_seen, base_at
from loopctl.workspace.bounds import Bounds, copied_files
from loopctl.workspace.repository import Repository
from loopctl.workspace.sandbox import sandbox_for
from loopctl.workspace.workspace import Site, Workspace

_MAX_ITEM_VARIABLES = 50
_VARIABLE_CHARACTERS = 4000  # the whole item is in the file that $LOOPCTL_ITEM names


@dataclass(frozen=True)
class Bench:
    spec: Spec
    workspace: Workspace
    checks: list[tuple[RunCheck, CommandCheck]]


@contextmanager
def open_bench(repo: Repository, request: Request, clock: Clock) -> Iterator[Bench]:
    """For judging with no maker and no record. The base is `request.base`, or the files the user sees."""
    spec = request.spec()
    redact = redactor(repo, spec)
    folder = f"{spec.slug}+bench"  # apart from the loop's runs, which may be going on
    with Runs(Record(repo)).turn_of(folder):
        base = choose_base(repo, request, spec, redact)
        workspace = Workspace(make_site(repo, folder, request, spec, base, clock, redact), base.commit)
        journal = Journal.in_memory()
        checks = [
            (check, CommandCheck(check, name, workspace, journal.scope(str(index))))
            for index, (name, check) in enumerate(named_checks(spec))
            if isinstance(check, RunCheck)
        ]
        yield Bench(spec, workspace, checks)


def redactor(repo: Repository, *specs: Spec) -> Redactor:
    """Knows the variables that the specs name for secrets, whatever they are called."""
    names: list[str | None] = []
    for spec in specs:
        models = [*spec.models, spec.triage and spec.triage.model, *(model for _, model in spec.roles)]
        names += [model.api_key_env for model in models if model]
        names += [*spec.notify_variables, *spec.publish_variables]
        names += [name for server in spec.mcp_servers for name in server.variables]
        names += [spec.items.feeds.model.api_key_env] if spec.items and spec.items.feeds else []
        names += spec.maker.cli.env if spec.maker.cli else []
    redact = Redactor.for_checkout(repo.root, filter(None, names))
    for spec in (each for each in specs if each.maker.cli):
        from loopctl.makers.coding_agent.agent import Agent

        Agent(spec).keep_login_secret(redact)
    return redact


def own_files(request: Request, spec: Spec) -> tuple[str, ...]:
    return *request.files, Path(memory_path(spec)).as_posix(), FOLDER


def choose_base(repo: Repository, request: Request, spec: Spec, redact: Redactor) -> Base:
    if request.base:
        return base_at(repo, request.base, own_files(request, spec))
    return base_as_seen(repo, own_files(request, spec), redact)


def runs_commands(spec: Spec) -> bool:
    has_checks = any(isinstance(check, RunCheck) for check in spec.verification)
    has_program = spec.maker.run or spec.maker.cli
    return bool(has_checks or has_program or spec.metric or spec.workspace.setup or "bash" in spec.tools)


def make_site(
    repo: Repository,
    folder: str,
    request: Request,
    spec: Spec,
    base: Base,
    clock: Clock,
    redact: Redactor,
    item: Item | None = None,
) -> Site:
    commands = [check for check in spec.verification if isinstance(check, RunCheck)]
    held_out: set[str] = set()
    if spec.workspace.hidden or any(check.hidden for check in commands):
        # The loop file says what is hidden, and how it is checked.
        tree = repo.tree_id(base.commit)
        files = [*repo.entries(tree), *copied_files(spec.workspace, repo.root)]
        named = held_out_paths(commands, files, lambda p: repo.git.blobs([f"{tree}:{p}"])[0])
        held_out = {*request.files, *named}
    event = request.event
    env = {
        "LOOPCTL_LOOP": spec.name,
        "LOOPCTL_RUN": request.run,
        "LOOPCTL_DATE": request.started_at.date().isoformat(),
        **spec.input_variables,
        **(event.variables if event else {}),
    }
    for name, value in [*islice(item.fields.items(), _MAX_ITEM_VARIABLES), ("id", item.id)] if item else ():
        text = value if isinstance(value, str) else json.dumps(value)
        env[item_variable(name)] = text[:_VARIABLE_CHARACTERS].replace("\0", "")
    return Site(
        repo=repo,
        loop=folder,
        bounds=Bounds(
            spec.workspace, (*own_files(request, spec), *filter(None, [spec.checklist])), frozenset(held_out)
        ),
        sandbox=sandbox_for(spec.workspace.sandbox if runs_commands(spec) else "none"),
        clock=clock,
        redact=redact,
        env=env,
        files=(event.files if event else {}) | ({"LOOPCTL_ITEM": json.dumps(item.fields)} if item else {}),
    )


def named_checks(spec: Spec) -> list[tuple[str, CheckSpec]]:
    """The checks in order, under names that are safe to show the maker."""
    checks = list(spec.verification)
    commands = [(at, check) for at, check in enumerate(checks) if isinstance(check, RunCheck)]
    if spec.workspace.hidden and commands and not any(check.hidden for _, check in commands):
        # A check whose output the maker reads never has the hidden files, so each runs again with them.
        after = commands[-1][0] + 1
        checks[after:after] = [check.model_copy(update={"hidden": True}) for _, check in commands]

    names: list[str] = []
    for position, check in enumerate(checks, 1):
        if isinstance(check, RunCheck):
            name = f"held-out check {position}" if check.hidden else check.name or one_line(check.run, 80)
        elif isinstance(check, MetricCheck):
            name = check.name or one_line(check.metric, 80)
        else:
            name = check.name or ("review" if isinstance(check, AgentCheck) else "approval")
        names.append(f"{name} {position}" if name in names else name)
    return list(zip(names, checks, strict=True))
