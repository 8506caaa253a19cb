"""One run, as this process sees it: everything that its jobs share."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from loopctl.adapters import llm
from loopctl.agent.model import Means, is_scripted
from loopctl.clock import Clock
from loopctl.engine import bench
from loopctl.engine.request import Request, Sitting, models_of
from loopctl.events import Emit, Notice, RunStarted
from loopctl.model import Base, Confinement, Data, Inheritance, Receipt, Result
from loopctl.record.journal import Journal
from loopctl.record.ledger import Ledger, today
from loopctl.record.memory_file import MemoryFile
from loopctl.record.state import LoopState
from loopctl.record.store import Record
from loopctl.spec.models import ModelSpec
from loopctl.text import count, duration, listing, money


class _Elapsed(Data):
    seconds: float


class Run:
    def __init__(
        self,
        record: Record,
        request: Request,
        journal: Journal,
        clock: Clock,
        emit: Emit,
        sitting: Sitting | None,
    ) -> None:
        """With no new `sitting`, this process only finishes the books of the last."""
        spent = _carry_time_over(journal)
        self.sittings = journal.scope("sitting").all(Sitting)
        if sitting:
            journal.put(f"sitting/{len(self.sittings)}", sitting)
            self.sittings.append(sitting)
        self.record = record
        self.repo = record.repo
        self.journal = journal
        self.clock = clock
        self.emit = emit
        self.request = request
        self.id = request.run
        self.limits = {key: value for sitting in self.sittings for key, value in sitting.limits.items()}
        self.spec = self.request.spec(self.limits)
        self.observed = self.spec.mode == "observe"
        self.redact = bench.redactor(self.repo, self.spec)
        self.state = record.state(self.spec.slug) or LoopState(loop=self.spec.name)
        self.inherited = journal.step("inherited", Inheritance, self._inheritance)
        self.ledger = Ledger(journal, self.spec.budget, self.state.spend_except(self.id), clock)
        self.means = Means(self.repo.root, self.spec.budget, self.ledger, clock, self.redact, emit)
        clock.start(self.spec.budget.max_time, spent)

    @cached_property
    def base(self) -> Base:
        def choose() -> Base:
            self.clock.check()
            base = bench.choose_base(self.repo, self.request, self.spec, self.redact)
            for notice in _about(base):
                self.emit(Notice(notice))
            return base

        return self.journal.step("base", Base, choose)

    @cached_property
    def memory(self) -> str:
        file = MemoryFile(self.record, self.spec)
        return file.merged(file.text(), into=file.recorded()).for_prompt()

    def announce(self) -> None:
        budget = self.spec.budget
        facts = [(role, _describe(model)) for role, model in models_of(self.spec)]
        if self.spec.maker.run:
            facts.insert(0, ("maker", f"{self.spec.maker.run} (a command, no model)"))
        limits = [
            f"{money(budget.max_cost_usd)} ({money(budget.daily_cap)} a day)",
            *([f"{budget.max_tokens:,} tokens"] if budget.max_tokens else []),
            count(budget.max_turns, "turn"),
            duration(budget.max_time),
        ]
        facts.append(("limits", ", ".join(limits)))
        if self.observed:
            facts.append(("mode", "observing: no branch, no memory update, nothing published"))
        spent = self.ledger.spent
        self.emit(RunStarted(self.id, self.spec.name, facts, spent, budget.max_cost_usd, self.clock.elapsed))

    def receipt(self, result: Result, next_steps: list[str]) -> Receipt:
        budget = self.spec.budget
        receipt = Receipt(
            **dict(result),
            run=self.id,
            loop=self.spec.name,
            goal=self.spec.goal,
            observed=self.observed,
            cost_usd=round(self.ledger.spent, 8),
            cost_by_day=self.ledger.by_day(),
            spending=self.ledger.by_payer(),
            budget=budget.model_dump() | {"max_daily_cost_usd": budget.daily_cap},
            seconds=round(self.clock.elapsed, 2),
            started_at=self.request.started_at,
            finished_at=datetime.now().astimezone(),
            started_by=self.request.started_by,
            spec=self.request.file,
            spec_digest=self.request.digest,
            inputs={name: value or "" for name, value in self.spec.inputs.items()},
            sandbox=self.journal.get("sandbox", Confinement),
            inherited=self.inherited,
            next=next_steps,
        )
        return self.redact.record(receipt)

    def _inheritance(self) -> Inheritance:
        return Inheritance(
            previous_run=self.state.last_run,
            memory=self.record.memory_revision(self.spec.slug),
            spent_today_usd=self.state.spend_except(self.id).get(today(), 0.0),
            failed_runs=len(self.state.failures_with(self.request.digest)),
        )


def _carry_time_over(journal: Journal) -> float:
    """The time used so far. What passed between two processes does not count."""
    mark = journal.entry("time")
    last = max(entry.at for _, entry in journal.entries())
    seconds: float = mark.value["seconds"] + last - mark.at if mark else 0.0
    journal.put("time", _Elapsed(seconds=seconds))
    return seconds


def _describe(model: ModelSpec) -> str:
    if is_scripted(model):
        return f"{model.name} (scripted replies, not a model)"
    key = llm.key_variable(model)
    server = f" at {model.api_base}" if model.api_base else ""
    return f"{model.name}{server}, " + (f"key from {key}" if key else "no key variable set")


def _about(base: Base) -> Iterator[str]:
    if base.uncommitted:
        files = count(len(base.uncommitted), "uncommitted file")
        yield f"Starting from the files you see, with {files}: {listing(base.uncommitted)}."
    if base.left_out and base.source in ("HEAD", "working tree"):
        yield f"Left out, as credentials or too large: {listing(base.left_out)}."
    elif base.source not in ("HEAD", "working tree"):
        without = f", without your uncommitted {listing(base.left_out)}" if base.left_out else ""
        yield f"Starting from {base.source} ({base.commit[:10]}){without}."
