"""Starting a run, resuming one, and closing the books of one that was killed."""

from loopctl.clock import Clock
from loopctl.engine.advice import next_steps
from loopctl.engine.job import Job
from loopctl.engine.loop import work
from loopctl.engine.request import Request, Sitting, models_of
from loopctl.engine.run import Run
from loopctl.errors import UsageError
from loopctl.events import Emit, Notice
from loopctl.model import Receipt
from loopctl.record.keeper import keep
from loopctl.record.runs import Runs


def start(runs: Runs, request: Request, sitting: Sitting, clock: Clock, emit: Emit) -> Receipt:
    spec = request.spec(sitting.limits)
    models_of(spec)
    with runs.turn_of(spec.slug):
        _settle_killed_run(runs, spec.slug, emit)
        runs.journal(request.run).put("request", request)
        return _conduct(runs, request, sitting, clock, emit)


def resume(runs: Runs, run: str, sitting: Sitting, clock: Clock, emit: Emit) -> Receipt:
    request = _request_of(runs, run)
    slug = request.spec().slug
    with runs.turn_of(slug):
        settled = _settle_killed_run(runs, slug, emit)
        if settled and settled.run == run and not settled.interrupted:
            return settled  # it had ended, and only its receipt was missing
        if any(receipt.succeeded for receipt in runs.record.receipts([run])):
            raise UsageError(f"Run {run} has finished. `loopctl show {run}` says how.")
        return _conduct(runs, request, sitting, clock, emit)


def _conduct(runs: Runs, request: Request, sitting: Sitting | None, clock: Clock, emit: Emit) -> Receipt:
    run = Run(runs.record, request, runs.journal(request.run), clock, emit, sitting)
    runs.mark_open(run.spec.slug, run.id)
    run.announce()
    result = work(Job(run, run.spec, run.journal.scope("work")))
    receipt = run.receipt(result, next_steps(run, result))
    run.journal.first_time(f"closed/{len(run.sittings)}")  # so that its time counts to the end
    keep(runs.record, run.spec, receipt, run.redact, emit)
    runs.mark_recorded(run.spec.slug)
    return receipt


def _settle_killed_run(runs: Runs, slug: str, emit: Emit) -> Receipt | None:
    """Replay it on a stopped clock: nothing new can start, and its spend and its work are recorded."""
    if not (killed := runs.unrecorded(slug)):
        return None
    if not runs.has_journal(killed):
        runs.mark_recorded(slug)
        return None
    clock = Clock()
    clock.interrupt("The process was killed.")
    receipt = _conduct(runs, _request_of(runs, killed), None, clock, lambda _: None)
    emit(Notice(f"Run {killed} was killed. Its work and its spend are now in the record."))
    return receipt


def _request_of(runs: Runs, run: str) -> Request:
    request = runs.journal(run).get("request", Request) if runs.has_journal(run) else None
    if not request:
        raise UsageError(f"The journal of run {run} is not in this clone, so it cannot go on here.")
    return request
