"""Rules that span the keys of an MCP server, of a coding agent, or of both."""

from collections.abc import Iterator
from typing import Literal

from loopctl.spec.document import Route
from loopctl.spec.models import Spec
from loopctl.spec.plugs import McpServer, McpTool

_OWN_TOOLS = (
    "read_file",
    "write_file",
    "edit_file",
    "web_fetch",
    "give_up",
    "submit_verdict",
    "submit_triage",
)


def problems(spec: Spec) -> Iterator[tuple[Route, Literal["error", "warning"], str]]:
    taken, names = set(_OWN_TOOLS), {"github"} if spec.github else set()
    for at, server in ((at, tool.mcp) for at, tool in enumerate(spec.tools) if isinstance(tool, McpTool)):
        for mistake in _server_mistakes(server, names, taken):
            yield ("tools", at, "mcp"), "error", mistake
    for mistake in _agent_mistakes(spec):
        yield ("maker", "cli"), "error", mistake


def _server_mistakes(server: McpServer, names: set[str], taken: set[str]) -> Iterator[str]:
    if bool(server.command) == bool(server.url):
        yield "an MCP server needs one of `command` and `url`"
    elif server.url and server.env:
        yield "`env` is for a `command`: name the token for a `url` in `api_key_env`"
    elif server.command and server.api_key_env:
        yield "`api_key_env` is for a `url`: list the variables for a `command` in `env`"
    if not (server.read or server.write):
        yield "list the tools that may be used under `read` or `write`: the rest are not offered"
    if server.name in names:
        yield f"another entry of `tools` is called `{server.name}`: rename this one"
    names.add(server.name)
    for tool in dict.fromkeys([*server.read, *server.write]):
        if tool in server.read and tool in server.write:
            yield f"`{tool}` is under both `read` and `write`: if it changes anything, it is a write"
        if server.offered_as(tool) in taken:
            yield f"two tools would be called `{server.offered_as(tool)}`: rename the server"
        taken.add(server.offered_as(tool))


def _agent_mistakes(spec: Spec) -> Iterator[str]:
    if not (agent := spec.maker.cli):
        return
    if bool(agent.name) == bool(agent.acp):
        yield "`cli` needs one of `name` and `acp`"
    if agent.acp and (agent.model or agent.args):
        yield "with `acp`, put the model and other arguments in the command"
    if spec.stages_writes:
        yield "a coding agent uses its own tools, so it cannot stage the writes that `tools` grants"
