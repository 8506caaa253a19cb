"""The command's `main`, forked from a process that has done the imports, which are most of a short run.

It can also be killed at an exact write to its journal. Tests marked `cold` start the installed command.
"""

import atexit
import functools
import gc
import importlib
import itertools
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import time_machine

_starting = threading.Lock()


def loopctl(args, cwd, env, timeout=180, die_at=None, now=None, log=None):
    order = {"args": [*map(str, args)], "cwd": str(cwd), "env": env, "timeout": timeout, "die_at": die_at}
    order |= {"now": now and now.timestamp(), "log": log}
    with _starting:
        address = _server()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(json.dumps(order, default=str).encode() + b"\n")
        code, stdout, stderr = json.load(connection.makefile())
    assert code != -signal.SIGALRM, f"it did not end in {timeout} s: {stderr}"
    assert "Traceback (most recent call last)" not in stderr, stderr
    return subprocess.CompletedProcess(args, code, stdout, stderr)


@functools.cache
def _server():
    folder = tempfile.TemporaryDirectory(prefix="loopctl-warm-")
    address = f"{folder.name}/socket"
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            env={"PATH": os.environ["PATH"], "HOME": folder.name, "LANG": "C.UTF-8"},
            stdin=listener,
        )
    atexit.register(lambda: (process.kill(), process.wait(), folder.cleanup()))
    return address


def _serve():
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _load_loopctl()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as connection:
            order = json.loads(connection.makefile().readline())
            if "OPENAI_API_KEY" in order["env"]:
                _load_litellm()
            for module in order["env"].get("TEST_PRELOAD", "").split():
                importlib.import_module(module)
                gc.freeze()
            if not os.fork():
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                connection.sendall(json.dumps(_carry_out(order, connection)).encode())
                os._exit(0)


def _load_loopctl():
    import apprise
    import git  # noqa: F401
    import httpx
    import markdown_it  # noqa: F401

    from loopctl.model import Data
    from loopctl.spec.section import Section

    for package in ("cli", "engine", "hosts", "spec"):
        for module in pkgutil.iter_modules(importlib.import_module(f"loopctl.{package}").__path__):
            importlib.import_module(f"loopctl.{package}.{module.name}")
    apprise.Apprise().add("json://127.0.0.1")  # loads its plugins
    httpx.Client().close()  # loads its transport
    kinds = [Data, Section]
    for kind in kinds:
        kind.model_rebuild()
        kinds += kind.__subclasses__()
    gc.freeze()


@functools.cache
def _load_litellm():
    from loopctl.adapters import llm
    from loopctl.spec.model_choice import ModelSpec

    for name in ("openai/warm", "anthropic/warm"):  # the first call imports as much again
        try:
            llm.LiteLLM(ModelSpec(name=name, api_base="http://127.0.0.1:0")).complete([], [], 1, 1)
        except llm.CallFailed:
            continue


def _carry_out(order, connection):
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        if not (pid := os.fork()):
            connection.close()
            os.dup2(stdout.fileno(), 1)
            os.dup2(stderr.fileno(), 2)
            _be_the_command(order)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return code, *(Path(file.name).read_text(errors="replace") for file in (stdout, stderr))


def _be_the_command(order):
    from loopctl.cli.main import main

    if order["log"]:  # to be read while it runs; the first line is its process id
        os.dup2(os.open(order["log"], os.O_WRONLY | os.O_APPEND), 2)
        os.write(2, b"%d\n" % os.getpid())
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    time.tzset()
    tempfile.tempdir = None
    sys.argv = ["loopctl", *order["args"]]
    signal.alarm(order["timeout"])
    if order["die_at"] is not None:
        _die_at(order["die_at"])
    if order["now"]:
        time_machine.travel(order["now"]).start()
    code = 0
    try:
        main()
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(code)


def _die_at(moment):
    from loopctl.record.journal import Journal

    moments, write = itertools.count(), Journal.put_together

    def maybe_die():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def write_or_die(*args, durable=False):
        maybe_die()  # something was done, and is not yet in the journal
        write(*args, durable=durable)
        if durable:
            maybe_die()  # something was promised, and is not yet done

    Journal.put_together = write_or_die


if __name__ == "__main__":
    _serve()
