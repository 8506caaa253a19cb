"""Making a staged MCP call. It leaves nothing to look up, so it is never made twice."""

import json

from loopctl.adapters.mcp_types import Caller, Lost
from loopctl.model import Effect
from loopctl.redaction import Redactor
from loopctl.text import clip


def server_of(effect: Effect) -> str:
    return effect.target.partition("/")[0]


def send(effect: Effect, call: Caller, redact: Redactor) -> Effect:
    try:
        answer = call(effect.target.partition("/")[2], json.loads(effect.body))
    except Lost as error:
        return effect.ended("unknown", str(error))
    return effect.ended("failed" if answer.failed else "published", clip(redact(answer.text), 1000))
