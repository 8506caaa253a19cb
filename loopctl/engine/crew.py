"""From a spec to the maker and the checks that carry it out."""

from collections.abc import Callable
from dataclasses import dataclass

from loopctl.agent.model import Model
from loopctl.checks.agent import AgentCheck
from loopctl.checks.command import CommandCheck
from loopctl.engine.bench import named_checks
from loopctl.engine.run import Run
from loopctl.makers.briefing import Briefing
from loopctl.makers.command import CommandMaker
from loopctl.makers.model import ModelMaker
from loopctl.model import Check, Maker
from loopctl.record.journal import Journal
from loopctl.spec.models import CheckSpec, ModelSpec, RunCheck, Spec
from loopctl.tools.kit import workspace_tools
from loopctl.workspace.workspace import Workspace


@dataclass(frozen=True)
class Crew:
    maker: Maker
    checks: list[Check]
    models: list[Model]


def hire(run: Run, spec: Spec, workspace: Workspace, journal: Journal) -> Crew:
    models: list[Model] = []
    network = spec.workspace.network and not run.observed

    def model(role: str, own: ModelSpec | None = None) -> Model:
        chosen = own or spec.model
        assert chosen, "models_of refuses a spec that lacks one"
        models.append(Model(chosen, role, run.means, journal))
        return models[-1]

    def check(index: int, name: str, given: CheckSpec) -> Check:
        scope = journal.scope(f"check/{index}")
        if isinstance(given, RunCheck):
            return CommandCheck(given, name, workspace, scope)
        return AgentCheck(name, spec.goal, given.agent, model("checker", given.model), workspace, scope)

    named = named_checks(spec)
    maker: Maker
    if spec.maker.run:
        maker = CommandMaker(spec.maker.run, workspace, journal, run.emit, network=network)
    else:
        told = [_as_told_to_the_maker(given) for _, given in named]
        briefing = Briefing(spec, told, run.memory, workspace, run.means, network)
        briefing.context_files()  # a missing one is refused before the checks take their time
        tools = workspace_tools(spec.tools, workspace.maker_copy, workspace.site, network=network)
        maker = ModelMaker(model("maker"), tools, briefing, journal, _resume_notes(run, journal))
    return Crew(maker, [check(index, *each) for index, each in enumerate(named)], models)


def _as_told_to_the_maker(check: CheckSpec) -> str:
    if not isinstance(check, RunCheck):
        return f"A reviewer reads your diff and your final reply, and judges: {check.agent}"
    if check.hidden:
        return "A held-out check, which you cannot see. Solve the general problem."
    times = f", {check.times} times in a row" if check.times > 1 else ""
    return f"`{check.run.strip()}`{times}" + (", with no test skipped" if check.skips == "none" else "")


def _resume_notes(run: Run, journal: Journal) -> Callable[[], str | None]:
    """What the maker has not yet been told about the resumes of this run."""

    def notes() -> str | None:
        sittings = enumerate(run.sittings[1:], 1)
        untold = [sitting for number, sitting in sittings if journal.first_time(f"told/{number}")]
        hints = [f"A person who is following this run says: {each.hint}" for each in untold if each.hint]
        return "\n".join(hints) or None

    return notes
