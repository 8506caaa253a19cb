"""What a tool is. Its argument class is both the schema that a model sees and the validator."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from loopctl.model import Data
from loopctl.text import one_line


class ToolError(Exception):
    """Goes back to the model, so it says what to do instead."""


class ToolResult(Data):
    text: str
    failed: bool = False
    ends_turn: bool = False
    data: dict[str, Any] = {}
    """What the caller learns from the call. It is journalled, so tools need no state of their own."""


class Arguments(BaseModel):
    """A subclass's docstring is the tool's description."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


Given = TypeVar("Given", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[Given]):
    name: str
    arguments: type[Given]
    call: Callable[[Given], ToolResult | str]
    repeatable: bool = True
    """Whether a call that a crash interrupted can safely be made again."""

    def schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        properties = {
            name: {key: value for key, value in field.items() if key not in ("title", "default")}
            for name, field in schema["properties"].items()
        }
        return {
            "type": "function",
            "function": {
                "name": self.name,
                "description": " ".join(inspect.cleandoc(self.arguments.__doc__ or "").split()),
                "parameters": {
                    "type": "object",
                    "properties": properties,
                    "required": schema.get("required", []),
                },
            },
        }

    def use(self, given: dict[str, Any]) -> ToolResult:
        try:
            # Models often send null for an argument they mean to leave out.
            result = self.call(
                self.arguments(**{key: value for key, value in given.items() if value is not None})
            )
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            takes = ", ".join(self.arguments.model_fields)
            return failure(f"{one_line(problems, 500)}. The arguments of {self.name} are: {takes}.")
        except ToolError as error:
            return failure(str(error))
        return ToolResult(text=result) if isinstance(result, str) else result


AnyTool = Tool[Any]


def failure(message: str) -> ToolResult:
    return ToolResult(text=f"Error: {message}", failed=True)
