"""An MCP server that misbehaves on request, and writes down each call in the file that it is given.

It speaks the wire format by hand, since the SDK would keep it from misbehaving and take a second to start.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

LOG = Path(sys.argv[1])
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "post", "description": "Posts.", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}},
    {"name": "do.it", "inputSchema": TEXT, "annotations": {"readOnlyHint": False}},
    {"name": "wipe", "inputSchema": {"type": "object"}},
]


def call(name, arguments):
    text = arguments["text"]
    with LOG.open("a") as log:
        print(name, text, file=log)
    if text == "die":
        sys.exit("It broke.")
    if text == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        LOG.with_suffix(".pids").write_text(f"{os.getpid()} {child.pid}")
        time.sleep(600)
    said = "x" * int(text) if text.isdigit() else f"Did {text}."
    return {"content": [{"type": "text", "text": said}], "isError": text == "refuse"}


print("Starting up, on the wrong stream.", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "board", "version": "1"}}
            answer = {"result": {"protocolVersion": params["protocolVersion"], **about}}
        case "tools/list":
            answer = {
                "result": {"tools": TOOLS[1:]}
                if "cursor" in params
                else {"tools": TOOLS[:1], "nextCursor": "2"}
            }
        case "tools/call":
            answer = {"result": call(params["name"], params["arguments"])}
        case _:
            answer = {"error": {"code": -32601, "message": "No such method."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
