"""A scripted model on loopback that speaks the OpenAI and the Anthropic wire formats."""

import contextlib
import json
import math
import re
import threading
import time
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import model_streams

MODELS = {"openai": "openai/gpt-4o", "anthropic": "anthropic/claude-sonnet-4-6"}
KEY = "sk-test-0123456789abcdef"


@dataclass
class Reply:
    text: str = ""
    calls: dict = field(default_factory=dict)
    """Tool names with their arguments, which may be a string of broken JSON."""
    cut_off: bool = False
    output_tokens: int | None = 20
    """None reports no usage at all."""
    thinking: str = ""
    delay: float = 0


@dataclass
class Failure:
    status: int
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)
    details: dict = field(default_factory=dict)


HANG, DRIP, DROP = object(), object(), object()


def call(name, **arguments):
    return Reply(calls={name: arguments})


def verdict(outcome="pass", reason="It does what the criteria ask."):
    return call("submit_verdict", verdict=outcome, reason=reason)


@dataclass
class Request:
    body: dict
    headers: dict
    at: float
    usage: tuple = (0, 0)

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools", [])]

    @property
    def role(self):
        return {"submit_verdict": "checker", "submit_triage": "triage"}.get([None, *self.tools][-1], "maker")

    @property
    def messages(self):
        return next(self.body[key] for key in ("messages", "input", "contents") if key in self.body)

    @property
    def step(self):
        """How many replies this conversation has had."""
        kinds = (message.get("role") or message["type"] for message in self.messages)
        return sum(kind in ("assistant", "model", "function_call") for kind in kinds)

    @property
    def text(self):
        return "\n".join(_strings([self.body.get("system", ""), self.messages]))

    @property
    def last(self):
        return "\n".join(_strings(self.messages[-1]))

    @property
    def max_tokens(self):
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens") or math.inf


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class ModelServer:
    """Each role answers from a list, whose last entry repeats, or from a function of the request."""

    def __init__(self):
        self.requests = []
        self.embedded = []
        self.roles = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        handler = type("Handler", (_Handler,), {"model": self})
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def answers(self, **roles):
        self.roles |= {
            role: list(given) if isinstance(given, list) else given for role, given in roles.items()
        }

    def spec(self, wire="openai", **keys):
        return {"name": MODELS[wire], "api_base": self.url + ("/v1" if wire == "openai" else ""), **keys}

    def heard_by(self, role):
        return [request for request in self.requests if request.role == role]

    def wait_for(self, number):
        deadline = time.monotonic() + 90
        while len(self.requests) < number:
            assert time.monotonic() < deadline, "the request never came"
            time.sleep(0.01)

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            source = self.roles[request.role]
            if isinstance(source, list):
                source = source.pop(0) if len(source) > 1 else source[0]
        answer = source(request) if callable(source) else source
        return Reply(text=answer) if isinstance(answer, str) else answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        listing = 200 if KEY in str(self.headers) else 401
        # 426 tells an agent that tries a WebSocket to use HTTP.
        self._send(listing if self.path.endswith("/models") else 426, {})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/embeddings"):
            self.model.embedded.append(texts := json.loads(raw)["input"])
            return self._send(200, _embeddings(texts))
        request = Request(json.loads(raw), {k.lower(): v for k, v in self.headers.items()}, time.time())
        answer = self.model._answer(request)
        with contextlib.suppress(OSError):
            if isinstance(answer, Failure):
                error = {
                    "type": "error",
                    "error": {"type": "error", "message": answer.message} | answer.details,
                }
                self._send(answer.status, error, answer.headers)
            elif isinstance(answer, Reply):
                time.sleep(answer.delay)
                request.usage = (len(raw) // 4, min(answer.output_tokens or 0, request.max_tokens))
                self._reply(answer, request)
            else:
                self._misbehave(answer)
        return None

    def _reply(self, reply, request):
        path = self.path.partition("?")[0]
        if path.endswith("/responses"):
            events = model_streams.responses(reply, request)
        elif path.endswith(":streamGenerateContent"):
            events = model_streams.gemini(reply, request)
        elif request.body.get("stream"):
            events = model_streams.anthropic(_anthropic(reply, request))
        else:
            return self._send(200, (_anthropic if path.endswith("/messages") else _openai)(reply, request))
        return self._send(200, model_streams.as_sse(events), {"Content-Type": "text/event-stream"})

    def _misbehave(self, how):
        self.close_connection = True
        if how is DRIP:
            self.send_response(200)
            self.send_header("Content-Length", "100000")
            self.end_headers()
        while how is not DROP and not self.model._closing.wait(0.1):
            self.wfile.write(b" " if how is DRIP else b"")

    def _send(self, status, body, headers=()):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **dict(headers),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)


def _embeddings(texts):
    """Counts of words, so that texts are close when they share some."""
    vectors = [[0.0] * 256 for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall("[a-z]{4,}", text.lower()):
            vector[zlib.crc32(word.encode()) % 256] += 1
    tokens = sum(map(len, texts)) // 4
    data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(vectors)]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "model": "e", "data": data, "usage": usage}


def _openai(reply, request):
    calls = [
        {
            "id": f"call_{request.step}_{name}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for name, given in reply.calls.items()
    ]
    message = {"role": "assistant", "content": reply.text or None} | ({"tool_calls": calls} if calls else {})
    finish = "length" if reply.cut_off else "tool_calls" if calls else "stop"
    body = {"id": "c", "object": "chat.completion", "created": 1, "model": request.body["model"]}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
    if reply.output_tokens is not None:
        tokens_in, tokens_out = request.usage
        body["usage"] = {
            "prompt_tokens": tokens_in,
            "completion_tokens": tokens_out,
            "total_tokens": sum(request.usage),
        }
    return body


def _anthropic(reply, request):
    content = (
        [{"type": "thinking", "thinking": reply.thinking, "signature": "signed"}] if reply.thinking else []
    )
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{request.step}_{name}", "name": name, "input": given}
        for name, given in reply.calls.items()
    ]
    tokens_in, tokens_out = request.usage
    cached = tokens_in // 2 if request.step and "cache_control" in json.dumps(request.body) else 0
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn",
        "usage": {
            "input_tokens": tokens_in - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": tokens_out,
        },
    }
