"""The one door to the MCP SDK. It is asynchronous, so each connection has a thread with an event loop."""

import logging
import math
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage

from loopctl import __version__
from loopctl.adapters import process
from loopctl.adapters.dialogue import MAX_LINE_BYTES, TOO_LONG, Dialogue
from loopctl.adapters.mcp_types import Answer, Lost, Offer
from loopctl.adapters.waiting import any_done
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.spec.plugs import McpServer
from loopctl.text import duration, one_line

T = TypeVar("T")

_MOST_PAGES = 100
_GRACE_SECONDS = 2.0
_NEVER_RAN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

for _name in ("mcp", "client"):  # it logs tracebacks for what it also raises
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Connection:
    """Made on first use, and again after any trouble. It carries one call at a time."""

    def __init__(self, server: McpServer, root: Path, env: Mapping[str, str], clock: Clock) -> None:
        self._server = server
        self._root = root
        self._env = env
        self._clock = clock
        self._lock = threading.Lock()
        self._open = ExitStack()
        self._client: mcp.Client | None = None
        self._dialogue: Dialogue | None = None
        self._complaint = ""

    def offers(self) -> list[Offer]:
        async def every_page(client: mcp.Client) -> list[types.Tool]:
            tools, cursor = [], None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            return tools

        return [
            Offer(
                name=tool.name,
                description=tool.description or "",
                parameters=tool.input_schema,
                claims_read_only=tool.annotations.read_only_hint if tool.annotations else None,
            )
            for tool in self._ask(every_page)
        ]

    def call(self, tool: str, arguments: dict[str, Any]) -> Answer:
        """Raises Lost if the call may have arrived, and LoopctlError if it cannot have."""

        async def call(client: mcp.Client) -> Answer | None:
            try:
                result = await client.call_tool(tool, arguments)
            except SessionNotFoundError:
                return None
            except MCPError as error:
                if error.code not in _NEVER_RAN:
                    raise
                return Answer(text=error.message, failed=True)
            whole = (
                result.model_dump_json(include={"structured_content"}) if result.structured_content else ""
            )
            return Answer(
                text="\n".join(map(_as_text, result.content)) or whole, failed=bool(result.is_error)
            )

        for _ in range(2):  # a session can expire during a long turn, and then the call was not made
            if answer := self._ask(call):
                return answer
        raise LoopctlError(f"The MCP server {self._server.name} keeps forgetting its session.")

    def close(self) -> None:
        self._client = None
        self._open.close()

    def _ask(self, request: Callable[[mcp.Client], Awaitable[T]]) -> T:
        with self._lock:
            self._clock.check()
            if not self._client or self._session.done() or (self._dialogue and self._dialogue.ending.done()):
                self._client = self._connect()
            answer = self._await(self._portal.start_task_soon(request, self._client), Lost, "gave no result")
            if answer is None:
                self.close()
            return answer

    def _connect(self) -> mcp.Client:
        self.close()
        server, self._complaint = self._server, ""
        self._portal = self._open.enter_context(start_blocking_portal())
        if server.command:
            self._dialogue = Dialogue(server.command, self._start, self._clock)
        ready: Future[mcp.Client] = Future()
        self._session = self._portal.start_task_soon(self._hold, ready)
        self._open.callback(self._portal.call, self._portal.stop, True)
        if dialogue := self._dialogue:
            self._open.callback(lambda: dialogue.close(self._grace))
        self._grace = _GRACE_SECONDS
        return self._await(ready, LoopctlError, "could not be reached" if server.url else "did not start")

    def _start(self, command: str, clock: Clock) -> process.Completed:
        argv = ["bash", "-c", command]
        return process.run(argv, cwd=self._root, env=self._env, timeout=math.inf, clock=clock)

    async def _hold(self, ready: Future[mcp.Client]) -> None:
        transport = self._over_stdio(self._dialogue) if self._dialogue else self._over_http()
        about = types.Implementation(name="loopctl", version=__version__)
        async with mcp.Client(transport, client_info=about, validate_tool_results=False) as client:
            ready.set_result(client)
            await anyio.sleep_forever()

    def _await(self, wanted: Future[T], failure: type[LoopctlError], what: str) -> T:
        server = self._server
        in_time = any_done(wanted, self._session, seconds=server.timeout, clock=self._clock)
        ended = wanted if wanted.done() else self._session
        error = ended.exception() if in_time and not ended.cancelled() else None
        if wanted.done() and not wanted.cancelled() and not error:
            return wanted.result()
        why = self._why(error) if in_time else f"it was silent for {duration(server.timeout)} (`timeout`)"
        self._grace = 0.0
        self.close()
        self._clock.check()
        raise failure(f"The MCP server {server.name} {what}: {why}")

    def _why(self, error: BaseException | None) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._dialogue and self._dialogue.ending.done() and not self._dialogue.ending.exception():
            done = self._dialogue.ending.result()
            advice = " Install it, or correct `command`." if done.exit_code == 127 else ""
            # Whole words only: half a secret would get past redaction.
            last_words = " ".join(word for word in done.output.split()[-80:] if len(word) < 500)
            return f"it exited {done.exit_code}. {last_words}{advice}".strip()
        return self._complaint or one_line(str(error) or type(error).__name__, 300)

    @asynccontextmanager
    async def _over_stdio(self, dialogue: Dialogue) -> AsyncIterator[Any]:
        """The SDK's own transport would start the server with no guardian, and read lines of any length."""
        deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, collect = anyio.create_memory_object_stream[SessionMessage]()

        async def listen() -> None:
            with deliver, suppress(anyio.BrokenResourceError):
                try:
                    while line := await anyio.to_thread.run_sync(dialogue.hear, abandon_on_cancel=True):
                        with suppress(ValueError):  # many servers also log to stdout
                            message = types.jsonrpc_message_adapter.validate_json(
                                line.decode(errors="replace")
                            )
                            await deliver.send(SessionMessage(message))
                    await anyio.to_thread.run_sync(dialogue.ending.exception, abandon_on_cancel=True)
                except LoopctlError as error:
                    self._complaint = str(error)

        async def speak() -> None:
            async for each in collect:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
                await anyio.to_thread.run_sync(dialogue.say, line, abandon_on_cancel=True)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(listen)
            tasks.start_soon(speak)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def _over_http(self) -> AsyncIterator[Any]:
        async def inspect(response: httpx2.Response) -> None:
            if response.status_code in (401, 403):
                key = self._server.api_key_env
                advice = f"check the token in {key}" if key else "name a token's variable in `api_key_env`"
                self._complaint = f"it answered HTTP {response.status_code}; {advice}"
            if "event-stream" not in response.headers.get("content-type", ""):
                response.stream = _Capped(response.stream, partial(setattr, self, "_complaint"))

        token = os.environ.get(self._server.api_key_env or "", "").strip()
        headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})
        async with AsyncExitStack() as stack:
            http = httpx2.AsyncClient(
                headers=headers, timeout=httpx2.Timeout(5, read=None), event_hooks={"response": [inspect]}
            )
            await stack.enter_async_context(http)
            yield await stack.enter_async_context(
                streamable_http_client(
                    self._server.url or "", http_client=http, max_sse_event_size=MAX_LINE_BYTES
                )
            )


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, complain: Callable[[str], None]) -> None:
        """The SDK would report only that the connection closed."""
        self._stream = stream
        self._complain = complain

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_LINE_BYTES:
                self._complain(TOO_LONG)
                raise httpx2.ReadError(TOO_LONG)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _as_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[{block.name}]({block.uri})"
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[{block.type} left out: only text is passed on]"
