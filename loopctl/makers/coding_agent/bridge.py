"""Runs inside a sandbox with no network, and passes connections to its ports on to the gate outside.

Usage: bridge.py FOLDER PORT...   It needs only the standard library, and returns once it is listening.
"""

import os
import socket
import sys
import threading
from contextlib import suppress

SOCKET = "gate"


def splice(one: socket.socket, other: socket.socket) -> None:
    def pour(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    back = threading.Thread(target=pour, args=(other, one), daemon=True)
    back.start()
    pour(one, other)
    back.join()


def _carry(client: socket.socket, port: int) -> None:
    with client, socket.socket(socket.AF_UNIX) as gate, suppress(OSError):
        gate.connect(SOCKET)
        gate.sendall(port.to_bytes(2, "big"))
        splice(client, gate)


def _listen(listener: socket.socket) -> None:
    while True:
        client = listener.accept()[0]
        threading.Thread(target=_carry, args=(client, listener.getsockname()[1]), daemon=True).start()


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # a socket's whole path would be too long
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[2:]]
    if not os.fork():
        threads = [threading.Thread(target=_listen, args=(each,)) for each in listeners]
        for thread in threads:
            thread.start()
        threads[0].join()
