"""A job's ending: when one from an earlier sitting stands, and what an item's means for later runs."""

from typing import TypeVar

from loopctl.engine.job import Job
from loopctl.engine.run import Run
from loopctl.errors import LoopctlError, Stopped
from loopctl.model import Item, Mark
from loopctl.receipt import ItemResult, Result
from loopctl.record.ledger import today
from loopctl.text import count, one_line

Ending = TypeVar("Ending", bound=Result)


def standing_ending(job: Job, kind: type[Ending]) -> Ending | None:
    """`resume` reopens whatever did not succeed; a decision reopens only what it is about."""
    run = job.run
    if this_sitting := job.journal.get(f"ending/{len(run.sittings)}", kind):
        return this_sitting
    earlier = next(reversed(job.journal.scope("ending").all(kind)), None)
    if run.sitting.decision:
        return None if any(about.item == job.id for about in run.sitting.about) else earlier
    if not earlier or (earlier.observed and run.has_approved(job.id, earlier.candidate or "")):
        return None
    if job.task and earlier.outcome == "escalated":
        return earlier if earlier.was_rejected or _is_for_the_rest(run) else None
    return earlier if earlier.succeeded else None


def note_cut_short(run: Run) -> None:
    run.journal.first_time(f"cut short/{len(run.sittings)}")


def _is_for_the_rest(run: Run) -> bool:
    """Whoever resumes a queue that was just cut short may not have seen what its items handed over."""
    was_cut_short = f"cut short/{len(run.sittings) - 1}" in run.journal
    return was_cut_short and run.state.last_run == run.id and not run.sitting.hint


def end(job: Job, result: Ending) -> Ending:
    if not result.interrupted:
        job.journal.put(f"ending/{len(job.run.sittings)}", result)
    return result


def end_item(job: Job, result: Result) -> ItemResult:
    task, view = job.task, job.view
    assert task
    item = view.item if view else task.item
    gave_out = result.outcome == "stopped" and not result.stopped_with_the_run
    failures = task.failures + 1 if gave_out or result.outcome == "error" else 0
    deferred = _what_it_waits_for(result)
    # An error before there was any work is an outage, which says nothing about this item.
    if (gave_out or result.candidate) and failures >= job.run.spec.budget.max_failed_runs:
        deferred = f"Set aside after {count(failures, 'failed run')}. {result.reason}"
    counts = view and not view.gone and (deferred or not result.stopped_with_the_run)
    is_handled = counts and (result.succeeded or deferred)
    ended = ItemResult(
        **dict(result),
        id=item.id,
        title=one_line(item.title),
        url=str(item.fields.get("url") or "") or None,
        because=task.because,
        deferred=deferred,
        owners=_owners(item, result),
        mark=_mark(job, result) if counts else None,
        previous_run=task.previous_run,
        episode=task.episode + bool(is_handled),
        failures=failures,
        day=today(),
    )
    return end(job, job.run.redact.record(ended))


def _owners(item: Item, result: Result) -> list[str]:
    went_out = (each for each in result.effects if (each.status, each.target) == ("published", item.target))
    given = [user for effect in went_out if effect.kind == "assign" for user in effect.add]
    return list(dict.fromkeys([*item.assignees, *given]))


def _what_it_waits_for(result: Result) -> str | None:
    if result.outcome == "escalated":
        return one_line(result.reason, 400)
    if result.outcome != "done":
        # Another run would start over, and send these a second time.
        was_sent = any(not each.can_be_looked_up and each.status != "proposed" for each in result.effects)
        return one_line(f"Partly published. {result.reason}", 400) if was_sent else None
    if not any(effect.defers for effect in result.effects):
        return None
    question = next((each.body for each in result.effects if each.kind == "comment"), result.answer)
    return one_line(question, 400) or "a reply"


def _mark(job: Job, result: Result) -> Mark:
    assert job.task and job.view
    try:
        return job.run.source.mark_after(job.view, job.task.mark, result.effects)
    except (LoopctlError, Stopped):  # no token any more, or no time: that must not cost the item its ending
        return job.view.mark
