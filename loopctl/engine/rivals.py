"""`maker.candidates`: several makers take each turn at once, in workspaces of their own, and one is kept."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from loopctl.engine.crew import hire_maker
from loopctl.engine.job import Attempt, Job
from loopctl.errors import LoopctlError, Stopped
from loopctl.events import Notice
from loopctl.model import Candidate, Verdict, Work
from loopctl.parallel import at_once
from loopctl.record.journal import Text
from loopctl.workspace.workspace import Workspace


@dataclass(frozen=True)
class Rivals:
    job: Job
    workspace: Workspace
    examine: Callable[[Attempt, str], None]
    """Fills in an attempt's verdicts, under a key in the journal, without asking a person."""

    def make(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Work:
        job = self.job
        chosen = job.journal.step(
            f"turn/{turn}/chosen", Candidate, partial(self._contest, turn, verdicts, last)
        )
        job.start_over(chosen.tree)
        return chosen

    def _contest(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Candidate:
        job, numbers = self.job, range(1, self.job.spec.maker.candidates + 1)
        outcomes = at_once([partial(self._enter, number, turn, verdicts, last) for number in numbers])
        entries = {at: each for at, each in enumerate(outcomes, 1) if isinstance(each, Candidate)}
        failures = {at: each for at, each in enumerate(outcomes, 1) if isinstance(each, Exception)}
        try:
            job.run.clock.check()
            if not entries:
                raise failures[1]
            for number, failure in failures.items():  # what the others have finished is paid for
                job.emit(Notice(f"Candidate {number} did not finish. {failure}", warning=True))
            number = self._best(turn, entries)
        except (LoopctlError, Stopped):
            trees = (job.journal.get(f"member/{number}/turn/{turn}/tree", Text) for number in numbers)
            job.start_over(
                next((each.text for each in trees if each and each.text != job.footing), job.footing)
            )
            raise
        job.emit(Notice(f"Going on with candidate {number} of {len(numbers)}."))
        return entries[number]

    def _enter(
        self, number: int, turn: int, verdicts: Sequence[Verdict], last: Candidate | None
    ) -> Candidate | Exception:
        job, journal = self.job, self.job.journal.scope(f"member/{number}/turn/{turn}")
        workspace = self.workspace.beside(number, owner=f"{job.label}/{turn}/{number}")
        saved = journal.get("tree", Text) or Text(text=job.footing)
        workspace.start_tree = workspace.abandoned_tree() or saved.text

        def work() -> Candidate:
            made = job.run.redact.record(hire_maker(job, workspace, number).make(turn, verdicts, last))
            return workspace.snapshot().model_copy(update=dict(made))

        try:
            return journal.step("candidate", Candidate, work)
        except (LoopctlError, Stopped) as failure:
            return failure
        finally:
            with suppress(LoopctlError, OSError):
                journal.put("tree", Text(text=workspace.snapshot().tree))
                workspace.release()

    def _best(self, turn: int, entries: dict[int, Candidate]) -> int:
        """Judged one by one, smallest change first: checks that share a machine disturb each other."""

        def size(number: int) -> tuple[bool, int]:
            candidate = entries[number]
            return not (candidate.changes or candidate.effects), len(self.workspace.diff(candidate.tree))

        attempts = {}
        for number in sorted((number for number in entries if not entries[number].gave_up), key=size):
            key = f"member/{number}/turn/{turn}"
            if self.job.journal.first_time(f"{key}/announced"):
                self.job.emit(Notice(f"Candidate {number}:"))
            attempts[number] = attempt = Attempt(turn, self.job.with_tick(entries[number]))
            self.examine(attempt, key)
            if attempt.verdicts and attempt.verdicts[-1].passed and not self.job.spec.metric:
                break
        return max(attempts, key=lambda number: _merit(attempts[number]), default=min(entries))


def _merit(attempt: Attempt) -> tuple[int, float, int]:
    """How far it got through the checks, then its gain, then how few tests still fail."""
    verdicts, score = attempt.verdicts, attempt.score
    failing = sum(len(verdict.failing) or 10**9 for verdict in verdicts if not verdict.passed)
    gain = (float("inf") if score.on_target else score.gain) if score else 0.0
    return sum(verdict.passed for verdict in verdicts), gain, -failing
