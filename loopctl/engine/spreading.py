"""A queue on several machines: handing its items out, and working on one that was handed out."""

import secrets
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from loopctl.engine import bench
from loopctl.engine.due import Task
from loopctl.engine.endings import standing_ending
from loopctl.engine.host import HandedOver, Host
from loopctl.engine.job import Job
from loopctl.engine.queue import QueueWork, Round
from loopctl.engine.request import Request, Sitting, limits_of
from loopctl.engine.run import Run
from loopctl.errors import LoopctlError, Stopped
from loopctl.locks import locked
from loopctl.model import Data
from loopctl.receipt import ItemResult
from loopctl.record import batch as batches
from loopctl.record.batch import Batch, Funds, Pool
from loopctl.record.flight import Flight, Superseded, flight_ref
from loopctl.record.journal import Journal, as_lines
from loopctl.record.leased_ledger import LeasedLedger
from loopctl.record.runs import Runs
from loopctl.text import slug

_BATCH_SIZE = 500
_AT_ONCE = 100


class _Halt(Data):
    """Trouble that the next item would only meet again."""

    reason: str
    breaker: str | None = None


class SpreadQueue(QueueWork):
    def work_through(self, number: int, tasks: list[Task]) -> None:
        run = self.run
        if halt := run.journal.get(f"halt/{len(run.sittings)}", _Halt):
            self.halt = Stopped(halt.breaker, halt.reason) if halt.breaker else LoopctlError(halt.reason)
        open_tasks = [at for at, task in enumerate(tasks) if not standing_ending(Job(run, task), ItemResult)]
        if not (open_tasks and self.may_begin_another()):
            return super().work_through(number, tasks)
        assert run.remote and run.spec.items
        items, budget, ledger = run.spec.items, run.spec.budget, run.ledger
        at_once = items.parallel if "parallel" in items.model_fields_set else _AT_ONCE
        batch = Batch(
            id=f"{run.id}-{secrets.token_hex(3)}",
            round=number,
            tasks=open_tasks[:_BATCH_SIZE],
            at_once=at_once,
        )
        is_daily = budget.daily_cap - ledger.spent_today < budget.max_cost_usd - ledger.spent
        tokens = budget.max_tokens and budget.max_tokens - sum(charge.tokens for charge in ledger.charges)
        breaker = "max_daily_cost_usd" if is_daily else "max_cost_usd"
        Pool(run.remote, batch.id).open(Funds(usd=ledger.left, tokens=tokens, breaker=breaker))
        run.journal.put(batches.KEY, batch)
        raise HandedOver(run.id, batch)


def work_on_item(
    runs: Runs, run: str, batch: str, place: int, host: Host, slot: int
) -> tuple[str | None, bool]:
    """Its outcome, if it has one, and whether the rest of the batch should be left."""
    name = f"{batch}-{place:06}"
    with locked(runs.record.repo.state / "runs" / name / "lock", patience=0, otherwise="It is in hand here."):
        try:
            return _work_on_item(runs, run, batch, place, name, host, slot)
        except Superseded:
            return None, False


def _work_on_item(
    runs: Runs, run_id: str, batch: str, place: int, name: str, host: Host, slot: int
) -> tuple[str | None, bool]:
    assert runs.shared
    repo, remote = runs.record.repo, runs.shared.remote
    whole = _run_at(runs, run_id, batch)
    task = whole.step(f"round/{whole.step(batches.KEY, Batch, _gone).round}", Round, _gone).tasks[place]

    flight = Flight(remote, f"refs/loopctl/batch/{name}")
    try:
        content = flight.fetch()
    except Superseded:  # nobody has begun it
        own, others = (
            f"item {slug(task.item.id)}/",
            ("item ", "ledger/", "round/", "listing", "feeds/", "advance", "batch"),
        )
        content = as_lines(
            each for each in whole.in_order() if each[0].startswith(own) or not each[0].startswith(others)
        )
    if content:
        runs.replace_journal(name, content)
    journal = runs.journal(name)
    journal.put("picked up", Data())  # so that the wait for a worker counts against max_time
    request = journal.step("request", Request, _gone)
    specs = request.specs(limits_of(journal.scope("sitting").all(Sitting)))
    pool = Pool(remote, batch)
    ledger = LeasedLedger(journal, specs[0].budget, host.clock, pool, str(place))
    pool.update(ledger.arrive, {flight.ref: flight.board(journal, None, bench.redactor(repo, *specs))})
    journal.guard(flight.before_writing)

    run = Run(runs, request, journal, host, None, specs)
    run.ledger, run.means = ledger, replace(run.means, ledger=ledger)
    queue = QueueWork(run, slots=[slot])
    with run.at_end:
        result = queue.work_on(task)
    breaker = queue.halt.breaker if isinstance(queue.halt, Stopped) else None
    if breaker or isinstance(queue.halt, LoopctlError):
        journal.put(f"halt/{len(run.sittings)}", _Halt(reason=str(queue.halt), breaker=breaker))
    journal.put("finished", Data())
    flight.land()
    flight.forget()
    with suppress(Superseded):
        ledger.give_back()
    return (result.outcome if result else None), bool(queue.halt)


def _run_at(runs: Runs, run: str, batch: str) -> Journal:
    """The run's journal as it was handed out. The first item on each machine fetches it, with the record."""
    assert runs.shared
    repo, ref = runs.record.repo, f"refs/loopctl/handed/{run}"

    def journal_at(commit: str) -> Journal | None:
        journal = Journal.of(repo.git.blobs([f"{commit}:journal.jsonl"])[0] or b"")
        return journal if (now := journal.get(batches.KEY, Batch)) and now.id == batch else None

    if journal := journal_at(ref):
        return journal
    runs.fetch()
    if not ((tip := runs.shared.remote.fetch(flight_ref(run))) and (journal := journal_at(tip))):
        raise Superseded
    with runs.record.writing():
        repo.set_ref(ref, tip)
    return journal


def _gone() -> NoReturn:
    raise LoopctlError("The run's journal on the remote is damaged.")
