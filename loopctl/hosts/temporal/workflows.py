"""The workflows, and all that Temporal ever stores: ids, places in a list, and outcomes."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, WorkflowAlreadyStartedError

from loopctl.errors import UsageError
from loopctl.spec.values import parse_duration

_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30), maximum_attempts=30)
_ANY_TIME = timedelta(days=367)  # the engine keeps max_time


@dataclass(frozen=True)
class RunId:
    run: str
    loop: str
    stop: bool = False


@dataclass(frozen=True)
class ItemId:
    run: str
    batch: str
    place: int


@dataclass(frozen=True)
class Step:
    """With no batch, the run is over."""

    batch: str = ""
    places: list[int] = field(default_factory=list)
    at_once: int = 1


@dataclass(frozen=True)
class ItemEnd:
    outcome: str | None
    halts: bool


@dataclass(frozen=True)
class LoopId:
    file: str
    model: str | None
    observe: bool


def workflow_id(run: str) -> str:
    return f"loopctl-{run}"


def longest_silence() -> timedelta:
    """After which a worker is replaced."""
    try:
        return timedelta(seconds=max(3, parse_duration(os.environ.get("LOOPCTL_WORKER_SILENCE") or "10s")))
    except ValueError as error:
        raise UsageError(f"LOOPCTL_WORKER_SILENCE: {error}.") from None


def _start(activity: str, argument: object, result: type) -> workflow.ActivityHandle[Any]:
    return workflow.start_activity(
        activity,
        argument,
        result_type=result,
        start_to_close_timeout=_ANY_TIME,
        heartbeat_timeout=longest_silence(),
        retry_policy=_RETRIES,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )


@workflow.defn(name="loopctl.run")
class RunWorkflow:
    def __init__(self) -> None:
        self._going: list[workflow.ActivityHandle[Any]] = []
        self._outcomes: dict[str, int] = {}
        self._stopping = self._halted = False

    @workflow.run
    async def run(self, run: RunId) -> None:
        work = asyncio.create_task(self._work(run))
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:  # even so, the run must leave a receipt
            self._stopping = True
            for activity in self._going:
                activity.cancel()
            await work
            raise

    @workflow.query
    def outcomes(self) -> dict[str, int]:
        return self._outcomes

    async def _work(self, run: RunId) -> None:
        while not self._stopping:
            if not (step := await self._do("advance", run, Step)):
                break
            if not step.batch:
                return
            places, self._halted = iter(step.places), False
            await asyncio.gather(*(self._lane(run, step, places) for _ in range(step.at_once)))
            if workflow.info().is_continue_as_new_suggested() and not self._stopping:
                workflow.continue_as_new(run)
        await _start("advance", replace(run, stop=True), Step)

    async def _lane(self, run: RunId, step: Step, places: Iterator[int]) -> None:
        while not (self._stopping or self._halted) and (place := next(places, None)) is not None:
            if end := await self._do("item", ItemId(run.run, step.batch, place), ItemEnd):
                self._halted |= end.halts
                if end.outcome:
                    self._outcomes[end.outcome] = self._outcomes.get(end.outcome, 0) + 1

    async def _do(self, name: str, argument: object, result: type) -> Any:
        self._going.append(activity := _start(name, argument, result))
        try:
            return await activity
        except (ActivityError, asyncio.CancelledError):
            self._stopping = True
            return None
        finally:
            self._going.remove(activity)


@workflow.defn(name="loopctl.tick")
class TickWorkflow:
    @workflow.run
    async def run(self, loop: LoopId) -> None:
        for run in await _start("tick", loop, list[RunId]):
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    RunWorkflow.run,
                    run,
                    id=workflow_id(run.run),
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )
