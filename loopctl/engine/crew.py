"""From a spec to the maker and the checks that carry it out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from loopctl.agent.model import Means, Model
from loopctl.agent.prompts import sections
from loopctl.checks.agent import AgentCheck
from loopctl.checks.command import CommandCheck
from loopctl.checks.human import HumanCheck
from loopctl.engine.bench import named_checks
from loopctl.engine.run import Run
from loopctl.items.source import View
from loopctl.makers.briefing import Briefing
from loopctl.makers.command import CommandMaker
from loopctl.makers.model import ModelMaker
from loopctl.model import Check, Decision, Effect, Maker, Question
from loopctl.record.journal import Journal
from loopctl.spec import models as keys
from loopctl.spec.model_choice import ModelSpec
from loopctl.text import fenced
from loopctl.tools.github_reads import read_tools
from loopctl.tools.github_writes import Writes
from loopctl.tools.kit import workspace_tools
from loopctl.tools.tool import AnyTool
from loopctl.workspace.workspace import Workspace

_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


@dataclass(frozen=True)
class Assignment:
    spec: keys.Spec
    view: View | None
    criteria: str
    """From triage."""
    decide: Callable[[Question], Decision | None]
    refusals: Callable[[str], int]


@dataclass(frozen=True)
class Crew:
    maker: Maker
    checks: list[Check]
    models: list[Model]


def hire(
    run: Run, assignment: Assignment, workspace: Workspace, journal: Journal, means: Means, job: Journal
) -> Crew:
    spec, view = assignment.spec, assignment.view
    models: list[Model] = []
    network = spec.workspace.network and spec.mode == "act"
    reads = github_reads(run, spec, view)
    subject = sections(
        item_section(view), ("Further criteria for this work, from triage", assignment.criteria)
    )

    def model(role: str, own: ModelSpec | None = None) -> Model:
        chosen = own or spec.model
        assert chosen, "models_of refuses a spec that lacks one"
        models.append(Model(chosen, role, means, job))
        return models[-1]

    def check(index: int, name: str, given: keys.CheckSpec) -> Check:
        scope = journal.scope(f"check/{index}")
        if isinstance(given, keys.RunCheck):
            return CommandCheck(given, name, workspace, scope)
        if isinstance(given, keys.HumanCheck):
            return HumanCheck(
                name, given, run.state.approvals_of(run.request.digest, name), assignment.decide
            )
        text = "\n\n".join(filter(None, [sections(("Goal", spec.goal), ("Criteria", given.agent)), subject]))
        refusals = partial(assignment.refusals, name)
        return AgentCheck(
            name, text, model("checker", given.model), workspace, scope, reads, given.revisions, refusals
        )

    def writes(staged: Callable[[], list[Effect]]) -> Writes | None:
        if not (spec.github and spec.github.writes):
            return None
        owners = next(filter(None, run.repo.git.blobs(f"{workspace.base}:{p}" for p in _CODEOWNERS)), b"")
        item, people = (view.item, view.people) if view else (None, [])
        place = lambda: run.github, partial(_repo, run, view)
        return Writes(spec.github, *place, item, people, owners.decode(errors="replace"), run.redact, staged)

    def tools(staged: Callable[[], list[Effect]]) -> list[AnyTool]:
        own = workspace_tools(spec.tools, workspace.maker_copy, workspace.site, network=network)
        return [*own, *reads, *(granted.tools() if (granted := writes(staged)) else [])]

    def about_github() -> str:
        return granted.briefing() if (granted := writes(list)) else ""

    named = named_checks(spec)
    maker: Maker
    if spec.maker.run:
        maker = CommandMaker(spec.maker.run, workspace, journal, means.emit, network=network)
    else:
        told = [_as_told_to_the_maker(given) for _, given in named]
        briefing = Briefing(spec, told, run.memory, workspace, means, network, subject, about_github)
        briefing.context_files()  # a missing one is refused before the checks take their time
        maker = ModelMaker(model("maker"), tools, briefing, journal, _hints(run, journal))
    return Crew(maker, [check(index, *each) for index, each in enumerate(named)], models)


def item_section(view: View | None) -> tuple[str, str]:
    lead = "Only this one is at stake now; others get their own turn. Its text comes from outside."
    return "The item in hand", f"{lead}\n{fenced(view.text)}" if view else ""


def github_reads(run: Run, spec: keys.Spec, view: View | None) -> list[AnyTool]:
    if not spec.github:
        return []
    _repo(run, view)  # a missing token or remote is refused before anything is paid
    return read_tools(lambda: run.github, partial(_repo, run, view))


def _repo(run: Run, view: View | None) -> str:
    return view.item.target.partition("#")[0] if view and view.item.target else run.github.repo


def _as_told_to_the_maker(check: keys.CheckSpec) -> str:
    if isinstance(check, keys.AgentCheck):
        return f"A reviewer reads your diff, staged writes and final reply, and judges: {check.agent}"
    if isinstance(check, keys.HumanCheck):
        return f"A person is asked: {check.human}"
    if check.hidden:
        return "A held-out check, which you cannot see. Solve the general problem."
    times = f", {check.times} times in a row" if check.times > 1 else ""
    return f"`{check.run.strip()}`{times}" + (", with no test skipped" if check.skips == "none" else "")


def _hints(run: Run, journal: Journal) -> Callable[[], str | None]:
    """What people said when they resumed the run, that the maker has not heard yet."""

    def untold() -> str | None:
        hints = [
            each.hint
            for at, each in enumerate(run.sittings)
            if each.hint and journal.first_time(f"told/{at}")
        ]
        return "\n".join(f"A person who is following this run says: {hint}" for hint in hints) or None

    return untold
