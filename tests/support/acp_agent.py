"""A scripted Agent Client Protocol agent. Its argument says how it behaves."""

import json
import sys
import time
from pathlib import Path

HOW = sys.argv[1]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(what, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": what, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def spend(usd):
    update("usage_update", used=1, size=2, cost={"amount": usd, "currency": "USD"})


def work():
    if HOW == "dies":
        sys.exit("It broke.")
    if HOW == "spends":
        spend(1.25)
        time.sleep(600)
    say("Let me look.")
    update("tool_call", toolCallId="1", title="calc.py", kind="edit")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    params = {"sessionId": "s", "toolCall": {"toolCallId": "1"}, "options": options}
    send(id="may", method="session/request_permission", params=params)
    if json.loads(input())["result"]["outcome"]["optionId"] == "allow_once":
        Path("calc.py").write_text("def add(a, b):\n    return a + b\n")
    say("Fixed ")
    say("it.")
    spend(0.25)
    return {"stopReason": "end_turn"}


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        send(id=request["id"], result={"protocolVersion": 1})
    elif HOW == "refuses":
        send(id=request["id"], error={"code": -32000, "message": "Sign in first"})
    else:
        send(id=request["id"], result={"sessionId": "s"} if request["method"] == "session/new" else work())
