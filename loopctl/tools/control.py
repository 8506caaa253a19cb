"""The tools with which a model speaks to the loop itself."""

from typing import Literal

from pydantic import Field

from loopctl.tools.tool import Arguments, Tool, ToolResult


class Remember(Arguments):
    """Save one fact for future runs of this loop: a cause, a convention or a dead end that took work
    to find. Not progress, which is recorded for you."""

    note: str = Field(min_length=1, max_length=500)


class GiveUp(Arguments):
    """Stop and hand over to a person. Say what blocks you, what you tried and what they should do."""

    reason: str = Field(min_length=1)


class SubmitVerdict(Arguments):
    """Give your verdict. This ends the review."""

    verdict: Literal["pass", "revise", "escalate"]
    reason: str = Field(min_length=1, description="The evidence. For revise, exactly what to change.")


class SubmitTriage(Arguments):
    """Classify the work. This ends your part."""

    category: str
    criteria: str = Field(default="", max_length=4000)
    reason: str = Field(default="", max_length=1000)


REMEMBER = Tool("remember", Remember, lambda given: ToolResult(text="Saved.", data=given.model_dump()))
GIVE_UP = Tool(
    "give_up",
    GiveUp,
    lambda given: ToolResult(text="Handed over.", ends_turn=True, data={"gave_up": given.reason}),
)
SUBMIT_VERDICT = Tool(
    "submit_verdict",
    SubmitVerdict,
    lambda given: ToolResult(text="Recorded.", ends_turn=True, data=given.model_dump()),
)
