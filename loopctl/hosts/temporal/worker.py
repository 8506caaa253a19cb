"""A worker: each activity is one call into the engine, in a thread, with a heartbeat beside it."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from queue import SimpleQueue
from typing import TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from loopctl.clock import Clock
from loopctl.engine import lifecycle
from loopctl.engine.host import HandedOver, Host
from loopctl.engine.spreading import work_on_item
from loopctl.errors import LoopctlError
from loopctl.events import Emit, Notice
from loopctl.hosts.report import Options, Report
from loopctl.hosts.roster import read_roster
from loopctl.hosts.temporal.client import connect
from loopctl.hosts.temporal.workflows import ItemEnd, ItemId, LoopId, RunId, RunWorkflow, Step, TickWorkflow
from loopctl.hosts.tick import Ticker
from loopctl.locks import locked
from loopctl.record.claims import claim_on
from loopctl.record.runs import Runs
from loopctl.redaction import Redactor
from loopctl.text import one_line

Result = TypeVar("Result")
_STOPPED = "Stopped through Temporal."


class Activities:
    def __init__(
        self, runs: Runs, parallel: int, emit_for: Callable[[str], Emit], say: Callable[[Report], None]
    ) -> None:
        assert runs.shared
        self._runs, self._remote, self._repo = runs, runs.shared.remote, runs.record.repo
        self._emit_for, self._say = emit_for, say
        self._threads = ThreadPoolExecutor(parallel)
        self._slots: SimpleQueue[int] = SimpleQueue()
        for slot in range(1, parallel + 1):  # a whole run works in slot 0
            self._slots.put(slot)

    @activity.defn
    async def advance(self, run: RunId) -> Step:
        def work(runs: Runs, host: Host) -> Step:
            if run.stop:
                host.clock.interrupt(_STOPPED)
                host = replace(host, outward_clock=Clock(lifecycle.FINISHING_SECONDS))
            self._bring_up_to_date(host)
            try:
                if receipt := lifecycle.carry_on(runs, run.run, run.loop, host):
                    self._say(Report(receipt.loop, receipt.started_by, receipt))
            except HandedOver as handed:
                assert handed.batch
                return Step(handed.batch.id, handed.batch.tasks, handed.batch.at_once)
            return Step()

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
                raise ApplicationError(
                    f"{name} could not be ticked; the worker's log says why.", non_retryable=True
                )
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
        host = Host(Clock(), self._emit_for(label), role="worker")
        runs = Runs(self._runs.record, self._remote.name)
        going = asyncio.get_running_loop().run_in_executor(self._threads, work, runs, host)
        while not going.done():
            activity.heartbeat()
            try:
                await asyncio.wait([going], timeout=1)
            except asyncio.CancelledError:
                # After a timeout it goes on. If another worker has taken over, its next push fails.
                if (why := activity.cancellation_details()) and why.cancel_requested:
                    host.clock.interrupt(_STOPPED)
        try:
            return going.result()
        except (LoopctlError, OSError) as error:
            reason = Redactor.for_checkout(self._repo.root).for_publishing(one_line(str(error), 300))
            host.emit(Notice(reason, warning=True))
            raise ApplicationError(reason) from None


async def work(
    activities: Activities, address: str, queue: str, parallel: int, ready: Callable[[], None]
) -> None:
    """Until a signal, and then until the work in hand is done. A second signal leaves it to others."""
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
