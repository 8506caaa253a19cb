"""Reading the part of memory that is not in the prompt."""

from collections.abc import Callable

from pydantic import Field

from loopctl.tools.tool import AnyTool, Arguments, Tool


class Recall(Arguments):
    """Read older notes from this loop's memory."""

    query: str = Field(min_length=1, description="A topic from the memory's index, or words to look for.")


def recall(look_up: Callable[[str], str]) -> AnyTool:
    return Tool("recall", Recall, lambda given: look_up(given.query) or "No note has all of those words.")
