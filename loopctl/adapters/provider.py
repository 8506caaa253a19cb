"""What the rest of loopctl needs from a model, whether real or scripted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from loopctl.model import Data, Usage

Message = dict[str, Any]
"""In the OpenAI chat format, which litellm translates."""


@dataclass(frozen=True)
class Rates:
    """US dollars per token, for prompts longer than `above` tokens."""

    input: float
    output: float
    cached_input: float
    cache_write: float
    above: int = -1


@dataclass(frozen=True)
class Tariff:
    tiers: Sequence[Rates]

    def cost(self, usage: Usage) -> float:
        rates = max(self._reached_by(usage.input), key=lambda tier: tier.above)
        uncached = max(0, usage.input - usage.cached_input - usage.cache_write)
        return (
            uncached * rates.input
            + usage.cached_input * rates.cached_input
            + usage.cache_write * rates.cache_write
            + usage.output * rates.output
        )

    def worst_case(self, usage: Usage) -> float:
        """The most that a call can cost if it uses no more than `usage`."""
        return max(
            usage.input * max(rates.input, rates.cached_input, rates.cache_write)
            + usage.output * rates.output
            for rates in self._reached_by(usage.input)
        )

    def _reached_by(self, prompt_tokens: int) -> list[Rates]:
        return [tier for tier in self.tiers if prompt_tokens > tier.above]


FREE = Tariff([Rates(0, 0, 0, 0)])


@dataclass(frozen=True)
class Profile:
    tariff: Tariff | None
    max_output_tokens: int
    context_tokens: int | None = None


class Reply(Data):
    message: Message = {}
    finish: Literal["complete", "cut_off", "context_full"] = "complete"
    usage: Usage | None = None


@dataclass
class CallFailed(Exception):
    reason: str
    attempts: int = 1
    """How many tries in all this kind of failure is worth."""
    maybe_billed: bool = False
    retry_after: float | None = None
    hopeless: bool = False
    """It has nothing to do with this request, so other items need not try."""


class Provider(Protocol):
    @property
    def profile(self) -> Profile:
        """Raises LoopctlError if the model cannot be used."""

    def complete(
        self, messages: Sequence[Message], tools: Sequence[dict[str, Any]], max_tokens: int, timeout: float
    ) -> Reply:
        """One request, with no retry. Raises CallFailed."""
