"""An agent's only way out of a sandbox with no network: a proxy to the hosts listed, and to no others."""

import base64
import itertools
import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from loopctl.adapters.hosts import is_listed, split
from loopctl.makers.coding_agent import bridge
from loopctl.workspace.sandbox import Sandbox, kernel
from loopctl.workspace.sandbox.landlock import Landlock

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MAX_HEAD_BYTES = 65_536
_CONNECT_SECONDS = 30


def fits(sandbox: Sandbox) -> bool:
    """Whether its commands have a loopback of their own, and can reach a Unix socket in their folders."""
    if isinstance(sandbox, Landlock):
        return sandbox.namespaces and sandbox.version >= kernel.UNIX_SOCKETS_SINCE
    return sandbox.name != "none" and sys.platform == "linux"


class Gate:
    def __init__(self, hosts: Sequence[str], temp: Path, refused: Callable[[str], None]) -> None:
        self._hosts = hosts
        self._refused = refused
        # Clients skip a proxy for these, so each appears inside at its own port.
        self._local = {port: host for host, port in map(split, hosts) if host in _LOOPBACK and port}
        self._port = next(port for port in itertools.count(43_128) if port not in self._local)
        self._folder = Path(tempfile.mkdtemp(prefix="gate-", dir=temp))
        shutil.copy(bridge.__file__, self._folder / "bridge.py")
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            self._listener = socket.create_server(
                f"/proc/self/fd/{folder}/{bridge.SOCKET}", family=socket.AF_UNIX
            )
        finally:
            os.close(folder)
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def opening(self) -> str:
        """Shell text for the sandbox, after which programs find the way."""
        python = [os.path.realpath(sys.executable), "-I", "-S", self._folder / "bridge.py"]
        words = map(str, [*python, self._folder, self._port, *self._local])
        proxy, direct = f"http://127.0.0.1:{self._port}", ",".join(_LOOPBACK)
        settings = {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": direct}
        exports = " ".join(f"{name}={value} {name.upper()}={value}" for name, value in settings.items())
        return f"{shlex.join(words)} </dev/null >/dev/null || exit\nexport {exports}"

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):
            port = int.from_bytes(client.recv(2, socket.MSG_WAITALL), "big")
            if server := _connect(self._local[port], port) if port in self._local else self._proxy(client):
                with server:
                    bridge.splice(client, server)

    def _proxy(self, client: socket.socket) -> socket.socket | None:
        head = b""
        while b"\r\n\r\n" not in head:
            if not (more := client.recv(4096)) or len(head) > _MAX_HEAD_BYTES:
                return None
            head += more
        method, target, _ = head.decode("latin-1").split(" ", 2)
        authority = target if method == "CONNECT" else urlsplit(target).netloc
        host, port = split(authority)
        if not is_listed(host, port, self._hosts):
            self._refused(authority.removesuffix(":443"))
            client.sendall(b"HTTP/1.1 403 Not among the hosts allowed\r\nContent-Length: 0\r\n\r\n")
            return None
        if method != "CONNECT":
            server = _connect(host, port or 80)
            server.sendall(head)
        elif (proxy := getproxies().get("https")) and not proxy_bypass(host):
            server = _through(proxy, f"[{host}]" if ":" in host else host, port or 443)
        else:
            server = _connect(host, port or 443)
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        return server


def _connect(host: str, port: int) -> socket.socket:
    server = socket.create_connection((host, port), _CONNECT_SECONDS)
    server.settimeout(None)
    return server


def _through(proxy: str, host: str, port: int) -> socket.socket:
    """The user's own proxy, whose answer the agent reads. Its password stays outside the sandbox."""
    own = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    lines = [f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}"]
    if own.username:
        login = base64.b64encode(unquote(f"{own.username}:{own.password or ''}").encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    server = _connect(own.hostname or "", own.port or 80)
    server.sendall("\r\n".join([*lines, "", ""]).encode())
    return server
