"""The loop. Every step in it is journalled, so a resumed run reads this file from the top too."""

import itertools
from collections.abc import Callable

from loopctl.checks.human import Waiting
from loopctl.engine import breakers, climb
from loopctl.engine.closing import keep_work
from loopctl.engine.intake import take_in
from loopctl.engine.job import Job
from loopctl.engine.outbox import Outbox
from loopctl.engine.steps import Steps
from loopctl.errors import LoopctlError, Stopped
from loopctl.receipt import Result
from loopctl.text import count


def work(job: Job) -> Result:
    """Take one job to its end, whichever that is, keep what it made, and publish it or hand it over."""
    ending = however_it_ends(lambda: take_in(job) or converge(job))
    result = keep_work(job, ending)
    outbox = Outbox(job, result)
    ending = however_it_ends(outbox.publish) if result.outcome == "done" else outbox.hand_over()
    return result.model_copy(
        update={**ending.model_dump(include={"outcome", "reason", "breaker"}), "effects": outbox.effects}
    )


def converge(job: Job) -> Result:
    steps = Steps(job)
    baseline = steps.baseline()
    if broken := next((verdict for verdict in baseline if verdict.verdict == "error"), None):
        return Result(outcome="error", reason=f"`{broken.name}`: {broken.reason}")
    if job.commands_decide_alone and all(verdict.passed for verdict in baseline):
        advice = "" if job.spec.metric else " A goal that they cannot see needs an `agent` check."
        return Result(outcome="no_change", reason=f"The checks already pass, so no model was called.{advice}")
    return explore(job, steps) if job.spec.metric else take_turns(job, steps)


def take_turns(job: Job, steps: Steps) -> Result:
    for turn in itertools.count(1):
        if job.wins and (ended := climb.earlier_end(job)):
            return ended
        if not steps.has_made(turn):
            if job.only_applies_a_proposal:
                return Result(outcome="error", reason=f"Nothing was published. {job.verdicts[-1].reason}")
            breakers.before_turn(job, turn)
        candidate = steps.make(turn)
        if candidate.gave_up:
            if job.was_reported(f"turn/{turn}"):
                continue  # a person has read it, and resumed the run
            return Result(outcome="escalated", reason=f"The maker gave up: {candidate.gave_up}")

        last = steps.judge(turn)
        if last.passed and job.spec.metric and not climb.is_on_target(job.attempts[-1]):
            continue  # a gain, and there may be more
        if last.passed and not steps.brings_something_new(candidate):
            if not candidate.cut_short:
                nothing = "no change was kept" if candidate.undone else "there was nothing to change"
                return Result(outcome="no_change", reason=f"The checks pass, and {nothing}.")
            if job.was_reported(f"turn/{turn}"):
                continue
            return Result(outcome="error", reason=f"The maker changed nothing, and {candidate.cut_short}")
        if last.passed:
            last = steps.second_look(f"turn/{turn}") or last
        if job.view and job.view.gone:
            return Result(outcome="no_change", reason=f"Nothing was published, because {job.view.gone}.")
        if last.passed:
            break
        if last.verdict == "error":
            return Result(outcome="error", reason=f"`{last.name}` could not verify: {last.reason}")
        if last.verdict == "escalate" and not job.was_reported(f"turn/{turn}"):
            return Result(outcome="escalated", reason=f"`{last.name}`: {last.reason}")

    return Result(outcome="done", reason=f"Every check passed, after {count(turn, 'turn')}.")


def explore(job: Job, steps: Steps) -> Result:
    """The same turns. When they run out, the best of them is a result if it survives a last test."""

    def turns() -> Result:
        with climb.time_set_aside(job, steps.metric):
            return take_turns(job, steps)

    ending = however_it_ends(turns)
    if not (job.wins and climb.has_run_out(job, ending)):
        return ending
    last = steps.last_test(ending)
    if last.passed and steps.metric.spec.target is None:
        last = steps.second_look(f"best/{job.wins[-1].turn}") or last
        if last.passed:
            return Result(outcome="done", reason=f"{climb.gain(job)} {ending.reason}")
    if last.kind == "human":
        return Result(outcome="escalated", reason=f"`{last.name}`: {last.reason}")
    return ending.model_copy(update={"reason": f"{ending.reason} The last test: {last.reason}"})


def however_it_ends(act: Callable[[], Result]) -> Result:
    try:
        return act()
    except Waiting as waiting:
        return Result(outcome="waiting", reason=waiting.question.text, question=waiting.question)
    except Stopped as stop:
        return Result(outcome="stopped", reason=str(stop).strip(), breaker=stop.breaker)
    except (LoopctlError, OSError) as error:
        return Result(outcome="error", reason=str(error))
