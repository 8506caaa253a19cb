"""What each sandbox adds to a command: `python benchmarks/sandbox.py`. Exits 1 over the limit."""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.workspace.sandbox import BACK_ENDS, Policy, choose_sandbox
from loopctl.workspace.shell import Shell

LIMITS_MS = {"bubblewrap": 15, "landlock": 15}
SECONDS_EACH = 3


def milliseconds(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def shell_in(folder, sandbox):
    """A project with a virtualenv to borrow, as most have."""
    workspace, temp, checkout = (folder / name for name in ("workspace", "temp", "checkout"))
    for path in (workspace, temp, checkout):
        path.mkdir()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkout / ".venv"], check=True)
    policy = Policy(workspace, temp, checkout, borrowed=(".venv",))
    return Shell(sandbox, policy, Clock(), pass_env=[], env={})


def run_true(shell):
    done = shell.run("true", timeout=30)
    assert done.exit_code == 0, done.output


def measure(name):
    """Median milliseconds for a command, and for plain bash timed in turn with it; then the first's."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        shell = shell_in(Path(folder), choose_sandbox(name))
        shell.prepare()
        run_true(shell)
        first = (time.perf_counter() - started) * 1000
        plain = partial(subprocess.run, ["bash", "-c", "true"], stdin=subprocess.DEVNULL, check=True)
        pairs, until = [], time.monotonic() + SECONDS_EACH
        while time.monotonic() < until:
            pairs.append((milliseconds(partial(run_true, shell)), milliseconds(plain)))
    return *map(statistics.median, zip(*pairs, strict=True)), first


def main():
    over = False
    print(f"{'sandbox':<12}{'command':>10}{'added':>10}{'set-up':>10}  (ms)")
    for name in ("none", *BACK_ENDS):
        try:
            command, plain, first = measure(name)
        except LoopctlError as error:
            print(f"{name:<12}{error}")
            continue
        print(f"{name:<12}{command:>10.1f}{command - plain:>10.1f}{first:>10.0f}")
        over |= command - plain > LIMITS_MS.get(name, float("inf"))
    return int(over)


if __name__ == "__main__":
    sys.exit(main())
