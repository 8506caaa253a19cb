"""Killing loopctl at an exact write to its journal.

A sweep starts the command hundreds of times, so it is forked from a process that has litellm loaded.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from tests.support.project import ROOT, clean_env


class Crasher:
    def __init__(self, home):
        command = [sys.executable, "-m", __name__]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(command, cwd=ROOT, env=clean_env(home), **pipes)

    def close(self):
        self._process.communicate()

    def loopctl(self, project, *args, die_at=None):
        """The receipt, or None if it died at moment number `die_at`."""
        order = {"cwd": str(project.root), "env": project.env, "args": [*args, "--json"], "die_at": die_at}
        print(json.dumps(order), file=self._process.stdin, flush=True)
        code, stdout, stderr = json.loads(self._process.stdout.readline())
        assert "Traceback" not in stderr, stderr
        return None if code == -signal.SIGKILL else json.loads(stdout)


def _child(order, stdout, stderr):
    from loopctl.cli.main import main
    from loopctl.record.journal import Journal

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(stdout.fileno(), 1)
    os.dup2(stderr.fileno(), 2)
    os.chdir(order["cwd"])
    os.environ.update(order["env"])
    sys.argv = ["loopctl", *order["args"]]
    moments, write = itertools.count(), Journal.put_together

    def maybe_die():
        if next(moments) == order["die_at"]:
            os.kill(os.getpid(), signal.SIGKILL)

    def write_or_die(*args, durable=False):
        maybe_die()  # something was done, and is not yet in the journal
        write(*args, durable=durable)
        if durable:
            maybe_die()  # something was promised, and is not yet done

    Journal.put_together = write_or_die
    try:
        main()
    except SystemExit:
        pass
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(0)


def _serve():
    import git  # noqa: F401

    from loopctl.adapters import llm
    from loopctl.cli import main  # noqa: F401
    from loopctl.engine import lifecycle  # noqa: F401
    from loopctl.receipt import Receipt
    from loopctl.spec.model_choice import ModelSpec
    from loopctl.spec.models import Spec

    for kind in (Spec, Receipt):
        kind.model_rebuild()
    for name in ("openai/warm", "anthropic/warm"):  # the first call imports as much again
        try:
            llm.LiteLLM(ModelSpec(name=name, api_base="http://127.0.0.1:0")).complete([], [], 1, 1)
        except llm.CallFailed:
            continue
    while line := sys.stdin.readline():
        with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
            if not (pid := os.fork()):
                _child(json.loads(line), stdout, stderr)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            print(
                json.dumps([code, Path(stdout.name).read_text(), Path(stderr.name).read_text()]), flush=True
            )


if __name__ == "__main__":
    _serve()
