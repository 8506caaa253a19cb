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
from loopctl.model import Base, Data, Effect, Maker
from loopctl.record.journal import Journal
from loopctl.spec.plugs import McpServer, WebTool
from loopctl.text import digest, listing
from loopctl.tools import mcp as mcp_tools
from loopctl.tools.tool import AnyTool
from loopctl.workspace.base import require_commit
from loopctl.workspace.sandbox.environment import inherited
from loopctl.workspace.server_folder import ServerFolder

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


def coding_agent(job: Job, briefing: Briefing, journal: Journal) -> Maker:
    from loopctl.makers.coding_agent.agent import Agent
    from loopctl.makers.coding_agent.maker import AgentMaker

    return AgentMaker(Agent(job.spec), briefing, journal)


def send_to_server(job: Job, effect: Effect) -> Effect:
    server = next(each for each in job.spec.mcp_servers if each.name == mcp_effects.server_of(effect))
    folder = _folder(job) if server.command else None
    before = folder.changed() if folder else {}
    sent = mcp_effects.send(effect, _caller(job, server), job.run.redact)
    if folder and (lost := [path for path, when in folder.changed().items() if before.get(path) != when]):
        warning = (
            f"It changed {listing(lost)} only in the server's copy of the repository, which is not kept."
        )
        job.emit(Notice(warning, warning=True))
        return sent.ended(sent.status, f"{warning} {sent.detail}")
    return sent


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
        folder = _folder(job) if server.command else None
        asked = {name: os.environ[name] for name in ("HOME", *server.env) if name in os.environ}
        env = {**inherited(network=True), **(folder.variables if folder else {}), **asked}
        clock = run.host.outward_clock or run.clock
        connection = Connection(server, folder.path if folder else run.repo.root, env, clock)
        run.at_end.callback(connection.close)
        return connection

    return run.once(f"connection to {_key(server)} {_view(job)}", make)


def _folder(job: Job) -> ServerFolder:
    run = job.run

    def make() -> ServerFolder:
        base = job.base
        if not base or base.continues or "tip" in run.journal:
            # That holds a maker's code, and a server runs outside the sandbox.
            base = Base(commit=require_commit(run.repo, "HEAD"), source="HEAD")
        return ServerFolder(job.open_workspace(base).beside(f"servers-{_view(job)}", owner=""))

    return run.once(f"servers' folder {_view(job)}", make)


def _view(job: Job) -> str:
    """Files that triage routes to may hide different things."""
    return digest(job.spec.name)[:8]


def _key(server: McpServer) -> str:
    """Files that triage routes to may use one name for different servers."""
    return f"mcp {server.name} {digest(server.model_dump_json())[:8]}"
