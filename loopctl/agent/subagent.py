"""`spawn_subagent`: a conversation inside a tool call, with a fresh context and the same ledger."""

from collections.abc import Callable, Sequence

from pydantic import Field

from loopctl.agent.conversation import Conversation
from loopctl.agent.prompts import prompt
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError

MAX_DEPTH = 2
NAME = "spawn_subagent"


class Spawn(Arguments):
    """Hand a self-contained task to a helper, and get its report. It works on the same files and spends the
    same budget, but knows only what you write here. Use it to keep long searches out of your context."""

    task: str = Field(min_length=1, description="What to do, all it needs to know, and what to report.")
    tools: list[str] = Field(default=[], description="Limit it to these of your tools.")


def spawn_subagent(parent: Callable[[], Conversation], tools: Sequence[AnyTool], depth: int = 1) -> AnyTool:
    """`tools` are those of the parent that it may hand on."""

    def call(given: Spawn) -> str:
        offered = [tool.name for tool in tools] + [NAME] * (depth < MAX_DEPTH)
        if unknown := [name for name in given.tools if name not in offered]:
            raise ToolError(f"A helper cannot have {', '.join(unknown)}. It can have: {', '.join(offered)}.")
        wanted = given.tools or offered
        granted = [tool for tool in tools if tool.name in wanted]
        further = [spawn_subagent(lambda: helper, granted, depth + 1)] if NAME in wanted else []
        model = parent().model.in_role("subagent")
        helper: Conversation = Conversation(
            model, granted + further, prompt("subagent"), recap=lambda: given.task
        )
        exchange = helper.turn(parent().place.scope("subagent"), given.task, model.means.budget.max_steps)
        if exchange.cut_short:
            raise ToolError(f"The helper gave no report, because {exchange.cut_short}. Its edits remain.")
        return exchange.answer

    return Tool(NAME, Spawn, call)
