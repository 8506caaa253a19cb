"""What the rest of loopctl needs from an MCP server, without the SDK's slow import."""

from typing import Any, Protocol

from loopctl.errors import LoopctlError
from loopctl.model import Data


class Offer(Data):
    """A tool, as its server describes it."""

    name: str
    description: str
    parameters: dict[str, Any]
    claims_read_only: bool | None = None
    """Advice, never authority."""


class Answer(Data):
    text: str
    failed: bool = False


class Lost(LoopctlError):
    """The request may have been carried out, and no result came back."""


class Caller(Protocol):
    def __call__(self, tool: str, arguments: dict[str, Any]) -> Answer: ...
