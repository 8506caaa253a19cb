"""One piece of work, and its journalled steps. loop.py puts them in order."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from loopctl.adapters import llm
from loopctl.agent.model import is_scripted
from loopctl.engine import bench
from loopctl.engine.crew import Crew, hire
from loopctl.engine.request import models_of
from loopctl.engine.run import Run
from loopctl.errors import LoopctlError
from loopctl.events import Busy, Judged, Notice, TurnStarted
from loopctl.makers.model import notes_in
from loopctl.model import Base, Candidate, Confinement, Result, Turn, Verdict, Work
from loopctl.record.journal import Journal, Text
from loopctl.record.state import digest
from loopctl.spec.models import RunCheck, Spec
from loopctl.text import one_line
from loopctl.workspace.workspace import Workspace


@dataclass
class Attempt:
    turn: int
    candidate: Candidate
    verdicts: list[Verdict] = field(default_factory=list)


class Job:
    def __init__(self, run: Run, spec: Spec, journal: Journal) -> None:
        self.run = run
        self.spec = spec
        self.journal = journal
        self.label = run.id
        self.branch = f"loop/{run.spec.slug}/{self.label}"
        self.baseline: list[Verdict] = []
        self.attempts: list[Attempt] = []
        self._opened: tuple[Base, Workspace] | None = None
        self._crew: Crew

    @property
    def verdicts(self) -> list[Verdict]:
        """The latest word from the checks."""
        return next((each.verdicts for each in reversed(self.attempts) if each.verdicts), self.baseline)

    @property
    def commands_decide_alone(self) -> bool:
        """Then a green baseline leaves a model nothing to do that anything could verify."""
        return not self.spec.maker.run and all(isinstance(c, RunCheck) for c in self.spec.verification)

    def prepare(self) -> None:
        run = self.run
        if not self.commands_decide_alone and not all(
            is_scripted(model) for _, model in models_of(self.spec)
        ):
            llm.warm_up()
        base = run.base
        env = {"LOOPCTL_RUN": run.id}
        site = bench.make_site(
            run.repo, run.spec.slug, run.request, self.spec, base, run.clock, run.redact, env
        )
        workspace = Workspace(site, base.commit, owner=f"{run.id}/{self.journal.prefix}")
        if tree := workspace.abandoned_tree():
            self.journal.put("tree", Text(text=tree))
        workspace.start_tree = (self.journal.get("tree", Text) or Text(text=workspace.base_tree)).text
        self._opened = base, workspace
        if bench.runs_commands(self.spec):
            self._note_sandbox(Confinement(name=site.sandbox.name, gaps=site.sandbox.gaps))
        if not run.observed:
            run.repo.require_branch_room(self.branch)
        self._crew = hire(run, self.spec, workspace, self.journal)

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
            self.run.emit(TurnStarted(turn, self.spec.budget.max_turns))
        work = self._crew.maker.make(
            turn, self.verdicts, self.attempts[-1].candidate if self.attempts else None
        )
        candidate = self.journal.step(f"turn/{turn}/candidate", Candidate, lambda: self._snapshot(work))
        self.attempts.append(Attempt(turn, candidate))
        return candidate

    def judge(self, turn: int) -> list[Verdict]:
        """The checks in order, up to the first that does not pass."""
        attempt = self.attempts[turn - 1]
        for index, check in enumerate(self._crew.checks):
            judge = partial(check.judge, attempt.candidate, tuple(attempt.verdicts))
            verdict = self._verdict(f"turn/{turn}/verdict/{index}", check.name, judge)
            assert verdict
            attempt.verdicts.append(verdict)
            if not verdict.passed:
                break
        return attempt.verdicts

    def brings_something_new(self, candidate: Candidate) -> bool:
        """An answer is a result only if a check read it, and it is neither the last one nor "no change"."""
        if candidate.changes:
            return True
        is_read = any(
            not isinstance(c, RunCheck) or "LOOPCTL_ANSWER" in c.run for c in self.spec.verification
        )
        is_idle = re.match(r"\W*($|no changes?\b|nothing (new |left )?(to|need))", candidate.answer, re.I)
        return is_read and not is_idle and digest(candidate.answer) != self.run.state.answer_digest

    def was_reported(self, turn: int) -> bool:
        """Whether the job has ended, in front of a person, since this turn was last worked on."""
        lines = [entry.line for _, entry in self.journal.scope(f"turn/{turn}").entries()]
        return any(entry.line > max(lines) for _, entry in self.journal.scope("ending").entries())

    def ending(self) -> Result | None:
        return self.journal.get(f"ending/{len(self.run.sittings)}", Result)

    def close(self, ending: Result) -> Result:
        """Put the work where it belongs, and say what happened."""
        last = self.attempts[-1].candidate if self.attempts else None
        caught = [
            shortcut for each in self.attempts for verdict in each.verdicts for shortcut in verdict.shortcuts
        ]
        undone = [sentence for each in self.attempts for sentence in each.candidate.undone]
        facts = {
            "turns": int((self.journal.get("turns", Text) or Text(text="0")).text),
            "answer": last.answer if last else "",
            "baseline": [_brief(verdict) for verdict in self.baseline],
            "checks": self.verdicts,
            "history": [_turn(attempt) for attempt in self.attempts],
            "shortcuts": list(dict.fromkeys(caught + undone)),
            "learned": notes_in(self.journal),
        }
        result = self.run.redact.record(ending.model_copy(update=facts))
        if self._opened:
            result = self._keep_work(result, *self._opened)
        if not result.interrupted:
            self.journal.put(f"ending/{len(self.run.sittings)}", result)
        return result

    def _keep_work(self, result: Result, base: Base, workspace: Workspace) -> Result:
        repo = self.run.repo
        if result.outcome == "no_change":
            workspace.release()
            return result.model_copy(update={"base": base})
        tree = self.attempts[-1].candidate.tree if self.attempts else workspace.base_tree
        if result.outcome != "done":  # there may be edits since, from a turn that was cut off
            with suppress(LoopctlError, OSError):
                tree = self._snapshot(Work()).tree
        changes = workspace.changes(tree)
        place: dict[str, object] = {"base": base, "changes": changes}
        ref = f"refs/loopctl/runs/{self.label}"
        if changes:
            message = self._message(result)
            key = f"commit/{tree}/{digest(message)[:10]}"
            place["commit"] = commit = self.journal.text(key, lambda: repo.commit(tree, base.commit, message))
            if result.outcome == "done" and not self.run.observed:
                repo.create_branch(self.branch, commit)
                place["branch"] = self.branch
            else:
                repo.set_ref(ref, commit)
                place["ref"] = ref
        elif base.uncommitted and not result.succeeded:
            repo.set_ref(ref, base.commit)  # or git would prune it before the run is resumed
        workspace.release()
        return result.model_copy(update=place)

    def _message(self, result: Result) -> str:
        is_verified = result.outcome == "done"
        subject = one_line(f"{'' if is_verified else 'Unverified: '}{self.spec.name}: {self.spec.goal}", 72)
        body = result.answer if is_verified and not self.spec.maker.run else result.reason
        evidence = [f"{check.name} ({check.evidence})" for check in result.checks if is_verified]
        trailers = [
            f"Loopctl-Loop: {self.run.spec.slug}",
            f"Loopctl-Run: {self.run.id}",
            *(f"Loopctl-Evidence: {one_line(each)}" for each in evidence),
        ]
        # Indented, so that nothing a model wrote can pose as a trailer or a comment.
        quoted = "\n".join(f"  {one_line(line, 2000)}".rstrip() for line in body[:2000].splitlines())
        return self.run.redact("\n\n".join(filter(None, [subject, quoted, "\n".join(trailers)]))) + "\n"

    def _snapshot(self, work: Work) -> Candidate:
        assert self._opened
        candidate = self._opened[1].snapshot().model_copy(update=dict(self.run.redact.record(work)))
        self.journal.put("tree", Text(text=candidate.tree))
        for sentence in candidate.undone:
            self.run.emit(Notice(sentence, warning=True))
        return candidate

    def _verdict(
        self, key: str, name: str, ask: Callable[[], Verdict | None], *, baseline: bool = False
    ) -> Verdict | None:
        if stored := self.journal.get(key, Verdict):
            return stored
        self.run.emit(Busy(f"checking {name}"))
        started = time.monotonic()
        if not (verdict := ask()):
            return None
        verdict = self.run.redact.record(
            verdict.model_copy(update={"seconds": round(time.monotonic() - started, 2)})
        )
        if verdict.verdict != "error":  # that is worth asking again after a resume
            self.journal.put(key, verdict)
        self.run.emit(Judged(verdict, baseline))
        return verdict

    def _note_sandbox(self, sandbox: Confinement) -> None:
        if self.run.journal.get("sandbox", Confinement) != sandbox:
            self.run.journal.put("sandbox", sandbox)
            self.run.emit(
                Notice(" ".join([f"Sandbox: {sandbox.name}.", *sandbox.gaps]), sandbox.name == "none")
            )


def _brief(verdict: Verdict) -> Verdict:
    return verdict.model_copy(update={"feedback": "", "failing": verdict.failing[:20]})


def _turn(attempt: Attempt) -> Turn:
    candidate = attempt.candidate
    checks = [_brief(verdict) for verdict in attempt.verdicts]
    return Turn(number=attempt.turn, tree=candidate.tree, changed=len(candidate.changes), checks=checks)
