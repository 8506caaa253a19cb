"""The steps of a job. Each is journalled, and returns its stored result in a replay. loop.py orders them."""

import re
import time
from collections.abc import Callable
from functools import partial

from loopctl.checks.human import HumanCheck, verdict_from
from loopctl.engine.crew import hire_checks, hire_maker
from loopctl.engine.job import Attempt, Job
from loopctl.engine.request import models_of
from loopctl.engine.starting import set_up
from loopctl.events import Busy, Judged, TurnStarted
from loopctl.items.source import View
from loopctl.model import Base, Candidate, Verdict
from loopctl.record.journal import Text
from loopctl.spec.models import RunCheck
from loopctl.spec.outward import Merge, PullRequest
from loopctl.text import digest

_NOTHING_TO_SAY = re.compile(r"\W*($|no changes?( needed)? *([.:;!*\n-]|$)|nothing (new|to \w+)\W*$)", re.I)


class Steps:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._workspace = set_up(job)
        self._maker = hire_maker(job, self._workspace)
        self._checks = hire_checks(job, self._workspace, job.journal)

    def baseline(self) -> list[Verdict]:
        job = self._job
        for index, check in enumerate(self._checks):
            verdict = _verdict(job, f"baseline/{index}", check.name, check.baseline, baseline=True)
            job.baseline += [verdict] if verdict else []
            if verdict and verdict.verdict == "error":
                break
        return job.baseline

    def has_made(self, turn: int) -> bool:
        return f"turn/{turn}/candidate" in self._job.journal

    def make(self, turn: int) -> Candidate:
        job = self._job
        if not self.has_made(turn):
            for role, model in models_of(job.spec):  # the checker's too: its failure would waste the turn
                job.model(role, model).require_ready()
            job.journal.put("turns", Text(text=str(turn)))
            job.emit(TurnStarted(turn, job.spec.budget.max_turns))
        work = self._maker.make(turn, job.verdicts, job.candidate)
        candidate = job.journal.step(f"turn/{turn}/candidate", Candidate, lambda: job.snapshot(work))
        job.attempts.append(Attempt(turn, candidate))
        return candidate

    def judge(self, turn: int) -> Verdict:
        """The checks in order, up to the first that does not pass. Returns the last verdict."""
        job = self._job
        candidate, verdicts = job.attempts[-1].candidate, job.attempts[-1].verdicts
        for index, check in enumerate(self._checks):
            if isinstance(check, HumanCheck) and verdicts and not self.brings_something_new(candidate):
                continue  # there is nothing to approve
            ask = partial(check.judge, candidate, tuple(verdicts))
            verdicts += filter(None, [_verdict(job, f"turn/{turn}/verdict/{index}", check.name, ask)])
            if not verdicts[-1].passed:
                break
        return verdicts[-1]

    def brings_something_new(self, candidate: Candidate) -> bool:
        """An answer is a result only if a check read it, and it is neither the last one nor "no change"."""
        job, spec = self._job, self._job.spec
        if candidate.changes or candidate.effects:
            return True
        if (spec.github and spec.github.writes) or spec.publication(PullRequest) or spec.publication(Merge):
            return False  # what this loop delivers is not its answer
        is_read = any(not isinstance(c, RunCheck) or "LOOPCTL_ANSWER" in c.run for c in spec.verification)
        is_repeated = not job.task and digest(candidate.answer) == job.run.state.answer_digest
        return is_read and not is_repeated and not _NOTHING_TO_SAY.match(candidate.answer)

    def second_look(self, turn: int) -> Verdict | None:
        """What can overtake a candidate that has passed: a person's rejection, or their work on the item."""
        job, key = self._job, f"turn/{turn}/overtaken"
        attempt = job.attempts[-1]
        if "effects" not in job.journal:  # once publishing has begun, the item shows our own writes
            decision = job.run.decision_on(job.id, attempt.candidate.digest, None)
            if decision and not decision.approved:
                _verdict(job, key, "approval", lambda: verdict_from("approval", decision))
            elif job.view and not job.observed:
                _verdict(job, key, "the item", partial(self._change_since, job.view, f"turn/{turn}/view"))
        if not (verdict := job.journal.get(key, Verdict)):
            return None
        attempt.verdicts.append(verdict)
        if view := job.journal.get(f"turn/{turn}/view", View):
            job.view = view
            self._checks = hire_checks(job, self._workspace, job.journal)  # they must see it as it is now
        return verdict

    def _change_since(self, view: View, key: str) -> Verdict | None:
        run = self._job.run
        run.clock.check()
        now = run.source.view(view.item)
        if now.essence == view.essence and not now.gone:
            return None
        self._job.journal.put(key, now)
        reason = "A person changed the item after it was read, so the proposal may no longer fit."
        return Verdict(name="the item", kind="human", verdict="revise", reason=reason, feedback=now.text)


def objection_to_merge(job: Job, tip: str, tree: str) -> Verdict | None:
    """All checks but the person's, on the merged tree, with the moved branch as their base."""
    assert job.candidate
    workspace = job.open_workspace(Base(commit=tip, source=tip))
    merged = job.candidate.model_copy(update={"tree": tree, "changes": workspace.changes(tree)})
    verdicts: list[Verdict] = []
    for index, check in enumerate(hire_checks(job, workspace, job.journal.scope(f"merge/{tip}"))):
        if not isinstance(check, HumanCheck):
            ask = partial(check.judge, merged, tuple(verdicts))
            verdicts += filter(None, [_verdict(job, f"merge/{tip}/verdict/{index}", check.name, ask)])
            if not verdicts[-1].passed:
                return verdicts[-1]
    return None


def _verdict(
    job: Job, key: str, name: str, ask: Callable[[], Verdict | None], *, baseline: bool = False
) -> Verdict | None:
    if stored := job.journal.get(key, Verdict):
        return stored
    job.emit(Busy(f"checking {name}"))
    started = time.monotonic()
    if not (verdict := ask()):
        return None
    timed = verdict.model_copy(update={"seconds": round(time.monotonic() - started, 2)})
    verdict = job.run.redact.record(timed)
    if verdict.verdict != "error":  # that is worth asking again after a resume
        job.journal.put(key, verdict)
    job.emit(Judged(verdict, baseline))
    return verdict
