"""What a run tells whoever is watching. Steps replayed from the journal tell nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from loopctl.model import Effect, Usage, Verdict


@dataclass(frozen=True)
class RunStarted:
    run: str
    loop: str
    facts: list[tuple[str, str]]
    cost_usd: float
    max_cost_usd: float
    seconds: float


@dataclass(frozen=True)
class RunEnded:
    outcome: str
    reason: str
    breaker: str | None
    turns: int
    cost_usd: float
    branch: str | None


@dataclass(frozen=True)
class TurnStarted:
    number: int
    limit: int


@dataclass(frozen=True)
class Busy:
    """What the run is waiting for now."""

    what: str


@dataclass(frozen=True)
class ModelCalled:
    role: str
    model: str
    operation: str
    """`chat`, `embeddings`, or `invoke_agent` for a coding agent's whole turn."""
    usage: Usage | None
    """None if it is not known, and then the cost is the worst case."""
    cost_usd: float
    seconds: float
    failed: bool


@dataclass(frozen=True)
class ToolUsed:
    role: str
    tool: str
    subject: str
    failed: bool


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    baseline: bool


@dataclass(frozen=True)
class Spent:
    cost_usd: float


@dataclass(frozen=True)
class Notice:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Delivered:
    effect: Effect


@dataclass(frozen=True)
class ItemStarted:
    title: str
    because: str | None


@dataclass(frozen=True)
class ItemEnded:
    outcome: str
    reason: str


@dataclass(frozen=True)
class AboutItem:
    item: str
    event: "Event"


Event = (
    RunStarted | TurnStarted | Busy | ToolUsed | Judged | Spent | Notice | Delivered
    | RunEnded | ModelCalled | ItemStarted | ItemEnded | AboutItem
)  # fmt: skip
Emit = Callable[[Event], None]
