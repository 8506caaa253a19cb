"""Feedback is an excerpt. This reads the rest, without running a slow check again."""

from collections.abc import Callable

from pydantic import Field

from loopctl.text import one_line
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError

_CHARACTERS = 8_000


class CheckOutput(Arguments):
    """Read the whole output of the command check that failed last, by line."""

    containing: str = Field(default="", description="Only lines with this text.")
    start: int = Field(default=1, ge=1, description="The first line's number.")


def check_output(latest: Callable[[], str]) -> AnyTool:
    def read(given: CheckOutput) -> str:
        if not (lines := latest().splitlines()):
            raise ToolError("No output is kept beyond what you were shown.")
        shown: list[str] = []
        room = _CHARACTERS
        for number, line in enumerate(lines[given.start - 1 :], given.start):
            if given.containing in line:
                if room < 0:
                    return "\n".join([*shown, f"[{len(lines):,} lines in all; go on with start={number}]"])
                shown.append(f"{number}: {line if len(line) < 1000 else one_line(line, 1000)}")
                room -= len(shown[-1]) + 1
        return "\n".join(shown) or f"No such line among {len(lines):,}."

    return Tool("check_output", CheckOutput, read)
