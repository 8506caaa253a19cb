"""An MCP server's tools. A read runs at once; a write only becomes an effect."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from loopctl.adapters.mcp_types import Caller, Offer
from loopctl.errors import LoopctlError
from loopctl.model import Effect
from loopctl.redaction import Redactor
from loopctl.spec.plugs import McpServer
from loopctl.spec.suggest import did_you_mean
from loopctl.text import clip, listing, one_line, printable
from loopctl.tools.tool import AnyTool, Arguments, Tool, ToolError, ToolResult, failure

MAX_STAGED = 25
MAX_WRITE_CHARACTERS = 100_000
_DESCRIPTION_CHARACTERS = 2_000
_STAGED = (
    "This call is staged: it is made only after your turn has passed every check, so you will not see "
    "its result, and reads will not show it."
)


@dataclass(frozen=True, kw_only=True)
class _ServerTool(Tool[Any]):
    """Its arguments are described by a JSON schema, not by a class."""

    description: str
    parameters: dict[str, Any]

    def schema(self) -> dict[str, Any]:
        given = {key: value for key, value in self.parameters.items() if key != "$schema"}
        parameters = {"type": "object", "properties": {}, **given}
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    def use(self, given: dict[str, Any]) -> ToolResult:
        try:
            result = self.call(json.loads(json.dumps(given, ensure_ascii=False).encode(errors="replace")))
        except (ToolError, LoopctlError) as error:
            return failure(str(error))
        return ToolResult(text=result) if isinstance(result, str) else result


def granted(server: McpServer, offers: Sequence[Offer]) -> list[Offer]:
    by_name = {offer.name: offer for offer in offers}
    wanted = dict.fromkeys([*server.read, *server.write])
    for name in (name for name in wanted if name not in by_name):
        advice = did_you_mean(name, by_name) or f"it has {one_line(listing([*by_name], 40), 1000) or 'none'}"
        raise LoopctlError(f"The MCP server {server.name} has no tool called {name}: {advice}")
    return [by_name[name] for name in wanted]


def doubts(server: McpServer, offers: Sequence[Offer]) -> Iterator[str]:
    """Where the server's own hint disagrees with the loop file."""
    for offer in offers:
        if offer.name in server.read and offer.claims_read_only is False:
            yield (
                f"The MCP server {server.name} says that {offer.name} changes things, and `read` lets it run "
                "before any check. If that is so, move it to `write`."
            )


def read_tools(server: McpServer, offers: Sequence[Offer], call: Caller, redact: Redactor) -> list[AnyTool]:
    def read(offer: Offer, given: dict[str, Any]) -> ToolResult:
        answer = call(offer.name, _fitted(offer, given, redact))
        return failure(answer.text) if answer.failed else ToolResult(text=answer.text or "(no output)")

    return [_tool(server, offer, partial(read, offer)) for offer in offers if offer.name in server.read]


def write_tools(
    server: McpServer, offers: Sequence[Offer], staged: Callable[[], list[Effect]], redact: Redactor
) -> list[AnyTool]:
    def stage(offer: Offer, given: dict[str, Any]) -> ToolResult:
        arguments = _fitted(offer, given, redact)
        body = json.dumps(arguments, indent=2, ensure_ascii=False)
        if printable(body) != body:  # whoever approves it must see every character that is sent
            body = json.dumps(arguments, indent=2)
        effect = Effect(kind="mcp", target=f"{server.name}/{offer.name}", body=body)
        if len(body) > MAX_WRITE_CHARACTERS:
            raise ToolError(
                f"The arguments are over {MAX_WRITE_CHARACTERS:,} characters, too much to review."
            )
        if effect in staged():
            raise ToolError("This exact call is staged already, and will be made once.")
        if sum(each.kind == "mcp" for each in staged()) >= MAX_STAGED:
            raise ToolError(f"One turn can stage at most {MAX_STAGED} calls.")
        text = "Staged. It will be made once every check has passed."
        return ToolResult(text=text, data={"effect": effect.model_dump()})

    return [
        _tool(server, each, partial(stage, each), _STAGED) for each in offers if each.name in server.write
    ]


def _tool(server: McpServer, offer: Offer, call: Callable[[Any], ToolResult], remark: str = "") -> AnyTool:
    description = f"{clip(offer.description, _DESCRIPTION_CHARACTERS)}\n\n{remark}".strip()
    name = server.offered_as(offer.name)
    return _ServerTool(name, Arguments, call, description=description, parameters=offer.parameters)


def _fitted(offer: Offer, given: dict[str, Any], redact: Redactor) -> dict[str, Any]:
    """Checked here, because the server hears of a write only when it is too late to correct it."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    if (secret := redact.secret_in(json.dumps(given, ensure_ascii=False))) or redact.data(given) != given:
        raise ToolError(f"The arguments hold {secret or 'a secret'}. Leave it out.")
    kind = validator_for(offer.parameters, default=Draft202012Validator)
    validator = kind(offer.parameters, registry=Registry())  # an empty one, so that no $ref is fetched
    try:
        # Models often send null for an argument they mean to leave out.
        given = given if validator.is_valid(given) else {k: v for k, v in given.items() if v is not None}
        mistake = best_match(validator.iter_errors(given))
    except Exception:  # a broken schema fails in many ways, and then the server is the only judge
        return given
    if mistake:
        raise ToolError(
            one_line(f"{mistake.json_path}: {mistake.message}".removeprefix("$").lstrip(".: "), 500)
        )
    return given
