"""One piece of work, the run's only one or an item: what it is, and how far it has come."""

from dataclasses import dataclass, field, replace

from loopctl.adapters.issues import marker
from loopctl.agent.model import Model
from loopctl.effects.pulls import Pulls
from loopctl.engine import bench
from loopctl.engine.due import Task
from loopctl.engine.run import Run
from loopctl.events import AboutItem, Event, Notice
from loopctl.items.source import View
from loopctl.model import Base, Candidate, Item, Verdict, Work
from loopctl.receipt import Classification
from loopctl.record.journal import Text
from loopctl.spec.model_choice import ModelSpec
from loopctl.spec.models import RunCheck, Spec
from loopctl.text import digest, slug
from loopctl.workspace.workspace import Workspace


@dataclass
class Attempt:
    turn: int
    candidate: Candidate
    verdicts: list[Verdict] = field(default_factory=list)


class Job:
    def __init__(self, run: Run, task: Task | None = None, slot: int = 0) -> None:
        self.run = run
        self.task = task
        self.id = task.item.id if task else ""
        self.journal = run.journal.scope(f"item {slug(self.id)}" if task else "work")
        self.label = f"{run.id}-{slug(self.id)}" if task else run.id
        self.spec: Spec = run.spec
        self.view: View | None = None
        self.triage: Classification | None = None
        self.base: Base | None = None
        self.workspace: Workspace | None = None
        self.baseline: list[Verdict] = []
        self.attempts: list[Attempt] = []
        self._slot = slot

    @property
    def item(self) -> Item | None:
        return self.view.item if self.view else None

    @property
    def branch(self) -> str:
        return f"loop/{self.run.spec.slug}/{self.label}"

    @property
    def verdicts(self) -> list[Verdict]:
        """The latest word from the checks."""
        return next((each.verdicts for each in reversed(self.attempts) if each.verdicts), self.baseline)

    @property
    def candidate(self) -> Candidate | None:
        return self.attempts[-1].candidate if self.attempts else None

    @property
    def observed(self) -> bool:
        is_approved = self.candidate and self.run.has_approved(self.id, self.candidate.digest)
        return self.spec.mode == "observe" and not is_approved

    @property
    def only_applies_a_proposal(self) -> bool:
        decision = self.run.sitting.decision
        return self.spec.mode == "observe" and bool(decision and decision.approved)

    @property
    def commands_decide_alone(self) -> bool:
        """Then a green baseline leaves a model nothing to do that anything could verify."""
        spec = self.spec
        commands = [check.run for check in spec.verification if isinstance(check, RunCheck)]
        if len(commands) < len(spec.verification) or spec.maker.run or (spec.github and spec.github.writes):
            return False
        # A green suite says nothing about an item that it never looks at.
        return not self.task or any("LOOPCTL_ITEM" in command for command in commands)

    def emit(self, event: Event) -> None:
        self.run.emit(AboutItem(self.id, event) if self.task else event)

    def marker(self, *what: object) -> str:
        """The same in every run, and every clone, that is about the same work."""
        return marker(digest(repr([self.run.spec.slug, self.id, *what])))

    def pulls(self) -> Pulls:
        return Pulls(self.run.github, self.run.repo, self.marker("pull request"), self.marker("draft"))

    def model(self, role: str, own: ModelSpec | None = None) -> Model:
        chosen = own or self.spec.model
        assert chosen, "models_of refuses a spec that lacks one"
        means = replace(self.run.means, emit=self.emit, item=self.id or None, budget=self.spec.budget)
        return Model(chosen, role, means, self.journal)

    def open_workspace(self, base: Base, *, owner: str = "") -> Workspace:
        run = self.run
        site = bench.make_site(
            run.repo, run.spec.slug, run.request, self.spec, base, run.clock, run.redact, self.item
        )
        return Workspace(site, base.commit, self._slot, owner)

    def snapshot(self, work: Work) -> Candidate:
        assert self.workspace
        candidate = self.workspace.snapshot().model_copy(update=dict(self.run.redact.record(work)))
        self.journal.put("tree", Text(text=candidate.tree))
        for sentence in candidate.undone:
            self.emit(Notice(sentence, warning=True))
        return candidate

    def was_reported(self, scope: str) -> bool:
        """Whether the job has ended, in front of a person, since anything in `scope` happened."""
        last = max((entry.line for _, entry in self.journal.scope(scope).entries()), default=0)
        return any(entry.line > last for _, entry in self.journal.scope("ending").entries())
