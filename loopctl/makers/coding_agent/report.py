"""What one run of an agent has told us, as it goes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from loopctl.model import Usage

_ANSWER_CHARACTERS = 1_000_000


@dataclass
class Report:
    allowance: float
    on_tool: Callable[[str, str], None]
    answer: str = ""
    tools: int = 0
    cost_usd: float | None = None
    usage: Usage = field(default_factory=Usage)
    error: str | None = None
    resets_at: float | None = None
    """When a subscription's usage limit lifts, in seconds since 1970."""
    out_of_money: bool = False
    cut_short: str | None = None
    is_complete: bool = True
    """Whether the agent ended by itself, so that its figures leave no call out."""

    def used(self, tool: str, subject: str, *, keeps_answer: bool = False) -> None:
        self.tools += 1
        self.answer = self.answer if keeps_answer else ""  # that was a remark on the way
        self.on_tool(tool, subject)

    def said(self, text: str) -> None:
        self.answer += text[: _ANSWER_CHARACTERS - len(self.answer)]

    @property
    def is_over_allowance(self) -> bool:
        return (self.cost_usd or 0.0) > self.allowance
