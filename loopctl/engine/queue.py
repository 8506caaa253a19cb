"""Fanning the loop out over a queue: what is due, who works on it, and what it all comes to."""

import queue
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from loopctl.engine import breakers
from loopctl.engine.endings import end_item, standing_ending
from loopctl.engine.job import Job, Task
from loopctl.engine.loop import however_it_ends, work
from loopctl.engine.run import Run
from loopctl.events import Busy, ItemEnded, ItemStarted, Notice
from loopctl.model import Data, Item, Mark
from loopctl.receipt import ItemResult, Outcome, Queue, Result
from loopctl.text import count, listing

ROUNDS = 3
_WORST_FIRST: tuple[Outcome, ...] = ("error", "stopped", "escalated", "waiting")


class _Round(Data):
    tasks: list[Task]


@dataclass
class QueueWork:
    run: Run
    results: dict[str, ItemResult] = field(default_factory=dict)
    _halt: Result | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def carry_out(self) -> tuple[Result, list[ItemResult], Queue]:
        ending = however_it_ends(self._work_until_empty)
        items, seen = list(self.results.values()), self._last_listing()
        update = {
            "turns": sum(item.turns for item in items),
            "effects": [effect for item in items for effect in item.effects],
            "observed": all(item.observed for item in items) if items else self.run.spec.mode == "observe",
        }
        return ending.model_copy(update=update), items, seen

    def _work_until_empty(self) -> Result:
        """The run is done only if a last listing has nothing more for it."""
        run, items = self.run, self.run.spec.items
        assert items
        for number in range(1, ROUNDS + 2):
            if not (batch := run.journal.get(f"round/{number}", _Round)):
                if run.sitting.decision:
                    break  # a decision is about the items it names
                due = self._survey()
                room = (items.max or len(due) + len(self.results)) - len(self.results)
                if not due or not room or number > ROUNDS:
                    break
                breakers.before_spending(run)
                run.journal.put(f"round/{number}", batch := _Round(tasks=due[:room]))
            self._work(batch.tasks, items.parallel)
            if self._halt:
                return self._halt.model_copy(update={"reason": f"{self._halt.reason} {self._tally()}"})
        return self._verdict()

    def _survey(self) -> list[Task]:
        run = self.run
        run.clock.check()
        run.emit(Busy("listing the queue"))
        listed = run.source.listing()
        moved: dict[str, Mark] = {}
        due = [task for item in listed if item.id not in self.results and (task := self._if_due(item, moved))]
        due.sort(
            key=lambda task: bool(task.failures)
        )  # stable: one that keeps failing cannot starve the rest
        ids, due_ids = {item.id for item in listed}, {task.item.id for task in due}
        open_ends = {
            name: each for name, each in run.state.items.items() if each.is_open and name not in self.results
        }
        waiting = {name: each.run for name, each in open_ends.items() if each.outcome == "waiting"}
        seen = Queue(
            listed=len(listed),
            remaining=[task.item.id for task in due],
            waiting={name: earlier for name, earlier in waiting.items() if name in ids - due_ids},
            gone=[name for name in open_ends if name not in ids],
            moved=moved,
        )
        run.journal.put("listing", seen)
        if due or not self.results:
            run.emit(Notice(f"{count(len(listed), 'item')} in the queue, {len(due):,} due."))
        return due

    def _if_due(self, item: Item, moved: dict[str, Mark]) -> Task | None:
        state = self.run.state
        live = state.items.get(item.id)
        # What was only observed counts as handled for other observed runs, and for no real one.
        last = (state.observed_items.get(item.id) if self.run.spec.mode == "observe" else None) or live
        because = None
        if last and last.is_settled:
            answer = self.run.source.reopened(item, last.mark, awaits_reply=bool(last.deferred))
            if isinstance(answer, Mark):
                moved |= {item.id: answer} if answer != last.mark and last is live else {}
                return None
            because = answer
        if not live:
            return Task(item=item, because=because)
        failures = 0 if because else live.failures
        return Task(
            item=item,
            because=because,
            previous_run=live.run,
            episode=live.episode,
            failures=failures,
            mark=live.mark,
        )

    def _work(self, tasks: list[Task], parallel: int) -> None:
        slots: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(min(parallel, len(tasks))):
            slots.put(slot)
        recent: list[ItemResult] = []

        def work_one(task: Task) -> ItemResult | None:
            slot = slots.get()
            try:
                result = self._work_on(Job(self.run, task, slot))
            finally:
                slots.put(slot)
            if result:
                with self._lock:
                    recent.append(result)
                    self._halt = self._halt or self._reason_to_halt(recent)
            return result

        with ThreadPoolExecutor(slots.qsize()) as pool:
            for result in filter(None, pool.map(work_one, tasks)):
                self.results[result.id] = result

    def _work_on(self, job: Job) -> ItemResult | None:
        assert job.task
        if standing := standing_ending(job, ItemResult):
            return standing
        has_begun = "view/first" in job.journal
        if not has_begun and (self._halt or self.run.sitting.decision):
            return None
        if not has_begun and not (stop := however_it_ends(self._may_go_on)).succeeded:
            self._halt = self._halt or stop
            return None
        job.emit(ItemStarted(job.task.item.title, job.task.because))
        result = end_item(job, work(job))
        job.emit(
            ItemEnded(result.outcome, f"deferred: {result.deferred}" if result.deferred else result.reason)
        )
        return result

    def _may_go_on(self) -> Result:
        self.run.clock.check()
        return Result(outcome="done", reason="")

    def _reason_to_halt(self, recent: list[ItemResult]) -> Result | None:
        """One item's trouble is its own. This is for trouble that the next would only meet again."""
        last = recent[-1]
        if self.run.sitting.decision and not last.interrupted:
            return None
        if last.stopped_with_the_run:
            return Result(outcome="stopped", reason=last.reason, breaker=last.breaker)
        never_began = [each.reason for each in recent[-3:] if each.outcome == "error" and not each.turns]
        if hopeless := self.run.means.hopeless or (never_began if never_began == [last.reason] * 3 else []):
            return Result(outcome="error", reason=hopeless[0])
        return None

    def _last_listing(self) -> Queue:
        seen = self.run.journal.get("listing", Queue) or Queue()
        return seen.model_copy(
            update={"remaining": [name for name in seen.remaining if name not in self.results]}
        )

    def _verdict(self) -> Result:
        results, seen = list(self.results.values()), self._last_listing()
        for outcome in _WORST_FIRST:
            if worst := next((each for each in results if each.outcome == outcome), None):
                reason = f"{self._tally()} Item {worst.id}: {worst.reason}"
                return Result(outcome=outcome, reason=reason, breaker=worst.breaker)
        if seen.remaining:
            return Result(outcome="stopped", reason=self._tally(), breaker="items.max")
        if seen.waiting:
            return Result(
                outcome="waiting", reason=f"{self._tally()} Awaiting approval: {listing([*seen.waiting])}."
            )
        is_done = any(each.outcome == "done" for each in results)
        return Result(outcome="done" if is_done else "no_change", reason=self._tally())

    def _tally(self) -> str:
        seen = self._last_listing()
        kinds = Counter(
            "deferred" if each.deferred and each.succeeded else each.outcome for each in self.results.values()
        )
        parts = [f"{number:,} {kind.replace('_', ' ')}" for kind, number in kinds.items()]
        parts += [f"{len(seen.remaining):,} still to do"] if seen.remaining else []
        return (
            f"Items: {', '.join(parts)}." if parts else f"Nothing is due among {count(seen.listed, 'item')}."
        )
