"""A worker: each activity is one call into the engine, in a thread, with a heartbeat beside it."""

import asyncio
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from queue import SimpleQueue
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from loopctl.clock import Clock
from loopctl.engine import lifecycle
from loopctl.engine.host import HandedOver, Host
from loopctl.engine.spreading import work_on_item
from loopctl.errors import LoopctlError
from loopctl.events import Emit, Notice
from loopctl.hosts.report import Options, Report
from loopctl.hosts.roster import read_roster
from loopctl.hosts.temporal.client import STOPPED, connect
from loopctl.hosts.temporal.workflows import (
    ItemEnd,
    ItemId,
    LoopId,
    RunId,
    RunWorkflow,
    Step,
    TickWorkflow,
    longest_silence,
)
from loopctl.hosts.tick import Ticker
from loopctl.locks import locked
from loopctl.record.claims import claim_on
from loopctl.record.runs import Runs
from loopctl.redaction import Redactor
from loopctl.text import one_line

Result = TypeVar("Result")


@dataclass(frozen=True)
class _InHand:
    label: str
    host: Host
    going: asyncio.Future[Any]


class Activities:
    def __init__(
        self, runs: Runs, parallel: int, emit_for: Callable[[str], Emit], say: Callable[[Report], None]
    ) -> None:
        assert runs.shared
        self._runs, self._remote, self._repo = runs, runs.shared.remote, runs.record.repo
        self._emit_for, self._say = emit_for, say
        self._threads = ThreadPoolExecutor(parallel)
        self._in_hand: dict[object, _InHand] = {}
        self._slots: SimpleQueue[int] = SimpleQueue()
        for slot in range(1, parallel + 1):  # a whole run works in slot 0
            self._slots.put(slot)

    @activity.defn
    async def advance(self, run: RunId) -> Step:
        def work(runs: Runs, host: Host) -> Step:
            if run.stop:
                host = replace(Host.settling(STOPPED), role="worker")
            self._bring_up_to_date(host)
            try:
                if receipt := lifecycle.carry_on(runs, run.run, run.loop, host):
                    self._say(Report(receipt.loop, receipt.started_by, receipt))
            except HandedOver as handed:
                assert handed.batch
                return Step(handed.batch.id, handed.batch.tasks, handed.batch.at_once)
            return Step()

        for each in self._in_hand.values():
            if run.stop and each.label == run.run:  # Temporal cannot cancel what it has given up for lost
                each.host.clock.interrupt(STOPPED)
        return await self._in_thread(run.run, work)

    @activity.defn
    async def item(self, item: ItemId) -> ItemEnd:
        def work(runs: Runs, host: Host) -> ItemEnd:
            slot = self._slots.get()
            try:
                return ItemEnd(*work_on_item(runs, item.run, item.batch, item.place, host, slot))
            finally:
                self._slots.put(slot)

        return await self._in_thread(item.run, work)

    @activity.defn
    async def tick(self, target: LoopId) -> list[RunId]:
        def work(runs: Runs, host: Host) -> list[RunId]:
            self._bring_up_to_date(host)
            runs.fetch()
            roster = read_roster(self._repo, [self._repo.root / target.file], observe=target.observe)
            with suppress(HandedOver):
                for report in Ticker(runs, Options(target.model)).tick(
                    roster.loops, replace(host, role="submitter")
                ):
                    roster.broken |= {report.loop: report.why} if report.error else {}
            for name, why in roster.broken.items():
                self._say(Report(name, why, error=LoopctlError(why)))
                raise _failure(f"{name} could not be ticked; the worker's log says why.", is_final=True)
            # Read back, so that a run is found even if the tick that claimed it was lost.
            claims = ((loop.slug, claim_on(runs.record, loop.slug)) for loop in roster.loops)
            return [RunId(claim.run, slug) for slug, claim in claims if claim and not claim.process]

        return await self._in_thread(target.file, work)

    def _bring_up_to_date(self, host: Host) -> None:
        """Loop files, gates and `items.run` are read from the worker's clone."""
        repo = self._repo
        with locked(repo.state / "worker.lock", patience=600, otherwise="Updating the clone hangs."):
            tip = self._remote.default_tip()
            if tip != repo.commit_id("HEAD") and repo.git.maybe("merge", "--ff-only", "--quiet", tip) is None:
                host.emit(Notice(f"This clone cannot fast-forward to {tip[:10]}.", warning=True))

    async def _in_thread(self, label: str, work: Callable[[Runs, Host], Result]) -> Result:
        # After an outage of the server, a retry may come to the worker that is still at it.
        key = activity.info().workflow_run_id, activity.info().activity_id
        if key not in self._in_hand:
            host = Host(Clock(), self._emit_for(label), role="worker")
            going = asyncio.get_running_loop().run_in_executor(self._threads, self._do, work, host)
            going.add_done_callback(lambda _: self._in_hand.pop(key))
            self._in_hand[key] = _InHand(label, host, going)
        in_hand = self._in_hand[key]
        while not in_hand.going.done():
            activity.heartbeat()
            try:
                await asyncio.wait([in_hand.going], timeout=1)
            except asyncio.CancelledError:
                # After a timeout it goes on. If another worker has taken over, its next push fails.
                if (why := activity.cancellation_details()) and why.cancel_requested:
                    in_hand.host.clock.interrupt(STOPPED)
        result: Result = in_hand.going.result()
        return result

    def _do(self, work: Callable[[Runs, Host], Result], host: Host) -> Result:
        """Temporal stores failures too, so what they say is chosen here."""
        try:
            return work(Runs(self._runs.record, self._remote.name), host)
        except ApplicationError:
            raise
        except (LoopctlError, OSError) as error:
            reason = Redactor.for_checkout(self._repo.root).for_publishing(one_line(str(error), 300))
            host.emit(Notice(reason, warning=True))
        except Exception as error:
            traceback.print_exc()
            reason = f"{type(error).__name__}; the worker's log says more."
        raise _failure(reason)


def _failure(reason: str, *, is_final: bool = False) -> ApplicationError:
    """`BENIGN` only keeps the SDK from printing a traceback for what has been said already."""
    return ApplicationError(reason, non_retryable=is_final, category=ApplicationErrorCategory.BENIGN)


async def work(
    activities: Activities, address: str, queue: str, parallel: int, ready: Callable[[], None]
) -> None:
    """Until a signal, and then until the work in hand is done. A second signal leaves it to others."""
    longest_silence()  # a bad setting is refused now
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        stopping.set()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    async with Worker(
        await connect(address),
        task_queue=queue,
        workflows=[RunWorkflow, TickWorkflow],
        activities=[activities.advance, activities.item, activities.tick],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=parallel,
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        disable_eager_activity_execution=True,
    ):
        ready()
        await stopping.wait()
