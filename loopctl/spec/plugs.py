"""The keys that plug other people's things in: MCP servers, the web, feeds and coding agents."""

import re
from typing import Annotated, Literal, get_args

from pydantic import Field

from loopctl.spec import fields
from loopctl.spec.fields import Command, Count, Many, Name, Prose, Seconds, Url, Variable
from loopctl.spec.model_choice import ModelOrName
from loopctl.spec.section import Section

_HOST = r"(?:(?:\*\.)?[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_SERVER = "[A-Za-z][A-Za-z0-9_-]{0,31}"
_LONGEST_TOOL_NAME = 64

Host = Annotated[
    str, fields.shaped(_HOST, "must be a host such as `example.com`, `*.example.com` or `localhost:8080`")
]
ServerName = Annotated[
    str, fields.shaped(_SERVER, "starts with a letter, and has up to 32 letters, digits, `_` and `-`")
]
AgentName = Literal["claude", "codex", "opencode", "gemini", "aider"]


class McpServer(Section):
    """An MCP server, and which of its tools may be used."""

    name: ServerName = Field(description="Its tools are offered as <name>_<tool>.")
    command: Command | None = Field(default=None, description="Starts a server that speaks over stdio.")
    url: Url | None = Field(default=None, description="A server that speaks streamable HTTP.")
    env: Many[Variable] = Field(default=[], description="Names of the variables that `command` gets.")
    api_key_env: Variable | None = Field(
        default=None, description="The name of the variable that holds the bearer token for `url`."
    )
    read: Many[Name] = Field(default=[], description="Tools that change nothing. Calls run at once.")
    write: Many[Name] = Field(
        default=[], description="Tools that change something. Calls are staged until every check passes."
    )
    timeout: Seconds = Field(default=120.0, description="For starting, and for each call. Default: 2m.")

    @property
    def variables(self) -> list[str]:
        return [*self.env, *filter(None, [self.api_key_env])]

    def offered_as(self, tool: str) -> str:
        """MCP allows names that model providers do not."""
        return re.sub(r"[^A-Za-z0-9_-]", "_", f"{self.name}_{tool}")[:_LONGEST_TOOL_NAME]


class McpTool(Section):
    """The tools of an MCP server."""

    mcp: McpServer = Field(description="The server.")


class WebTool(Section):
    """Reading pages on the web."""

    web_fetch: Many[Host] = Field(description="The hosts that may be read, redirects included.")


class CodingAgent(Section):
    """A coding agent that does the work with its own tools."""

    name: AgentName | None = Field(default=None, description="An agent that loopctl has a preset for.")
    acp: Command | None = Field(default=None, description="Starts an Agent Client Protocol agent.")
    model: Name | None = Field(default=None, description="The model, as that agent names it.")
    args: Many[Name] = Field(default=[], description="More arguments for the agent.")
    env: Many[Variable] = Field(default=[], description="Names of more variables that the agent gets.")
    hosts: Many[Host] = Field(default=[], description="Hosts it may reach besides its provider's.")


CodingAgentOrName = Annotated[
    CodingAgent,
    fields.text_stands_for("name"),
    fields.also_accepts(lambda _: {"enum": [*get_args(AgentName)]}),
]


class Feeds(Section):
    """What is new in some feeds and closest to a topic, as one item."""

    urls: Many[Prose] = Field(
        description="RSS, Atom or GitHub repository searches. {since} becomes the first day that counts."
    )
    about: Prose = Field(description="What makes an entry relevant.")
    model: ModelOrName = Field(description="The embedding model that compares entries with `about`.")
    since: Seconds = Field(default=7 * 86_400.0, description="How far back to look. Default: 7 days.")
    top: Count = Field(default=10, description="The most entries to keep.")
    min_similarity: Annotated[float, Field(ge=0, le=1)] = Field(
        default=0.3, description="The lowest cosine similarity to keep."
    )
