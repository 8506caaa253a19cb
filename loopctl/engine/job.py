"""One piece of work, the run's only one or an item, and its journalled steps. loop.py orders them."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from loopctl.adapters.issues import marker
from loopctl.checks.human import HumanCheck, verdict_from
from loopctl.effects.one_shot import notifier
from loopctl.engine import bench
from loopctl.engine.crew import Assignment, Crew, hire
from loopctl.engine.run import Run
from loopctl.engine.starting import choose_base, pulls_for
from loopctl.events import AboutItem, Busy, Event, Judged, Notice, TurnStarted
from loopctl.items.source import View
from loopctl.model import Base, Candidate, Data, Decision, Item, Mark, Question, Verdict, Work
from loopctl.receipt import Classification, Confinement
from loopctl.record.journal import Journal, Text
from loopctl.spec.models import RunCheck, Spec
from loopctl.spec.outward import Merge, Notify, PullRequest
from loopctl.text import digest, slug
from loopctl.workspace.workspace import Workspace

_NOTHING_TO_SAY = re.compile(r"\W*($|no changes?\b|nothing (new |left )?(to|need))", re.IGNORECASE)


class Task(Data):
    """An item that is due, with what the record said of it then."""

    item: Item
    because: str | None = None
    previous_run: str | None = None
    episode: int = 0
    failures: int = 0
    mark: Mark = Mark()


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
        self.means = replace(run.means, emit=self.emit, item=self.id or None)
        self.spec: Spec = run.spec
        self.view: View | None = None
        self.triage: Classification | None = None
        self.base: Base | None = None
        self.workspace: Workspace | None = None
        self.baseline: list[Verdict] = []
        self.attempts: list[Attempt] = []
        self._slot = slot
        self._crew: Crew

    def emit(self, event: Event) -> None:
        self.run.emit(AboutItem(self.id, event) if self.task else event)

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
        only_commands = all(isinstance(check, RunCheck) for check in self.spec.verification)
        return only_commands and not self.spec.maker.run and not self.task

    def marker(self, *what: object) -> str:
        """The same in every run, and every clone, that is about the same work."""
        return marker(digest(repr([self.run.spec.slug, self.id, *what])))

    # The steps

    def open_workspace(self, base: Base, *, owner: str = "") -> Workspace:
        run, item = self.run, self.view.item if self.view else None
        site = bench.make_site(
            run.repo, run.spec.slug, run.request, self.spec, base, run.clock, run.redact, item
        )
        return Workspace(site, base.commit, self._slot, owner)

    def find_base(self, key: str) -> Base:
        pulls = partial(pulls_for, self.run, self.marker)
        return self.journal.step(key, Base, lambda: choose_base(self.run, self.spec, pulls))

    def prepare(self) -> None:
        run = self.run
        self.base = self.find_base("base")
        workspace = self.open_workspace(self.base, owner=self.label)
        if tree := workspace.abandoned_tree():
            self.journal.put("tree", Text(text=tree))
        workspace.start_tree = (self.journal.get("tree", Text) or Text(text=workspace.base_tree)).text
        self.workspace = workspace
        if bench.runs_commands(self.spec):
            sandbox = Confinement(name=workspace.site.sandbox.name, gaps=workspace.site.sandbox.gaps)
            run.once(f"sandbox {sandbox.name}", partial(_announce, run, sandbox))
        if self.spec.mode == "act":
            run.once("branch", partial(run.repo.require_branch_room, f"loop/{run.spec.slug}/{run.id}"))
            notified = [each.notify for each in self.spec.publish if isinstance(each, Notify)]
            for variable in filter(None, [*notified, self.spec.handoff.notify]):
                run.once(f"notify {variable}", partial(notifier, variable))
        self._crew = self._hire(workspace, self.journal)

    def run_baseline(self) -> list[Verdict]:
        for index, check in enumerate(self._crew.checks):
            verdict = self._verdict(f"baseline/{index}", check.name, check.baseline, baseline=True)
            self.baseline += [verdict] if verdict else []
            if verdict and verdict.verdict == "error":
                break
        return self.baseline

    def has_made(self, turn: int) -> bool:
        return f"turn/{turn}/candidate" in self.journal

    def make(self, turn: int) -> Candidate:
        if not self.has_made(turn):
            for model in self._crew.models:  # the checker's too: its failure would waste the maker's work
                model.require_ready()
            self.journal.put("turns", Text(text=str(turn)))
            self.emit(TurnStarted(turn, self.spec.budget.max_turns))
        work = self._crew.maker.make(turn, self.verdicts, self.candidate)
        candidate = self.journal.step(f"turn/{turn}/candidate", Candidate, lambda: self.snapshot(work))
        self.attempts.append(Attempt(turn, candidate))
        return candidate

    def snapshot(self, work: Work) -> Candidate:
        assert self.workspace
        candidate = self.workspace.snapshot().model_copy(update=dict(self.run.redact.record(work)))
        self.journal.put("tree", Text(text=candidate.tree))
        for sentence in candidate.undone:
            self.emit(Notice(sentence, warning=True))
        return candidate

    def judge(self, turn: int) -> list[Verdict]:
        """The checks in order, up to the first that does not pass."""
        attempt = self.attempts[turn - 1]
        for index, check in enumerate(self._crew.checks):
            if (
                isinstance(check, HumanCheck)
                and attempt.verdicts
                and not self.brings_something_new(attempt.candidate)
            ):
                continue  # there is nothing to approve
            judge = partial(check.judge, attempt.candidate, tuple(attempt.verdicts))
            verdict = self._verdict(f"turn/{turn}/verdict/{index}", check.name, judge)
            assert verdict
            attempt.verdicts.append(verdict)
            if not verdict.passed:
                break
        return attempt.verdicts

    def brings_something_new(self, candidate: Candidate) -> bool:
        """An answer is a result only if a check read it, and it is neither the last one nor "no change"."""
        spec = self.spec
        if candidate.changes or candidate.effects:
            return True
        if (spec.github and spec.github.writes) or spec.publication(PullRequest) or spec.publication(Merge):
            return False  # what this loop delivers is not its answer
        is_read = any(not isinstance(c, RunCheck) or "LOOPCTL_ANSWER" in c.run for c in spec.verification)
        is_repeated = not self.task and digest(candidate.answer) == self.run.state.answer_digest
        return is_read and not is_repeated and not _NOTHING_TO_SAY.match(candidate.answer)

    def second_look(self, turn: int) -> Verdict | None:
        """What can overtake a candidate that has passed: a person's rejection, or their work on the item."""
        attempt, key = self.attempts[turn - 1], f"turn/{turn}/overtaken"
        if key not in self.journal and "effects" not in self.journal:
            decision = self.run.decision_on(self.id, attempt.candidate.digest, None)
            if decision and not decision.approved:
                self._verdict(key, "approval", lambda: verdict_from("approval", decision))
            elif self.view and not self.observed:
                self._verdict(key, "the item", self._item_changed)
        if verdict := self.journal.get(key, Verdict):
            attempt.verdicts.append(verdict)
            self.view = self.journal.get("view/latest", View) or self.view
        return verdict

    def _item_changed(self) -> Verdict | None:
        assert self.view
        self.run.clock.check()
        now = self.run.source.view(self.view.item)
        if now.essence == self.view.essence and not now.gone:
            return None
        self.journal.put("view/latest", now)
        reason = "A person changed the item after it was read, so the proposal may no longer fit."
        return Verdict(name="the item", kind="human", verdict="revise", reason=reason, feedback=now.text)

    def objection_to_merge(self, tip: str, tree: str) -> Verdict | None:
        """All checks but the person's, on the merged tree, with the moved branch as their base."""
        assert self.candidate
        workspace = self.open_workspace(Base(commit=tip, source=tip))
        merged = self.candidate.model_copy(update={"tree": tree, "changes": workspace.changes(tree)})
        verdicts: list[Verdict] = []
        for index, check in enumerate(self._hire(workspace, self.journal.scope(f"merge/{tip}")).checks):
            judge = partial(check.judge, merged, tuple(verdicts))
            if not isinstance(check, HumanCheck):
                verdicts += filter(None, [self._verdict(f"merge/{tip}/verdict/{index}", check.name, judge)])
                if not verdicts[-1].passed:
                    return verdicts[-1]
        return None

    def was_reported(self, scope: str) -> bool:
        """Whether the job has ended, in front of a person, since anything in `scope` happened."""
        last = max((entry.line for _, entry in self.journal.scope(scope).entries()), default=0)
        return any(entry.line > last for _, entry in self.journal.scope("ending").entries())

    def _hire(self, workspace: Workspace, journal: Journal) -> Crew:
        def refusals(name: str) -> int:
            return sum(v.name == name and not v.passed for each in self.attempts for v in each.verdicts)

        criteria = self.triage.criteria if self.triage else ""
        assignment = Assignment(self.spec, self.view, criteria, self._decide, refusals)
        return hire(
            self.run,
            assignment,
            workspace,
            journal,
            replace(self.means, budget=self.spec.budget),
            self.journal,
        )

    def _decide(self, question: Question) -> Decision | None:
        run = self.run
        if decision := run.decision_on(self.id, question.candidate, question.check):
            return decision
        is_alone = not run.spec.items or run.spec.items.parallel == 1
        if not (run.host.ask and is_alone and self.spec.mode == "act" and self.candidate and self.workspace):
            return None
        with run.clock.paused():
            return run.host.ask(question, self.candidate, self.workspace.diff(self.candidate.tree))

    def _verdict(
        self, key: str, name: str, ask: Callable[[], Verdict | None], *, baseline: bool = False
    ) -> Verdict | None:
        if stored := self.journal.get(key, Verdict):
            return stored
        self.emit(Busy(f"checking {name}"))
        started = time.monotonic()
        if not (verdict := ask()):
            return None
        timed = verdict.model_copy(update={"seconds": round(time.monotonic() - started, 2)})
        verdict = self.run.redact.record(timed)
        if verdict.verdict != "error":  # that is worth asking again after a resume
            self.journal.put(key, verdict)
        self.emit(Judged(verdict, baseline))
        return verdict


def _announce(run: Run, sandbox: Confinement) -> None:
    recorded = run.journal.get("sandbox", Confinement)
    if not recorded or recorded.name != "none":  # the receipt names the weakest that was used
        run.journal.put("sandbox", sandbox)
    run.emit(Notice(" ".join([f"Sandbox: {sandbox.name}.", *sandbox.gaps]), warning=sandbox.name == "none"))
