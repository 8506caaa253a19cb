"""What runs add up to: a row for each, and a track record for each loop."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from loopctl.receipt import ItemResult, Receipt
from loopctl.text import one_line


class Row(NamedTuple):
    """A run, as far as lists need it. page.js names the fields in this order."""

    run: str
    loop: str
    outcome: str
    reason: str
    finished: int
    cost_usd: float
    verified: int
    scripted: bool
    observed: bool
    has_curve: bool

    @classmethod
    def of(cls, receipt: Receipt, reason: str) -> "Row":
        return cls(
            receipt.run,
            receipt.loop,
            receipt.outcome,
            one_line(reason, 160),
            int(receipt.finished_at.timestamp()),
            round(receipt.cost_usd, 6),
            _verified_results(receipt),
            any(each.scripted for each in receipt.spending),
            receipt.observed,
            any(part.exploration for part in receipt.parts.values()),
        )


def _verified_results(receipt: Receipt) -> int:
    """A proposal is not a result yet, and nor is a question that waits for its answer."""
    done = (part for part in receipt.parts.values() if part.outcome == "done" and not part.observed)
    return sum(not (isinstance(part, ItemResult) and part.deferred) for part in done)


@dataclass
class Tally:
    goal: str = ""
    outcomes: Counter[str] = field(default_factory=Counter)
    verified: int = 0
    """A script's results are left out: they are free, and would make a model's look cheap."""
    scripted_runs: int = 0
    observed_runs: int = 0
    cost_usd: float = 0.0
    cost_by_day: dict[str, float] = field(default_factory=dict)

    def add(self, receipt: Receipt, row: Row) -> None:
        """Newest first."""
        self.goal = self.goal or receipt.goal
        self.outcomes[row.outcome] += 1
        self.verified += 0 if row.scripted else row.verified
        self.scripted_runs += row.scripted
        self.observed_runs += row.observed
        self.cost_usd += receipt.cost_usd
        for day, usd in receipt.cost_by_day.items():
            self.cost_by_day[day] = self.cost_by_day.get(day, 0.0) + usd
