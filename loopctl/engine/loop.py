"""The loop. Every step in it is journalled, so a resumed run reads this file from the top too."""

import itertools

from loopctl.engine import breakers
from loopctl.engine.job import Job
from loopctl.errors import LoopctlError, Stopped
from loopctl.model import Result
from loopctl.text import count


def work(job: Job) -> Result:
    """Take one job to its end, whichever that is, and keep what it made."""
    if ended := job.ending():
        return ended
    try:
        result = converge(job)
    except Stopped as stop:
        result = Result(outcome="stopped", reason=str(stop), breaker=stop.breaker)
    except (LoopctlError, OSError) as error:
        result = Result(outcome="error", reason=str(error))
    return job.close(result)


def converge(job: Job) -> Result:
    job.prepare()
    baseline = job.run_baseline()
    if broken := next((verdict for verdict in baseline if verdict.verdict == "error"), None):
        return Result(outcome="error", reason=f"The check `{broken.name}` cannot run. {broken.reason}")
    if job.commands_decide_alone and all(verdict.passed for verdict in baseline):
        return Result(
            outcome="no_change",
            reason="The checks already pass, so no model was called. "
            "A goal that they cannot see needs an `agent` check.",
        )

    for turn in itertools.count(1):
        if not job.has_made(turn):
            breakers.ask(job, turn)
        candidate = job.make(turn)
        if candidate.gave_up:
            if job.was_reported(turn):
                continue  # a person has read it, and resumed the run
            return Result(outcome="escalated", reason=f"The maker gave up: {candidate.gave_up}")

        last = job.judge(turn)[-1]
        if last.passed:
            break
        if last.verdict == "error":
            return Result(outcome="error", reason=f"The check `{last.name}` could not verify. {last.reason}")
        if last.verdict == "escalate" and not job.was_reported(turn):
            return Result(outcome="escalated", reason=f"`{last.name}` asks for a person: {last.reason}")

    if job.brings_something_new(candidate):
        return Result(outcome="done", reason=f"Every check passed, after {count(turn, 'turn')}.")
    if candidate.cut_short:
        return Result(outcome="error", reason=f"The maker changed nothing, and {candidate.cut_short}")
    return Result(outcome="no_change", reason="The checks pass, and the maker found nothing to change.")
