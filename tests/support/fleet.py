"""A real Temporal server, and workers that share only it and a bare remote."""

import itertools
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.support import warm
from tests.support.needs import installed
from tests.support.ticks import eventually

_IMPATIENT = {"LOOPCTL_WORKER_SILENCE": "4s"}


class Temporal:
    def __init__(self, folder):
        self._program, self._folder = installed("temporal", "bin/temporal"), folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self.start()

    def start(self):
        command = [
            self._program,
            "server",
            "start-dev",
            "--ip",
            "127.0.0.1",
            "--headless",
            "--port",
            str(self._port),
        ]
        command += ["--db-filename", self._folder / "temporal.db", "--namespace", "night"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env={"HOME": self._folder}, **quiet)
        eventually(self._is_up)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def ask(self, *args):
        command = [self._program, *args, "--address", self.address, "--output", "json"]
        return json.loads(
            subprocess.run(command, env={"HOME": self._folder}, capture_output=True, check=True).stdout
        )

    def _is_up(self):
        with suppress(subprocess.CalledProcessError):
            return self.ask("workflow", "count") is not None


class Background:
    """A command that is left running. It is forked, because importing litellm is most of a cold start."""

    def __init__(self, project, *args, env=None):
        self.log = project.home / "background.log"
        self.log.write_text("")
        arguments = args, project.root, project.env | (env or {})
        self._ended = ThreadPoolExecutor(1).submit(warm.loopctl, *arguments, timeout=3600, log=self.log)
        self._pid = int(eventually(self.log.read_text, 180).split()[0])

    def send_signal(self, number):
        if not self._ended.done():
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()

    def wait(self, seconds=60):
        return self._ended.result(seconds).returncode


class Fleet:
    def __init__(self, temporal, clone):
        """`clone` makes a fresh clone with a disk of its own."""
        self.temporal = temporal
        self.options = ("--temporal", temporal.address, "--task-queue", f"queue-{next(_numbers)}")
        self.workers = []
        self._clone = clone

    def hire(self, parallel=1):
        worker = Background(self._clone(), "worker", *self.options, "--parallel", parallel, env=_IMPATIENT)
        self.workers.append(worker)
        return worker

    def until_ready(self):
        for worker in self.workers:
            eventually(lambda w=worker: "Taking work" in w.log.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        for worker in self.workers:
            assert "Traceback" not in worker.log.read_text(), worker.log.read_text()[-6000:]


_numbers = itertools.count()
