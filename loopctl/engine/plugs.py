"""From the keys that plug things in to what carries them out. A loop without them imports no SDK."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from loopctl.adapters import extras
from loopctl.adapters.mcp_types import Answer, Caller, Offer
from loopctl.effects import mcp as mcp_effects
from loopctl.engine.job import Job
from loopctl.errors import LoopctlError
from loopctl.events import Busy, Notice
from loopctl.makers.briefing import Briefing
from loopctl.model import Data, Effect, Maker
from loopctl.record.journal import Journal
from loopctl.spec.plugs import McpServer, WebTool
from loopctl.text import digest
from loopctl.tools import mcp as mcp_tools
from loopctl.tools.tool import AnyTool
from loopctl.workspace.sandbox.environment import inherited

if TYPE_CHECKING:
    from loopctl.adapters.mcp import Connection


class _Offers(Data):
    offers: list[Offer]


def read_tools(job: Job) -> list[AnyTool]:
    """For the maker and the checker alike."""
    run, tools = job.run, []
    if hosts := [host for tool in job.spec.tools if isinstance(tool, WebTool) for host in tool.web_fetch]:
        from loopctl.tools.web import web_fetch

        tools.append(web_fetch(hosts, run.redact, run.clock))
    for server in job.spec.mcp_servers:
        tools += mcp_tools.read_tools(server, _offers(job, server), _caller(job, server), run.redact)
    return tools


def write_tools(job: Job, staged: Callable[[], list[Effect]]) -> list[AnyTool]:
    offered = ((server, _offers(job, server)) for server in job.spec.mcp_servers)
    return [tool for each in offered for tool in mcp_tools.write_tools(*each, staged, job.run.redact)]


def coding_agent(job: Job, briefing: Briefing, journal: Journal, aside: Callable[[], str | None]) -> Maker:
    from loopctl.makers.coding_agent.agent import Agent
    from loopctl.makers.coding_agent.maker import AgentMaker

    return AgentMaker(Agent(job.spec), briefing, journal, aside)


def sandbox_gaps(job: Job, sandbox: str) -> list[str]:
    if not job.spec.maker.cli:
        return []
    from loopctl.makers.coding_agent.agent import Agent

    return Agent(job.spec).gaps(sandbox)


def send_to_server(job: Job, effect: Effect) -> Effect:
    server = next(each for each in job.spec.mcp_servers if each.name == mcp_effects.server_of(effect))
    return mcp_effects.send(effect, _caller(job, server), job.run.redact)


def _offers(job: Job, server: McpServer) -> list[Offer]:
    """Journalled, so that a replay starts no server, and the tools cannot change under a conversation."""
    run = job.run

    def ask() -> _Offers:
        run.clock.check()
        job.emit(Busy(f"connecting to {server.name}"))
        offers = mcp_tools.granted(server, _connection(job, server).offers())
        for doubt in mcp_tools.doubts(server, offers):
            run.emit(Notice(doubt, warning=True))
        return run.redact.record(_Offers(offers=offers))

    return run.once(_key(server), partial(run.journal.step, _key(server), _Offers, ask)).offers


def _caller(job: Job, server: McpServer) -> Caller:
    def call(tool: str, arguments: dict[str, Any]) -> Answer:
        return _connection(job, server).call(tool, arguments)

    return call


def _connection(job: Job, server: McpServer) -> "Connection":
    run = job.run

    def make() -> "Connection":
        extras.require("mcp", "mcp", "An MCP server")
        from loopctl.adapters.mcp import Connection

        if unset := [name for name in server.variables if not os.environ.get(name)]:
            raise LoopctlError(f"The MCP server {server.name} needs {' and '.join(unset)} to be set.")
        asked = {name: os.environ[name] for name in ("HOME", *server.env) if name in os.environ}
        # Without the lock, a server's `git status` leaves the user's index as it is.
        env = {**inherited(network=True), "GIT_OPTIONAL_LOCKS": "0", **asked}
        connection = Connection(server, run.repo.root, env, run.host.outward_clock or run.clock)
        run.at_end.callback(connection.close)
        return connection

    return run.once(f"connection to {_key(server)}", make)


def _key(server: McpServer) -> str:
    """Files that triage routes to may use one name for different servers."""
    return f"mcp {server.name} {digest(server.model_dump_json())[:8]}"
