"""What a loop's receipts add up to. It is stored beside them, so that no run reads more than one."""

from datetime import date, datetime, timedelta

from loopctl.model import FORMAT, Data, Effect, Mark
from loopctl.receipt import ItemResult, Outcome, Receipt
from loopctl.text import digest, one_line

REFUSALS = ("max_failed_runs", "max_daily_cost_usd", "usage_limit")
_DECISIONS_KEPT = 1000
_ENDINGS_KEPT = 50


class Handled(Data):
    """The last that the loop did about an item."""

    run: str
    day: str
    outcome: Outcome
    title: str = ""
    summary: str = ""
    deferred: str | None = None
    owners: list[str] = []
    episode: int = 0
    failures: int = 0
    mark: Mark = Mark()
    closed: bool = False
    """It has left the queue, or a person has turned the work down, so nobody need look at it."""

    @classmethod
    def of(cls, item: ItemResult, run: str) -> "Handled":
        done = [_deed(effect) for effect in item.effects if effect.status == "published"]
        done += [f"left the work on {item.branch}"] if item.branch and not done else []
        deeds = f"{', '.join(done)}." if done else ""
        said = item.answer if item.succeeded and item.answer else item.reason
        summary = one_line(f"{deeds[:1].upper()}{deeds[1:]} {said}", 300)
        facts = item.model_dump(
            include={"day", "outcome", "title", "deferred", "owners", "episode", "failures"}
        )
        return cls(run=run, summary=summary, mark=item.mark or Mark(), closed=item.was_rejected, **facts)

    @property
    def is_settled(self) -> bool:
        """It is not paid for again until something reopens it."""
        return bool(self.deferred) or self.outcome in ("done", "no_change", "waiting")

    @property
    def is_open(self) -> bool:
        return not self.closed and (bool(self.deferred) or self.outcome == "waiting")


def _deed(effect: Effect) -> str:
    """As a colleague would note it under the item's own heading."""
    if effect.kind == "label":
        changes = (("labelled it", effect.add), ("took off", effect.remove))
        return ", ".join(f"{verb} {' and '.join(labels)}" for verb, labels in changes if labels)
    return {
        "comment": "commented",
        "assign": f"gave it to {' and '.join(effect.add)}",
        "pull_request": f"proposed {effect.url}",
        "draft_pr": f"left the findings in {effect.url}",
        "merge": f"merged into {effect.target}",
        "run": f"ran `{effect.target}`",
        "notify": "sent word",
        "mcp": f"called {effect.target}",
    }[effect.kind]


class Ending(Data):
    """What triggers need to know of a run."""

    run: str
    outcome: Outcome
    breaker: str | None = None
    began: datetime
    at: datetime
    spec_digest: str
    observed: bool = False
    needs_a_person: bool = False
    approved: bool = False
    next_delay: float | None = None
    chain: list[str] = []
    wrote: list[str] = []
    """Labels and owners, as in `owner/name#12 bug`, to tell the events that they cause from people's."""

    @property
    def is_final(self) -> bool:
        return self.outcome != "waiting" and (self.outcome != "stopped" or bool(self.breaker))

    @classmethod
    def of(cls, receipt: Receipt) -> "Ending":
        sent = (effect for effect in receipt.effects if effect.status == "published")
        is_stuck = receipt.outcome in ("escalated", "waiting") and not receipt.was_rejected
        return cls(
            **receipt.model_dump(include={"run", "outcome", "breaker", "observed", "next_delay"}),
            began=receipt.started_at,
            at=receipt.finished_at,
            spec_digest=receipt.spec_digest[:16],
            needs_a_person=is_stuck and not receipt.queue,  # a queue sets such items aside, and goes on
            approved=bool(receipt.approved_by),
            chain=receipt.trigger.chain if receipt.trigger else [],
            wrote=[]
            if receipt.queue
            else [f"{e.target} {name}" for e in sent for name in (*e.add, *e.remove)],
        )


