"""Starting a run, going on with one, and closing the books of one that was killed."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial

from pydantic import BaseModel

from loopctl.engine.advice import next_steps
from loopctl.engine.backlog import BacklogWork
from loopctl.engine.custody import Custody, Turn
from loopctl.engine.endings import end, standing_ending
from loopctl.engine.handoff import tell_someone
from loopctl.engine.host import HandedOver, Host
from loopctl.engine.job import Job
from loopctl.engine.loop import work
from loopctl.engine.queue import QueueWork
from loopctl.engine.request import Request, Sitting, Subject, limits_of, models_of
from loopctl.engine.run import Run
from loopctl.engine.spreading import SpreadQueue
from loopctl.engine.starting import committed_base
from loopctl.engine.stopping import unless_stopped
from loopctl.errors import LoopctlError, UsageError
from loopctl.events import Notice, RunEnded
from loopctl.locks import LockHeld
from loopctl.model import Decision
from loopctl.receipt import Receipt, Result
from loopctl.record.claims import claim_on
from loopctl.record.flight import Superseded
from loopctl.record.keeper import keep
from loopctl.record.privacy import without_private_output
from loopctl.record.runs import Runs
from loopctl.text import listing
from loopctl.text import slug as slug_of
from loopctl.workspace.base import require_commit


@contextmanager
def turn_at(runs: Runs, slug: str, host: Host, *, may_publish: bool, seize: str = "") -> Iterator[Turn]:
    """One run of a loop at a time, with the books of the last closed. `seize` is a run to take over."""
    with runs.turn_of(slug):
        settled = _settle_lost_run(runs, slug, host, may_publish, seize)
        yield _turn(runs, slug, settled)


def start(runs: Runs, request: Request, sitting: Sitting, host: Host) -> Receipt:
    specs = request.specs(sitting.limits)
    models_of(*specs)
    if request.base:
        require_commit(runs.record.repo, request.base)
    with turn_at(runs, specs[0].slug, host, may_publish=specs[0].mode == "act") as turn:
        return begin(runs, turn, request, sitting, host)


def begin(runs: Runs, turn: Turn, request: Request, sitting: Sitting, host: Host) -> Receipt:
    request = request.model_copy(update={"remote": runs.shared and runs.shared.remote.name})
    opening: dict[str, BaseModel] = {"request": request, "sitting/0": sitting}
    if host.role == "submitter" and runs.shared:  # each worker has a HEAD of its own
        opening["base"] = committed_base(runs.record.repo, runs.shared.remote, request, request.spec())
    runs.journal(request.run).put_together(opening)
    return _conduct(runs, turn, Custody(runs, request.run), None, host)


def carry_on(runs: Runs, run: str, slug: str, host: Host) -> Receipt | None:
    """Go on with a run that was handed over, or whose worker was lost. None if it is over."""
    assert runs.shared
    with runs.turn_of(slug):
        runs.fetch()
        claim, custody = claim_on(runs.record, slug), Custody(runs, run)
        if claim and claim.run == run and not claim.process and custody.catch_up():
            return _conduct(runs, _turn(runs, slug), custody, None, host)
        runs.shared.push()
        return None


def resume(runs: Runs, run: str, sitting: Sitting, host: Host) -> Receipt:
    def check(receipt: Receipt) -> Sitting:
        if receipt.succeeded:
            raise UsageError(f"Run {run} has finished. `loopctl show {run}` says how.")
        return sitting

    return _go_on(runs, run, check, host, seize=True)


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


def _go_on(
    runs: Runs, run: str, sitting_for: Callable[[Receipt], Sitting], host: Host, *, seize: bool = False
) -> Receipt:
    runs = _as_it_began(runs, run)
    slug = next((each.slug for each in runs.open_runs() if each.run == run), None)
    slug = slug or slug_of(runs.receipt(run).loop)
    seen = [each.reason for each in runs.record.receipts([run])]
    with turn_at(runs, slug, host, may_publish=True, seize=run if seize else "") as turn:
        ended = turn.settled if turn.settled and turn.settled.run == run else None
        if ended and not ended.interrupted and (ended.succeeded or [ended.reason] != seen):
            return ended  # it had come to an ending, which nobody has seen yet
        if not (receipts := runs.record.receipts([run])):
            raise UsageError(f"Run {run} was killed before it began. Start it again.")
        sitting, custody = sitting_for(receipts[0]), Custody(runs, run)
        # What this clone remembers may be from before another one sent its effects.
        if not custody.catch_up() and (not runs.has_journal(run) or custody.request().remote):
            raise UsageError(f"The journal of run {run} is not on the remote, so it cannot go on here.")
        return _conduct(runs, turn, custody, sitting, host)


def _conduct(runs: Runs, turn: Turn, custody: Custody, sitting: Sitting | None, host: Host) -> Receipt:
    request = custody.request()
    journal = runs.journal(request.run)
    sittings = [*journal.scope("sitting").all(Sitting), *filter(None, [sitting])]
    specs = request.specs(limits_of(sittings))
    journal.guard(unless_stopped(runs.stop_request(request.run), journal))
    runs.mark_open(turn.slug, request.run)
    try:
        custody.claim(turn, request, specs, journal, host)
    except LoopctlError as error:
        # Nothing is left to settle if nothing has begun, or if another clone has got in first.
        if not host.outward_clock or isinstance(error, LockHeld):
            runs.mark_recorded(turn.slug)
        raise
    try:
        if host.role == "submitter":
            raise HandedOver
        receipt = _see_through(Run(runs, request, journal, host, sitting, specs), custody)
    except HandedOver:
        runs.mark_recorded(turn.slug)
        raise
    except Superseded:
        runs.mark_recorded(turn.slug)
        raise LoopctlError(
            f"Another clone has taken run {request.run} over, so this one has left it."
        ) from None
    runs.mark_recorded(turn.slug)
    host.emit(RunEnded(**receipt.model_dump(include={*RunEnded.__annotations__})))
    return receipt


def _see_through(run: Run, custody: Custody) -> Receipt:
    try:
        receipt = _carry_out(run)
    except HandedOver:
        custody.pass_on()
        raise
    record_it = partial(keep, run.record, run.spec, receipt, run.redact, run.emit)
    custody.hand_back(run.spec.slug, receipt, record_it, run.emit)
    return receipt


def _carry_out(run: Run) -> Receipt:
    run.announce()
    with run.at_end:
        if run.spec.items:
            queue = SpreadQueue if run.host.role == "worker" else QueueWork
            receipt = run.receipt(*(BacklogWork if run.spec.checklist else queue)(run).carry_out())
        else:
            job = Job(run)
            receipt = run.receipt(standing_ending(job, Result) or end(job, work(job)), [], None)
    receipt = receipt.model_copy(update={"next": next_steps(run, receipt)})
    receipt = receipt.model_copy(update={"effects": receipt.effects + tell_someone(run, receipt)})
    run.stop_the_clock()
    return receipt if run.remote else without_private_output(run.repo, receipt)


def _settle_lost_run(runs: Runs, slug: str, host: Host, may_publish: bool, seize: str) -> Receipt | None:
    killed = runs.unrecorded(slug)
    runs = _as_it_began(runs, killed) if killed else runs
    claim = claim_on(runs.record, slug) if runs.shared else None
    if claim and claim.is_live:
        died_here = (claim.run, claim.process) == (killed, runs.process_of(slug))
        is_seized = claim.run == seize and not claim.is_on_this_machine
        if not (died_here or is_seized):
            raise LockHeld(f"The loop {slug} is running in another clone, as run {claim.run}.")
    lost = dict.fromkeys(filter(None, [claim.run if claim else None, killed]))
    settled = [_settle(runs, slug, run, host, may_publish) for run in lost]
    return next(filter(None, settled), None)


def _settle(runs: Runs, slug: str, lost: str, host: Host, may_publish: bool) -> Receipt | None:
    custody = Custody(runs, lost)
    is_shared = custody.catch_up()
    if not runs.has_journal(lost) or (custody.request().remote and not is_shared):
        runs.mark_recorded(slug)  # it never began, or another clone has finished it
        return None
    quiet = Host.settling("The process was killed.", may_publish=may_publish)
    receipt = _conduct(runs, _turn(runs, slug), custody, None, quiet)
    host.emit(Notice(f"Run {lost} was killed. Its work and its spend are now in the record."))
    return receipt


def _turn(runs: Runs, slug: str, settled: Receipt | None = None) -> Turn:
    return Turn(slug, runs.record.revision_of(slug), settled)


def _as_it_began(runs: Runs, run: str) -> Runs:
    request = runs.journal(run).get("request", Request) if runs.has_journal(run) else None
    return runs.shared_through(request.remote if request else None)
