"""In front of the emulator: what it lacks, faults on demand, and a log of every request.

It answers under /api/v3 only, as GitHub Enterprise does, and takes notifications at /notify.
"""

import contextlib
import http.client
import json
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/api/v3"
STORE_THEN_DROP, DROP = object(), object()


@dataclass
class Answer:
    """Given in place of the emulator's, which never hears of the request."""

    status: int
    body: object = field(default_factory=lambda: {"message": "Something went wrong"})
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    line: str
    """The method and the path, with its query."""
    authorization: str | None
    at: float


@dataclass
class _Fault:
    pattern: str
    action: object
    times: int
    after: int


class Proxy:
    def __init__(self, port, remote):
        self.requests = []
        self.notifications = []
        self._port = port
        self._remote = remote
        self._faults = []
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"proxy": self}))
        self.url = f"http://127.0.0.1:{self._http.server_port}{PREFIX}"
        self.notify_url = f"json://127.0.0.1:{self._http.server_port}/notify"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def on(self, pattern, action, *, times=1, after=0):
        """`action` is an Answer, DROP, STORE_THEN_DROP, or a function to call first that may return one."""
        self._faults.append(_Fault(pattern, action, times, after))

    def heal(self):
        self._faults.clear()

    def seen(self, pattern=""):
        return [request for request in self.requests if re.search(pattern, request.line)]

    @property
    def writes(self):
        return [request.line for request in self.seen("^(?!GET)")]

    def _action(self, seen):
        with self._lock:
            self.requests.append(seen)
            for fault in self._faults:
                if fault.times and re.search(fault.pattern, seen.line):
                    fault.after -= 1
                    if fault.after < 0:
                        fault.times -= 1
                        return fault.action
        return None

    def _forward(self, method, path, body, headers):
        if path == "/notify":
            self.notifications.append(json.loads(body))
            return Answer(200, {})
        path = re.sub(r"^(/repos/[^/]+/[^/]+)/assignees", r"\1/collaborators", path)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as emulator:
            emulator.request(method, path, body, headers)
            response = emulator.getresponse()
            content = json.loads(response.read() or "null")
        if "/pulls" in path and response.status == 200:
            # The emulator has no git transport, so commits and diffs come from the bare remote.
            for pull in content if isinstance(content, list) else [content]:
                pull["head"]["sha"] = self._git("rev-parse", pull["head"]["ref"]).strip()
            if "diff" in headers.get("Accept", ""):
                content = self._git("diff", f"{content['base']['ref']}...{content['head']['ref']}")
        link = response.getheader("Link")
        return Answer(response.status, content, {"Link": link} if link else {})

    def _git(self, *args):
        return subprocess.run(["git", "-C", self._remote, *args], capture_output=True, text=True).stdout


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # loopctl was killed
            super().handle()

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith((PREFIX, "/notify")):
            return self._send(Answer(404))
        path = self.path.removeprefix(PREFIX)
        action = self.proxy._action(
            Seen(f"{self.command} {path}", self.headers["Authorization"], time.time())
        )
        answer = action() if callable(action) else action
        if not isinstance(answer, Answer) and action is not DROP:
            answer = self.proxy._forward(self.command, path, body, dict(self.headers))
        self.close_connection = action in (DROP, STORE_THEN_DROP)
        return None if self.close_connection else self._send(answer)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _send(self, answer):
        body = answer.body
        content = b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
