"""`every: auto`: the maker says when the loop should run again."""

from pydantic import Field

from loopctl.model import Data
from loopctl.record.journal import Journal
from loopctl.spec.triggers import Bounds
from loopctl.spec.values import parse_duration
from loopctl.text import duration
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError, ToolResult


class RunAgainIn(Arguments):
    """Choose when this loop runs next: soon if what it watches is about to change, late if all is quiet.
    Call it once, before your final reply. Otherwise the loop waits as long as it may."""

    delay: str = Field(description="Such as 90s, 10m or 1h.")


class _Delay(Data):
    seconds: float


def pacing_tool(bounds: Bounds, journal: Journal) -> AnyTool:
    def choose(given: RunAgainIn) -> ToolResult:
        try:
            seconds = bounds.clamp(parse_duration(given.delay))
        except ValueError as error:
            raise ToolError(f"delay: {error}") from None
        journal.put("delay", _Delay(seconds=seconds))
        allowed = f"{duration(bounds.min)} to {duration(bounds.max)}"
        return ToolResult(text=f"The next run is in {duration(seconds)}. This loop allows {allowed}.")

    return Tool("run_again_in", RunAgainIn, choose)


def delay_asked_for(journal: Journal) -> float | None:
    return delay.seconds if (delay := journal.get("delay", _Delay)) else None
