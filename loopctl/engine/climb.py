"""A metric loop: each turn is kept or rolled back, and at the end the best is tested against the original."""

from collections.abc import Iterator
from contextlib import contextmanager

from loopctl.agent.prompts import bullets
from loopctl.checks.metric import MetricCheck
from loopctl.engine.job import Attempt, Job
from loopctl.errors import Stopped
from loopctl.events import Notice
from loopctl.model import Data, Score, Verdict
from loopctl.receipt import Experiment, Exploration, Result
from loopctl.text import duration, figure, one_line

_IDEAS_IN_A_PROMPT = 100
_PUBLISHING_SECONDS = 120


class _End(Data):
    ending: Result | None = None


@contextmanager
def time_set_aside(job: Job, metric: MetricCheck) -> Iterator[None]:
    clock, seconds = job.run.clock, metric.seconds_for_last_test()
    found = exploration(job)
    if found and found.baseline.noise and job.journal.first_time("time set aside"):
        job.emit(Notice(f"The metric is noisy, so {duration(seconds)} is set aside for a last test."))
    if job.spec.publish or job.spec.github or job.task:  # a night's work must not end too late to go out
        seconds += min(_PUBLISHING_SECONDS, clock.limit / 4)
    limit, clock.limit = clock.limit, clock.limit - seconds
    try:
        yield
    except Stopped as stop:
        if stop.breaker != "max_time":
            raise
        used = f"The time limit of {duration(limit)} is used up, but for {duration(seconds)} to finish in."
        raise Stopped("max_time", used) from None
    finally:
        clock.limit = limit


def keep_or_roll_back(job: Job, attempt: Attempt) -> None:
    if attempt.verdicts[-1].verdict == "error":
        return
    attempt.kept = attempt.verdicts[-1].passed
    if (key := f"turn/{attempt.turn}/settled") in job.journal:
        return
    if not attempt.kept:
        job.start_over(job.footing)
    job.journal.first_time(key)
    job.emit(Notice("Kept." if attempt.kept else "Rolled back."))


def is_on_target(attempt: Attempt) -> bool:
    return bool(attempt.kept and attempt.score and attempt.score.on_target)


def has_run_out(job: Job, ending: Result) -> bool:
    """Of budget or of ideas, as opposed to having been interrupted."""
    return bool(ending.breaker or (ending.outcome == "escalated" and job.attempts[-1].candidate.gave_up))


def mark_the_end(job: Job, ending: Result) -> None:
    if not earlier_end(job):
        job.journal.put(f"{_place(job)}/why", _End(ending=ending))


def earlier_end(job: Job) -> Result | None:
    """Once the last test has begun, only a person who has seen its result can ask for more turns."""
    key = f"{_place(job)}/why"
    if not (ending := (job.journal.get(key, _End) or _End()).ending):
        return None
    if job.was_reported(_place(job)) and not job.run.sitting.decision and "effects" not in job.journal:
        job.journal.put(key, _End())
        return None
    return ending


def _place(job: Job) -> str:
    """A turn that was cut off, in the making or in its checks, does not count."""
    return f"end/{sum(each.kept is not None or bool(each.candidate.gave_up) for each in job.attempts)}"


def gain(job: Job) -> str:
    tested = next(verdict for verdict in job.verdicts if verdict.score)
    return f"`{tested.name}`: {tested.reason}"


def attempts_so_far(job: Job) -> str:
    """For the maker, whose every turn is a new conversation."""
    found = exploration(job)
    if not found or not found.experiments:
        return ""
    best = job.wins[-1].score if job.wins else found.baseline
    assert best
    rows = [
        f"Turn {each.turn}, {'kept' if each.kept else 'rolled back'}: {each.idea} ({each.reason})"
        for each in found.experiments[-_IDEAS_IN_A_PROMPT:]
    ]
    start = next(verdict for verdict in job.baseline if verdict.score)
    standing = f"It began at {start.reason} The number to beat is {figure(best.value)}."
    return f"{standing}\n{bullets(rows)}"


def exploration(job: Job) -> Exploration | None:
    start = next((verdict for verdict in job.baseline if verdict.score), None)
    if not (job.spec.metric and start and start.score):
        return None
    return Exploration(
        metric=start.name,
        better=job.spec.metric.better,
        baseline=start.score,
        experiments=[_experiment(attempt) for attempt in job.attempts if attempt.kept is not None],
        result=_claim(job),
    )


def dead_ends(found: Exploration | None) -> list[str]:
    """For memory, so that the next run does not pay for them again."""
    discarded = (each for each in found.experiments if not each.kept) if found else ()
    return [f"Tried and rolled back: {each.idea} ({each.reason})" for each in discarded]


def _claim(job: Job) -> Score | None:
    tested = job.final or next(filter(is_on_target, job.wins[-1:]), None)
    score = tested.score if tested else None
    return score if score and score.gain > score.margin else None


def _experiment(attempt: Attempt) -> Experiment:
    refusal = next((each for each in attempt.verdicts if not each.passed and not attempt.kept), None)
    deciding: Verdict = refusal or next(each for each in attempt.verdicts if each.kind == "metric")
    reason = deciding.reason if deciding.kind == "metric" else f"`{deciding.name}`: {deciding.reason}"
    return Experiment(
        turn=attempt.turn,
        idea=attempt.idea,
        value=attempt.score.value if attempt.score else None,
        kept=bool(attempt.kept),
        reason=one_line(reason, 200).rstrip("."),
    )