class LoopState(Data):
    format: int = FORMAT
    loop: str
    last_run: str | None = None
    spec_digest: str = ""
    failed_runs: list[str] = []
    """The failures since the last success, with this same spec."""
    decisions: dict[str, tuple[str, bool]] = {}
    """What people decided with this same spec, oldest first: the check, and whether they approved."""
    waiting_runs: list[str] = []
    spend: dict[str, dict[str, float]] = {}
    """Dollars by day and run, for the last few days."""
    answer_digest: str = ""
    """Of the last verified answer, to tell whether the next says anything new."""
    items: dict[str, Handled] = {}
    """Least recently handled first."""
    observed_items: dict[str, Handled] = {}
    spec: str = ""
    endings: list[Ending] = []
    """The latest, oldest first."""
    branches: dict[str, str] = {}
    """Where triggered runs last left verified work, by item."""
    observed_spec_digest: str = ""

    def failures_with(self, spec_digest: str) -> list[str]:
        """Editing the spec is a person's answer to its failures."""
        return self.failed_runs if spec_digest == self.spec_digest else []

    def observed_with(self, spec_digest: str) -> dict[str, Handled]:
        """Whoever edits the spec and observes again wants to see what it does now."""
        return self.observed_items if spec_digest == self.observed_spec_digest else {}

    def approvals_of(self, spec_digest: str, check: str) -> int:
        """In a row, up to now."""
        decisions = self.decisions.values() if spec_digest == self.spec_digest else ()
        newest_first = [approved for name, approved in reversed([*decisions]) if name == check]
        return [*newest_first, False].index(False)

    def spend_except(self, run: str) -> dict[str, float]:
        return {day: sum(runs.values()) - runs.get(run, 0.0) for day, runs in self.spend.items()}

    def after(self, receipt: Receipt) -> "LoopState":
        """A run that is recorded again, after a resume, replaces what it added before."""
        recent = (date.today() - timedelta(days=2)).isoformat()
        spend = {day: dict(runs) for day, runs in self.spend.items() if day >= recent}
        for day, usd in receipt.cost_by_day.items():
            spend.setdefault(day, {})[receipt.run] = usd
        update = {"loop": receipt.loop, "last_run": receipt.run, "spend": spend, **self._items_after(receipt)}
        endings = [*(each for each in self.endings if each.run != receipt.run), Ending.of(receipt)]
        update |= {"spec": receipt.spec, "endings": endings[-_ENDINGS_KEPT:]}
        if receipt.trigger:
            left = {name: part.branch for name, part in receipt.parts.items() if part.branch}
            update["branches"] = self.branches | left
        if not receipt.observed:
            waiting = [run for run in self.waiting_runs if run != receipt.run]
            update |= {
                "spec_digest": receipt.spec_digest,
                "failed_runs": self._failures_after(receipt),
                "decisions": self._decisions_after(receipt),
                "waiting_runs": waiting + ([receipt.run] if receipt.question else []),
                "answer_digest": digest(receipt.answer) if receipt.outcome == "done" else self.answer_digest,
            }
        return self.model_copy(update=update)

    def _failures_after(self, receipt: Receipt) -> list[str]:
        parts = receipt.parts.values()
        # Items that are set aside cost nothing more, and must not keep the loop from new ones.
        set_aside = receipt.items and all(item.deferred and item.failures for item in receipt.items)
        if receipt.succeeded or set_aside or any(part.succeeded for part in parts):
            return []
        failures = self.failures_with(receipt.spec_digest)
        # An error that is free counts when nobody is watching, or it would repeat at every tick.
        was_tried = (receipt.turns or receipt.cost_usd or receipt.trigger) and receipt.breaker not in REFUSALS
        waits = any(part.outcome == "waiting" for part in parts)
        if not was_tried or receipt.interrupted or waits or receipt.run in failures:
            return failures
        return [*failures, receipt.run]

    def _decisions_after(self, receipt: Receipt) -> dict[str, tuple[str, bool]]:
        decisions = dict(self.decisions) if receipt.spec_digest == self.spec_digest else {}
        for name, part in receipt.parts.items():
            for turn in part.history:
                for verdict in (each for each in turn.checks if each.by):
                    decisions.setdefault(
                        f"{receipt.run}/{name}/{turn.number}/{verdict.name}", (verdict.name, verdict.passed)
                    )
        return dict([*decisions.items()][-_DECISIONS_KEPT:])

    def _items_after(self, receipt: Receipt) -> dict[str, object]:
        live, observed = dict(self.items), dict(self.observed_with(receipt.spec_digest))
        is_newest = receipt.inherited.previous_run == self.last_run  # a resumed run's listing may be old
        if receipt.queue and is_newest and not receipt.observed:
            for name in live.keys() & receipt.queue.moved.keys():
                live[name] = live[name].model_copy(update={"mark": receipt.queue.moved[name]})
            for name in live.keys() & set(receipt.queue.gone):
                live[name] = live[name].model_copy(update={"closed": True})
        for item in receipt.items:
            current = live.get(item.id)
            if current and current.run not in (receipt.run, item.previous_run):
                continue  # a later run has been at it
            if item.mark:
                observed.pop(item.id, None)
                book = observed if item.observed else live
                book.pop(item.id, None)
                book[item.id] = Handled.of(item, receipt.run)
            elif current and current.run == receipt.run:
                live[item.id] = current.model_copy(update={"outcome": "stopped", "deferred": None})
        return {"items": live, "observed_items": observed, "observed_spec_digest": receipt.spec_digest}
