"""Submitting, following, stopping and scheduling, from a person's clone."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import client as temporal
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from loopctl.clock import Clock
from loopctl.engine import lifecycle
from loopctl.engine.host import HandedOver, Host
from loopctl.engine.request import Request, Sitting
from loopctl.errors import LoopctlError, Stopped, UsageError
from loopctl.events import Busy, Notice
from loopctl.hosts.schedulers import Entry
from loopctl.hosts.temporal.workflows import LoopId, RunId, RunWorkflow, TickWorkflow, workflow_id
from loopctl.locks import LockHeld
from loopctl.receipt import Receipt
from loopctl.record.runs import Runs
from loopctl.spec.triggers import Bounds
from loopctl.text import one_line, slug

STOPPED = "Stopped through Temporal."
_BRIEFLY = timedelta(seconds=3)
_SECONDS_FOR_A_WORKER = 5
_SECONDS_FOR_A_RECEIPT = 60
_UNTAKEN = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED


async def connect(address: str) -> temporal.Client:
    """Namespace, TLS and API key come from TEMPORAL_* variables or Temporal's own file."""
    silent = Runtime(telemetry=TelemetryConfig(logging=None))  # it would log to stdout, among the JSON
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        client = await temporal.Client.connect(**settings, runtime=silent)
    except (RuntimeError, ValueError) as error:
        raise LoopctlError(f"Cannot connect to Temporal at {address}: {one_line(str(error))}") from None
    await client.count_workflows("WorkflowId = 'none'")  # so that a wrong namespace or key shows at once
    return client


def task_queue(runs: Runs, chosen: str | None) -> str:
    """By default each repository has its own, named as its remote is."""
    assert runs.shared
    return chosen or "loopctl-" + slug(
        re.split("[/:]", runs.shared.remote.url().rstrip("/"))[-1].removesuffix(".git")
    )


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise LoopctlError(f"Temporal refused: {one_line(error.message)}") from None


async def submit(
    runs: Runs, request: Request, sitting: Sitting, host: Host, address: str, queue: str
) -> Receipt:
    client = await connect(address)
    with suppress(HandedOver):
        lifecycle.start(runs, request, sitting, replace(host, role="submitter"))
    run = RunId(request.run, request.spec().slug)
    try:
        handle = await client.start_workflow(RunWorkflow.run, run, id=workflow_id(run.run), task_queue=queue)
    except RPCError:
        _receipt(runs, run.run)  # or the loop would stay claimed for nobody
        raise
    host.emit(Notice(f"Run {run.run} waits for a worker on the task queue {queue}. Ctrl-C stops it."))
    await _follow(handle, host)
    return _receipt(runs, run.run)


async def stop(runs: Runs, run: str, address: str) -> Receipt:
    handle, clock = (await connect(address)).get_workflow_handle(workflow_id(run)), Clock()
    clock.interrupt(STOPPED)
    try:
        await _follow(handle, Host(clock, lambda _: None))
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:  # its submitter died before Temporal heard of it
            raise
    return _receipt(runs, run)


async def schedule(runs: Runs, entry: Entry, address: str, queue: str) -> str:
    """It only wakes a tick, which decides what is due, so an extra wake does no harm."""
    assert runs.shared
    loop, target = entry.loop, LoopId(entry.loop.file, entry.model, entry.observe)
    if runs.record.repo.git.blobs([f"{runs.shared.remote.default_tip()}:{loop.file}"]) == [None]:
        raise UsageError(f"Workers read {loop.file} from the remote's default branch. Push it there first.")
    trigger, client, name = loop.trigger, await connect(address), f"{queue}-{loop.slug}"
    every = trigger.every.min if isinstance(trigger.every, Bounds) else trigger.every
    # The hourly tick catches a slot that Temporal's cron reads differently, or that no worker was there for.
    is_only_cron = trigger.schedule and not (every or trigger.after or trigger.on)
    interval = timedelta(seconds=3600 if is_only_cron else max(1, min(60, round(every or 60))))
    spec = temporal.ScheduleSpec(
        cron_expressions=[trigger.schedule] if trigger.schedule else [],
        time_zone_name=trigger.timezone,
        intervals=[temporal.ScheduleIntervalSpec(interval, offset=interval / 2 if is_only_cron else None)],
    )
    action = temporal.ScheduleActionStartWorkflow(TickWorkflow.run, target, id=name, task_queue=queue)
    wanted = temporal.Schedule(action, spec)
    try:
        await client.create_schedule(name, wanted, trigger_immediately=True)
    except temporal.ScheduleAlreadyRunningError:
        handle = client.get_schedule_handle(name)
        await handle.update(
            lambda old: temporal.ScheduleUpdate(replace(wanted, state=old.description.schedule.state))
        )
        await handle.trigger()
        return f"Updated the Temporal Schedule {name}."
    return f"Created the Temporal Schedule {name}."


async def _follow(handle: temporal.WorkflowHandle[RunWorkflow, None], host: Host) -> None:
    """Through a restart of the server too. A second Ctrl-C leaves the stopping to the workers."""
    ended, said, is_cancelled, idle = asyncio.create_task(_end_of(handle)), "", False, 0
    while not (await asyncio.wait([ended], timeout=1))[0]:
        with suppress(RPCError, temporal.WorkflowQueryFailedError):
            try:
                host.clock.check()
            except Stopped:
                if is_cancelled:
                    raise
                await handle.cancel(rpc_timeout=_BRIEFLY)
                is_cancelled = True
                host.clock.interrupt(None)
                host.emit(Notice("Stopping. Press Ctrl-C again to leave that to the workers."))
            pending = (await handle.describe(rpc_timeout=_BRIEFLY)).raw_description.pending_activities
            workers = {each.last_worker_identity for each in pending if each.state != _UNTAKEN}
            idle = idle + 1 if is_cancelled and not workers else 0
            if idle >= _SECONDS_FOR_A_WORKER:
                await handle.terminate(reason="No worker came to stop it.", rpc_timeout=_BRIEFLY)
            outcomes = await handle.query(RunWorkflow.outcomes, rpc_timeout=_BRIEFLY) if workers else {}
            failures = [one_line(each.last_failure.message) for each in pending if each.last_failure.message]
            parts = [*(f"{number:,} {outcome}" for outcome, number in outcomes.items()), *failures[:1]]
            host.emit(Busy(f"on {', '.join(sorted(workers))}" if workers else "waiting for a worker"))
            if parts and (news := ", ".join(parts)) != said:
                host.emit(Notice(said := news))
    await ended


async def _end_of(handle: temporal.WorkflowHandle[RunWorkflow, None]) -> None:
    while True:
        try:
            with suppress(temporal.WorkflowFailureError):
                await handle.result()
            return
        except RPCError as error:
            if error.status in (RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED):
                raise
            await asyncio.sleep(1)


def _receipt(runs: Runs, run: str) -> Receipt:
    """The workflow is over. If no worker has recorded the run, that is done here."""
    for _ in range(_SECONDS_FOR_A_RECEIPT):
        runs.fetch()
        going = next((each for each in runs.open_runs() if each.run == run), None)
        if going and going.is_on_workers:
            with suppress(LockHeld):  # whoever follows it and whoever stops it both come here
                lifecycle.carry_on(runs, run, going.slug, Host.settling(STOPPED))
        elif not (going and going.alive):
            break
        time.sleep(1)
    return runs.with_work(runs.receipt(run))
