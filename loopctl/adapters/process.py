"""Running a program: on time, with bounded output, leaving nothing behind.

Programs are not our own children. A small launcher process forks a guardian for each, which adopts
whatever the program orphans and kills all of it when the program ends or our socket closes. The socket
closes even when loopctl is killed. The launcher has one thread, so it can safely run code between fork
and exec, and an empty environment, so a program's ancestors hold no keys.
"""

import atexit
import ctypes
import os
import pickle
import select
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from loopctl.clock import POLL_SECONDS, Clock

KEPT_BYTES = 2_000_000  # of each end of the output
KILLED = 128 + signal.SIGKILL
_KILL_SECONDS = 2.0  # a process stuck in the kernel cannot be killed; do not wait for it forever
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Completed:
    exit_code: int  # as a shell gives it: 127 if not found, 128 + N after signal N
    output: str
    timed_out: bool
    seconds: float
    note: str = ""
    errors: str = ""
    truncated: bool = False


@dataclass(frozen=True)
class _Request:
    argv: list[str]
    cwd: Path
    env: dict[str, str]
    confine: Callable[[], None] | None


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    clock: Clock,
    errors_apart: bool = False,
    confine: Callable[[], None] | None = None,
) -> Completed:
    """Run `argv` to its end. `confine` must pickle; it is called in the new process, just before exec."""
    clock.check()
    started = time.monotonic()
    output, errors, status = _Capture(), _Capture(), _Capture()
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        guardian, theirs = socket.socketpair()
        selector.register(stack.enter_context(guardian), selectors.EVENT_READ, status)
        with theirs, ExitStack() as handed_over:
            descriptors = [theirs.fileno()]
            for capture in (output, errors) if errors_apart else (output,):
                reader, writer = os.pipe()
                stack.callback(os.close, reader)
                handed_over.callback(os.close, writer)
                selector.register(reader, selectors.EVENT_READ, capture)
                descriptors.append(writer)
            _launcher.hand_over(descriptors)
        try:
            guardian.sendall(pickle.dumps(_Request(list(argv), Path(cwd).absolute(), dict(env), confine)))
            timed_out = not _collect(selector, status, started + timeout, clock)
        finally:
            with suppress(OSError):
                guardian.shutdown(socket.SHUT_WR)
            _collect(selector, status, time.monotonic() + _KILL_SECONDS, Clock())
    return Completed(
        exit_code=KILLED if timed_out else int(status.text() or KILLED),
        output=output.text(),
        errors=errors.text(),
        truncated=bool(output.left_out or errors.left_out),
        timed_out=timed_out,
        seconds=time.monotonic() - started,
    )


class _Capture:
    """Both ends of a stream."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self.left_out = 0
        self.ended = False

    def add(self, data: bytes) -> None:
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - KEPT_BYTES)
        del self._tail[:excess]
        self.left_out += excess
        self.ended = not data

    def text(self) -> str:
        gap = f"\n[… {self.left_out:,} bytes left out …]\n" if self.left_out else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


def _collect(selector: selectors.BaseSelector, status: _Capture, deadline: float, clock: Clock) -> bool:
    """Read until the guardian has gone and the pipes are dry. False if the deadline came first."""
    while (left := deadline - time.monotonic()) > 0:
        clock.check()
        ready = selector.select(0 if status.ended else min(left, POLL_SECONDS))
        if status.ended and not ready:
            break
        for key, _ in ready:
            try:
                key.data.add(os.read(key.fd, 1 << 16))
            except ConnectionResetError:
                key.data.add(b"")
            if key.data.ended:
                selector.unregister(key.fd)
    return status.ended


class _Launcher:
    """Our end of the launcher process, which starts on first use and ends when we do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    def hand_over(self, descriptors: list[int]) -> None:
        with self._lock:
            if self._socket:
                with suppress(ConnectionError):  # someone killed it: start another
                    socket.send_fds(self._socket, [b"."], descriptors)
                    return
            self._socket = self._start()
            socket.send_fds(self._socket, [b"."], descriptors)

    @staticmethod
    def _start() -> socket.socket:
        ours, theirs = socket.socketpair()
        code = f"import sys; sys.path += sys.argv[1:]; from {__name__} import _serve; _serve()"
        paths = [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
        with theirs:
            launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", code, *paths],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={
                    name: os.environ[name]
                    for name in ("LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE")
                    if name in os.environ
                },
                start_new_session=True,
            )
        atexit.register(launcher.poll)  # held to the end, or Popen warns that it is still running
        atexit.register(ours.close)
        return ours


_launcher = _Launcher()

# The rest runs in the launcher and its guardians.


def _serve() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # guardians need no reaping
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        control, *pipes = descriptors
        with (
            suppress(EOFError, OSError, pickle.UnpicklingError),
            os.fdopen(control, "rb", closefd=False) as f,
        ):
            request = pickle.load(f)  # before the fork, so that what it imports is imported once
            if os.fork() == 0:
                requests.close()
                if prctl:
                    prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
                _guard(request, control, stdout=pipes[0], stderr=pipes[-1])
        for descriptor in descriptors:
            os.close(descriptor)


def _guard(request: _Request, control: int, stdout: int, stderr: int) -> NoReturn:
    try:
        os.setsid()
        os.write(control, b"%d" % _exit_code_of(request, control, stdout, stderr))
        os.close(control)  # sooner than exiting would
    finally:
        os._exit(0)


def _exit_code_of(request: _Request, control: int, stdout: int, stderr: int) -> int:
    child_ended, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    try:
        program = subprocess.Popen(
            request.argv,
            cwd=request.cwd,
            env=request.env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            preexec_fn=request.confine,  # safe here: this process has one thread
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        os.write(stderr, os.fsencode(f"Could not start {request.argv[0]}: {error}\n"))
        return 127 if isinstance(error, FileNotFoundError) else 126
    try:
        while control not in select.select([control, child_ended], [], [])[0]:
            os.read(child_ended, 4096)
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == program.pid:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        return KILLED
    finally:
        _kill_descendants(program.pid)


def _kill_descendants(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    # Killing a child makes its children ours, so this reaches those that left the group too.
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for child in _children():
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
            os.wait()


def _children() -> list[int]:
    me = os.getpid()
    with suppress(OSError):
        return [int(pid) for pid in Path(f"/proc/{me}/task/{me}/children").read_text().split()]
    children = []  # not every kernel keeps that list
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == me:
                children.append(int(stat.parent.name))
    return children
