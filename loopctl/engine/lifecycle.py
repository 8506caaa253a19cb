"""Starting a run, going on with one, and closing the books of one that was killed."""

from collections.abc import Callable, Collection

from loopctl.clock import Clock
from loopctl.engine.advice import next_steps
from loopctl.engine.endings import end, standing_ending
from loopctl.engine.handoff import tell_someone
from loopctl.engine.host import Host
from loopctl.engine.job import Job
from loopctl.engine.loop import work
from loopctl.engine.queue import QueueWork
from loopctl.engine.request import Request, Sitting, Subject, models_of
from loopctl.engine.run import Run
from loopctl.errors import UsageError
from loopctl.events import Notice
from loopctl.model import Decision
from loopctl.receipt import Receipt, Result
from loopctl.record.keeper import keep
from loopctl.record.runs import Runs
from loopctl.text import listing
from loopctl.workspace.base import require_commit

_FINISHING_SECONDS = 600


def start(runs: Runs, request: Request, sitting: Sitting, host: Host) -> Receipt:
    specs = request.specs(sitting.limits)
    models_of(*specs)
    if request.base:
        require_commit(runs.record.repo, request.base)
    with runs.turn_of(specs[0].slug):
        _settle_killed_run(runs, specs[0].slug, host, may_publish=specs[0].mode == "act")
        runs.journal(request.run).put("request", request)
        return _conduct(runs, request, sitting, host)


def resume(runs: Runs, run: str, sitting: Sitting, host: Host) -> Receipt:
    def check(receipt: Receipt) -> Sitting:
        if receipt.succeeded:
            raise UsageError(f"Run {run} has finished. `loopctl show {run}` says how.")
        return sitting

    return _go_on(runs, run, check, host)


def decide(runs: Runs, run: str, decision: Decision, only: Collection[str], host: Host) -> Receipt:
    """The decision holds for the candidates in the run's receipt, which is what the person has seen."""

    def bind(receipt: Receipt) -> Sitting:
        undecided = {name: part for name, part in receipt.parts.items() if part.awaits_decision}
        if not undecided:
            elsewhere = sorted(set(receipt.queue.waiting.values())) if receipt.queue else []
            advice = f" Its items wait in run {listing(elsewhere)}." if elsewhere else ""
            raise UsageError(f"Run {run} ended {receipt.outcome}, and has nothing to decide.{advice}")
        wanted = [name if name in undecided else name.removeprefix("#") for name in only]
        if unknown := [name for name in wanted if name not in undecided]:
            raise UsageError(
                f"Item {listing(unknown)} awaits no decision. These do: {listing([*undecided], 20)}"
            )
        about = [
            Subject(
                item=name,
                candidate=part.candidate or "",
                check=part.question.check if part.question else None,
            )
            for name, part in undecided.items()
            if name in wanted or not wanted
        ]
        return Sitting(decision=decision, about=about)

    return _go_on(runs, run, bind, host)


def _go_on(runs: Runs, run: str, sitting_for: Callable[[Receipt], Sitting], host: Host) -> Receipt:
    request = _request_of(runs, run)
    slug = request.spec().slug
    with runs.turn_of(slug):
        settled = _settle_killed_run(runs, slug, host, may_publish=True)
        if settled and settled.run == run and not settled.interrupted:
            return settled  # it had come to an ending, which nobody has seen yet
        receipts = runs.record.receipts([run])
        if not receipts:
            raise UsageError(f"Run {run} was killed before it began. Start it again.")
        return _conduct(runs, request, sitting_for(receipts[0]), host)


def _conduct(runs: Runs, request: Request, sitting: Sitting | None, host: Host) -> Receipt:
    run = Run(runs.record, request, runs.journal(request.run), host, sitting)
    runs.mark_open(run.spec.slug, run.id)
    run.announce()
    if run.spec.items:
        receipt = run.receipt(*QueueWork(run).carry_out())
    else:
        job = Job(run)
        receipt = run.receipt(standing_ending(job, Result) or end(job, work(job)), [], None)
    receipt = receipt.model_copy(update={"next": next_steps(run, receipt)})
    receipt = receipt.model_copy(update={"effects": receipt.effects + tell_someone(run, receipt)})
    run.stop_the_clock()
    keep(runs.record, run.spec, receipt, run.redact, host.emit)
    runs.mark_recorded(run.spec.slug)
    return receipt


def _settle_killed_run(runs: Runs, slug: str, host: Host, *, may_publish: bool) -> Receipt | None:
    """Replay it on a stopped clock: nothing new can start, and its spend and its work are recorded.

    Only publishing that had begun is finished, so that no later run does it again.
    """
    if not (killed := runs.unrecorded(slug)):
        return None
    if not runs.has_journal(killed):
        runs.mark_recorded(slug)
        return None
    stopped = Clock()
    stopped.interrupt("The process was killed.")
    outward = Clock(_FINISHING_SECONDS) if may_publish else stopped
    receipt = _conduct(
        runs, _request_of(runs, killed), None, Host(stopped, lambda _: None, outward_clock=outward)
    )
    host.emit(Notice(f"Run {killed} was killed. Its work and its spend are now in the record."))
    return receipt


def _request_of(runs: Runs, run: str) -> Request:
    request = runs.journal(run).get("request", Request) if runs.has_journal(run) else None
    if not request:
        raise UsageError(f"The journal of run {run} is not in this clone, so it cannot go on here.")
    return request
