"""Just enough of GitHub, in memory and on loopback, for `loopctl demo triage`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

REPO = "demo/shop"
_ISSUES = [
    ("Two coupons make the total negative", "A 5.00 basket with two 3.00 coupons charges -1.00.", None),
    ("The site is broken", "Please fix.", None),
    ("Search misses capital letters", "`lamp` does not find `Lamp`.", "Next: fold case in shop/search.py:2."),
]


def start() -> str:
    """Its URL. It ends with this process."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def _comment(number: int, author: str, body: str) -> dict[str, Any]:
    return {
        "id": number,
        "user": {"login": author},
        "author_association": "MEMBER",
        "body": body,
        "html_url": "",
    }


class _Handler(BaseHTTPRequestHandler):
    issues: list[dict[str, Any]] = [
        {
            "number": number,
            "title": title,
            "body": body,
            "state": "open",
            "created_at": f"2027-01-0{number}T09:00:00Z",
            "user": {"login": "reporter"},
            "labels": [{"name": "P1"}],
            "assignees": [{"login": "search-owner"}] if plan else [],
            "thread": [_comment(1, "search-owner", plan)] if plan else [],
        }
        for number, (title, body, plan) in enumerate(_ISSUES, 1)
    ]

    def do_GET(self) -> None:
        issue, part = self._route()
        whole = {
            "issues": self.issues,
            "labels": [{"name": "P1"}, {"name": "needs-info"}],
            "assignees": [{"login": "payments-owner"}, {"login": "search-owner"}],
        }
        self._answer((issue["thread"] if part == "comments" else issue) if issue else whole.get(part))

    def do_POST(self) -> None:
        issue, part = self._route()
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert issue
        if part == "comments":
            issue["thread"].append(_comment(len(issue["thread"]) + 1, "loopctl", given["body"]))
        else:
            issue[part] += [{"name": each, "login": each} for each in given[part]]
        self._answer(issue["thread"][-1] if part == "comments" else issue)

    def _route(self) -> tuple[dict[str, Any] | None, str]:
        """The issue that the path names, if any, and the path's last part."""
        path = self.path.partition("?")[0]
        named = (each for each in self.issues if f"/issues/{each['number']}/" in f"{path}/")
        return next(named, None), path.rpartition("/")[2]

    def _answer(self, content: object) -> None:
        self.send_response(404 if content is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
