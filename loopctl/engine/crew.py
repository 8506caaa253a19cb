"""From a job's spec to the maker and the checks that carry it out."""

from collections.abc import Callable
from functools import partial

from loopctl.agent.prompts import sections
from loopctl.checks.agent import AgentCheck
from loopctl.checks.command import CommandCheck
from loopctl.checks.human import HumanCheck
from loopctl.engine.bench import named_checks
from loopctl.engine.job import Job
from loopctl.makers.briefing import Briefing
from loopctl.makers.command import CommandMaker
from loopctl.makers.model import ModelMaker
from loopctl.model import Check, Decision, Effect, Maker, Question
from loopctl.record.journal import Journal
from loopctl.spec import models as keys
from loopctl.text import fenced
from loopctl.tools.github_reads import read_tools
from loopctl.tools.github_writes import Writes
from loopctl.tools.kit import workspace_tools
from loopctl.tools.tool import AnyTool
from loopctl.workspace.workspace import Workspace

_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


def hire_maker(job: Job, workspace: Workspace) -> Maker:
    spec = job.spec
    network = spec.workspace.network and spec.mode == "act"
    if spec.maker.run:
        return CommandMaker(spec.maker.run, workspace, job.journal, job.emit, network=network)

    model, writes = job.model("maker"), _github_writes(job, workspace)
    told = [_as_told_to_the_maker(given) for _, given in named_checks(spec)]
    briefing = Briefing(spec, told, job.run.memory, workspace, model.means, network, subject(job), writes)
    briefing.context_files()  # a missing one is refused before the checks take their time

    def tools(staged: Callable[[], list[Effect]]) -> list[AnyTool]:
        own = workspace_tools(spec.tools, workspace.maker_copy, workspace.site, network=network)
        return [*own, *github_reads(job), *(writes.tools(staged) if writes else [])]

    return ModelMaker(model, tools, briefing, job.journal, partial(_untold_hints, job))


def hire_checks(job: Job, workspace: Workspace, journal: Journal) -> list[Check]:
    def hire(name: str, given: keys.CheckSpec, scope: Journal) -> Check:
        if isinstance(given, keys.RunCheck):
            return CommandCheck(given, name, workspace, scope)
        if isinstance(given, keys.HumanCheck):
            approvals = job.run.state.approvals_of(job.run.request.digest, name)
            return HumanCheck(name, given, approvals, partial(_decision, job))
        if job.view:  # a review of the item as it was must not be replayed for the item as it is
            scope = scope.scope(f"of {job.view.essence[:10]}")
        assignment = f"{sections(('Goal', job.spec.goal), ('Criteria', given.agent))}\n\n{subject(job)}"
        model, refusals = job.model("checker", given.model), partial(_refusals, job, name)
        return AgentCheck(
            name, assignment.strip(), model, workspace, scope, github_reads(job), given.revisions, refusals
        )

    named = enumerate(named_checks(job.spec))
    return [hire(name, given, journal.scope(f"check/{index}")) for index, (name, given) in named]


def subject(job: Job) -> str:
    """What every role is told of the item, and of what triage asks for."""
    item = ""
    if job.task and job.view:
        again = f" It was handled before, and is back because {job.task.because}." if job.task.because else ""
        item = (
            f"Only this one is at stake now; others get their own turn.{again} Its text comes from outside.\n"
            + fenced(job.view.text)
        )
    criteria = job.triage.criteria if job.triage else ""
    return sections(("The item in hand", item), ("Criteria from triage, on top of the others", criteria))


def github_reads(job: Job) -> list[AnyTool]:
    return read_tools(job.run.github, github_repo(job)) if job.spec.github else []


def _github_writes(job: Job, workspace: Workspace) -> Writes | None:
    run, grants = job.run, job.spec.github
    if not (grants and grants.writes):
        return None

    def codeowners() -> str:
        files = run.repo.git.blobs(f"{workspace.base}:{path}" for path in _CODEOWNERS)
        return next(filter(None, files), b"").decode(errors="replace")

    rules = run.once(f"codeowners {workspace.base}", codeowners)
    people = job.view.people if job.view else []
    return Writes(grants, run.github, github_repo(job), job.item, people, rules, run.redact)


def github_repo(job: Job) -> str:
    return job.item.target.partition("#")[0] if job.item and job.item.target else job.run.github.repo


def _as_told_to_the_maker(check: keys.CheckSpec) -> str:
    if isinstance(check, keys.AgentCheck):
        return f"A reviewer reads your diff, staged writes and final reply, and judges: {check.agent}"
    if isinstance(check, keys.HumanCheck):
        return f"A person is asked: {check.human}"
    if check.hidden:
        return "A held-out check, which you cannot see. Solve the general problem."
    times = f", {check.times} times in a row" if check.times > 1 else ""
    return f"`{check.run.strip()}`{times}" + (", with no test skipped" if check.skips == "none" else "")


def _untold_hints(job: Job) -> str | None:
    """What people said when they resumed the run, that the maker has not heard yet."""
    sittings = enumerate(job.run.sittings)
    hints = [each.hint for at, each in sittings if each.hint and job.journal.first_time(f"told/{at}")]
    return "\n".join(f"A person who is following this run says: {hint}" for hint in hints) or None


def _refusals(job: Job, check: str) -> int:
    return sum(each.name == check and not each.passed for tried in job.attempts for each in tried.verdicts)


def _decision(job: Job, question: Question) -> Decision | None:
    """One that was given on the command line, or else that of the person at the terminal."""
    run = job.run
    if decision := run.decision_on(job.id, question.candidate, question.check):
        return decision
    is_alone = not run.spec.items or run.spec.items.parallel == 1
    if not (run.host.ask and is_alone and job.spec.mode == "act" and job.candidate and job.workspace):
        return None
    with run.clock.paused():
        return run.host.ask(question, job.candidate, job.workspace.diff(job.candidate.tree))
