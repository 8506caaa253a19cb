"""One prompt to an Agent Client Protocol agent. It works on the files with its own tools."""

import asyncio
import json
import logging
import math
from contextlib import suppress
from typing import Any, cast

import acp
from acp import schema
from pydantic import ValidationError

from loopctl import __version__
from loopctl.adapters.dialogue import Dialogue
from loopctl.errors import LoopctlError
from loopctl.makers.coding_agent.report import Report
from loopctl.model import Usage

_STOPS = {
    "max_tokens": "its reply reached the model's limit",
    "max_turn_requests": "it reached its own limit on model calls",
    "refusal": "its model refused",
    "cancelled": "it was cancelled",
}

logging.getLogger("acp").setLevel(logging.CRITICAL + 1)


def converse(dialogue: Dialogue, folder: str, prompt: str, report: Report) -> None:
    async def main() -> None:
        lines = _Lines(dialogue, report)
        connection = acp.connect_to_agent(cast(acp.Client, _Client(dialogue, report)), lines)
        try:
            about = schema.Implementation(name="loopctl", version=__version__)
            await connection.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=about)
            session = await connection.new_session(cwd=folder, mcp_servers=[])
            text = schema.TextContentBlock(type="text", text=prompt)
            response = await connection.prompt(session_id=session.session_id, prompt=[text])
            report.cut_short = _STOPS.get(response.stop_reason)
        except acp.RequestError as error:
            report.error = f"{error} {json.dumps(error.data) if error.data else ''}".strip()
        except (ConnectionError, ValidationError):
            report.is_complete = False
            report.error = report.error or "it did not answer in the Agent Client Protocol"
        finally:
            dialogue.close(grace=0.5)  # which frees the thread that is listening
            await connection.close()

    asyncio.run(main())


class _Lines:
    def __init__(self, dialogue: Dialogue, report: Report) -> None:
        self._dialogue = dialogue
        self._report = report

    async def send(self, message: dict[str, Any]) -> None:
        await asyncio.to_thread(self._dialogue.say, json.dumps(message).encode())

    async def receive(self) -> dict[str, Any] | None:
        try:
            while line := await asyncio.to_thread(self._dialogue.hear):
                with suppress(ValueError, RecursionError):
                    if isinstance(message := json.loads(line), dict):
                        return message
        except LoopctlError as error:
            self._report.error = str(error)
        return None

    async def close(self) -> None:
        """The dialogue is closed first."""


class _Client:
    def __init__(self, dialogue: Dialogue, report: Report) -> None:
        self._dialogue = dialogue
        self._report = report

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """The sandbox decides what the agent can do."""
        for kind in ("allow_once", "allow_always"):
            if option := next((each for each in options if each.kind == kind), None):
                allowed = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=allowed)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        report = self._report
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                report.said(text)
            case schema.ToolCallStart():
                report.used(update.kind or "tool", update.title)
            case schema.UsageUpdate(cost=cost, cumulative_usage=tokens):
                if tokens:
                    report.usage = Usage(input=tokens.input_tokens or 0, output=tokens.output_tokens or 0)
                if cost and cost.currency == "USD" and 0 <= cost.amount < math.inf:
                    report.cost_usd = cost.amount
                if report.is_over_allowance:
                    report.out_of_money = True
                    self._dialogue.stop()
