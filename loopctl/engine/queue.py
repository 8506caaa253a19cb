"""Fanning the loop out over a queue: what is due, who works on it, and what it all comes to."""

import itertools
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from loopctl.engine import breakers
from loopctl.engine.due import Task, due_among
from loopctl.engine.endings import end_item, note_cut_short, standing_ending
from loopctl.engine.job import Job
from loopctl.engine.loop import however_it_ends, work
from loopctl.engine.run import Run
from loopctl.errors import LoopctlError, Stopped
from loopctl.events import Busy, ItemEnded, ItemStarted, Notice
from loopctl.model import Data
from loopctl.receipt import ItemResult, Outcome, Queue, Result
from loopctl.text import count, item_name, listing

ROUNDS = 3
"""How often one run goes back for what arrived while it worked."""
_WORST_FIRST: tuple[Outcome, ...] = ("error", "stopped", "escalated", "waiting")
_WORDS = {"no_change": "needed nothing", "error": "failed"}


class Round(Data):
    tasks: list[Task]


class QueueWork:
    def __init__(self, run: Run, slots: Sequence[int] = ()) -> None:
        assert run.spec.items
        self.run = run
        self.results: dict[str, ItemResult] = {}
        self._items = run.spec.items
        self._observed = run.state.observed_with(run.request.digest) if run.spec.mode == "observe" else {}
        self._slots: SimpleQueue[int] = SimpleQueue()
        for slot in slots or range(self._items.parallel):
            self._slots.put(slot)
        self._lock = threading.Lock()
        self._recent: list[ItemResult] = []
        self.halt: Stopped | LoopctlError | None = None

    def carry_out(self) -> tuple[Result, list[ItemResult], Queue]:
        ending = however_it_ends(self._work_until_empty)
        if ending.stopped_with_the_run:
            note_cut_short(self.run)
        items = list(self.results.values())
        tally = self._tally() if items or "listing" in self.run.journal else ""
        update = {
            "reason": f"{tally} {ending.reason}".strip(),
            "turns": sum(item.turns for item in items),
            "effects": [effect for item in items for effect in item.effects],
            "observed": all(item.observed for item in items) if items else self.run.spec.mode == "observe",
        }
        return ending.model_copy(update=update), items, self._last_listing()

    def _work_until_empty(self) -> Result:
        for number in itertools.count(1):
            if not (tasks := self._round(number)):
                break
            self.work_through(number, tasks)
        return self._verdict()

    def work_through(self, number: int, tasks: list[Task]) -> None:
        """The tasks of round `number`."""
        with ThreadPoolExecutor(self._items.parallel) as pool:
            self.results |= {each.id: each for each in pool.map(self.work_on, tasks) if each}

    @property
    def _only_decides(self) -> bool:
        return bool(self.run.sitting.decision)

    def _round(self, number: int) -> list[Task]:
        batch = self.run.journal.get(f"round/{number}", Round) or self._next_round(number)
        return batch.tasks if batch else []

    def _next_round(self, number: int) -> Round | None:
        """The run is done only if a last listing has nothing more for it."""
        if self.halt:
            raise self.halt
        if self._only_decides:  # that is about the items it names
            return None
        due = self._survey()
        tasks = due[: self._items.max - len(self.results)] if self._items.max else due
        if not tasks or number > ROUNDS:
            return None
        breakers.before_spending(self.run)
        return self.run.journal.step(f"round/{number}", Round, lambda: Round(tasks=tasks))

    def _survey(self) -> list[Task]:
        run = self.run
        run.clock.check()
        run.emit(Busy("listing the queue"))
        listed = run.source.listing()
        fresh = [item for item in listed if item.id not in self.results]
        due, moved = due_among(fresh, run.source, run.state, self._observed)
        # The sort is stable, and one that keeps failing must not starve the rest.
        due.sort(key=lambda task: bool(task.failures))
        due_ids = [task.item.id for task in due]
        ids = {item.id for item in listed}
        at_rest = ids - set(due_ids)
        open_ends = {
            name: each for name, each in run.state.items.items() if each.is_open and name not in self.results
        }
        waiting = {name: each.run for name, each in open_ends.items() if each.outcome == "waiting"}
        seen = Queue(
            listed=len(listed),
            remaining=due_ids,
            waiting={name: earlier for name, earlier in waiting.items() if name in at_rest},
            gone=[name for name in open_ends if name not in ids],
            moved=moved,
        )
        run.journal.put("listing", seen)
        if due or not self.results:
            observers = sorted({each.run for name, each in self._observed.items() if name in at_rest})
            earlier = f" Others were observed already, in run {listing(observers)}." if observers else ""
            run.emit(Notice(f"{count(len(listed), 'item')} in the queue, {len(due):,} due.{earlier}"))
        return due

    def work_on(self, task: Task) -> ItemResult | None:
        slot = self._slots.get()
        try:
            job = Job(self.run, task, slot)
            if standing := standing_ending(job, ItemResult):
                return standing
            if "view/first" not in job.journal and not self.may_begin_another():
                return None
            job.emit(ItemStarted(task.item.title, task.because))
            result = end_item(job, work(job))
        finally:
            self._slots.put(slot)
        job.emit(ItemEnded(result.outcome, _last_word(result)))
        with self._lock:
            self._recent.append(result)
            self.halt = self.halt or self._reason_to_halt(result)
        return result

    def may_begin_another(self) -> bool:
        if self.halt or self._only_decides:
            return False
        try:
            self.run.clock.check()
        except Stopped as stop:
            self.halt = stop
        return not self.halt

    def _reason_to_halt(self, last: ItemResult) -> Stopped | LoopctlError | None:
        """One item's trouble is its own. This is for trouble that the next would only meet again."""
        if last.stopped_with_the_run:
            return Stopped(last.breaker, last.reason)
        if self.run.means.hopeless:
            return LoopctlError(self.run.means.hopeless[0])
        never_began = [
            each.reason for each in self._recent[-3:] if each.outcome == "error" and not each.turns
        ]
        return LoopctlError(last.reason) if never_began == [last.reason] * 3 else None

    def _last_listing(self) -> Queue:
        seen = self.run.journal.get("listing", Queue) or Queue()
        return seen.model_copy(
            update={"remaining": [name for name in seen.remaining if name not in self.results]}
        )

    def _verdict(self) -> Result:
        results, seen = self.results.values(), self._last_listing()
        for outcome in _WORST_FIRST:
            if worst := next((each for each in results if each.outcome == outcome), None):
                reason = f"{item_name(worst.id)}: {worst.reason}"
                return Result(outcome=outcome, reason=reason, breaker=worst.breaker)
        if seen.remaining:
            return Result(outcome="stopped", reason="", breaker="items.max")
        if seen.waiting:
            names = [item_name(name) for name in seen.waiting]
            return Result(outcome="waiting", reason=f"Awaiting approval: {listing(names)}.")
        is_done = any(each.outcome == "done" for each in results)
        handed_over = [
            item_name(name)
            for name, each in self.run.state.items.items()
            if each.is_open and each.outcome != "done" and name not in self.results and name not in seen.gone
        ]
        reason = f"Still with a person: {listing(handed_over)}." if handed_over else ""
        return Result(outcome="done" if is_done else "no_change", reason=reason)

    def _tally(self) -> str:
        seen = self._last_listing()
        kinds = Counter(
            "deferred" if each.deferred and each.succeeded else each.outcome for each in self.results.values()
        )
        parts = [f"{number:,} {_WORDS.get(kind, kind)}" for kind, number in kinds.items()]
        parts += [f"{len(seen.remaining):,} still to do"] if seen.remaining else []
        return f"{', '.join(parts)}." if parts else f"Nothing is due among {count(seen.listed, 'item')}."


def _last_word(item: ItemResult) -> str:
    return f"Deferred, to ask: {item.deferred}" if item.deferred and item.succeeded else item.reason
