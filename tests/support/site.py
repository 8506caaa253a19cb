"""Pages, feeds and a place to post to, on loopback."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site:
    def __init__(self):
        self.pages = {}
        """By path: the status, the headers and the body, or a function of the post that gives them."""
        self.visits = []
        self.headers = []
        self.posts = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"site": self}))
        self.host = f"127.0.0.1:{self._http.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path, body, kind="text/html", status=200, **headers):
        content = body.encode() if isinstance(body, str) else body
        self.pages[path] = (status, {"Content-Type": kind, **headers}, content)
        return self.url + path

    def close(self):
        self._http.shutdown()
        self._http.server_close()


def opened(request):
    site = Site()
    request.addfinalizer(site.close)
    return site


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.site.visits.append(self.path)
        self._answer((404, {}, b""))

    do_CONNECT = do_GET

    def do_POST(self):
        self.site.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer((200, {}, b""))

    def _answer(self, otherwise):
        self.site.headers.append(self.headers)
        page = self.site.pages.get(self.path.partition("?")[0], otherwise)
        if callable(page):
            page = page(self.site.posts[-1]) if self.command == "POST" else (405, {}, b"")
        status, headers, body = page
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)
