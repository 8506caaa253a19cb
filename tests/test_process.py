"""A program returns on time, with bounded output and no survivors."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock, Timeout

from loopctl.adapters import process
from loopctl.clock import Clock
from loopctl.errors import Stopped
from tests.support.needs import need

# A daemon that leaves the session, forgets its environment and holds a lock for as long as it lives.
DAEMON = (
    "(env -i setsid flock held sh -c 'touch started; exec sleep 60' &); "
    "until [ -e started ]; do sleep 0.01; done"
)


def bash(command, cwd, timeout=20, clock=None, **options):
    env = {"PATH": os.environ["PATH"]}
    return process.run(
        ["bash", "-c", command], cwd=cwd, env=env, timeout=timeout, clock=clock or Clock(), **options
    )


def daemon_is_gone(folder, within=0):
    assert (folder / "started").exists()
    try:
        with FileLock(folder / "held", timeout=within):
            return True
    except Timeout:
        return False


def wait_for(path):
    deadline = time.monotonic() + 30
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)


def test_output_is_interleaved_and_the_exit_code_kept(tmp_path):
    done = bash("echo one; echo two >&2; pwd; exit 3", tmp_path)
    assert (done.exit_code, done.output) == (3, f"one\ntwo\n{tmp_path}\n")
    assert not (done.timed_out or done.truncated)


def test_errors_can_be_kept_apart(tmp_path):
    done = bash("echo one; echo two >&2", tmp_path, errors_apart=True)
    assert (done.output, done.errors) == ("one\n", "two\n")


def test_bytes_that_are_not_text_are_replaced(tmp_path):
    assert bash(r"printf 'é\xff'", tmp_path).output == "é\ufffd"


def test_a_signal_reads_as_it_does_in_a_shell(tmp_path):
    assert bash("kill -TERM $$", tmp_path).exit_code == 143


def test_signalling_its_own_group_reaches_nobody_else(tmp_path):
    assert bash("trap '' TERM; kill 0; echo alive", tmp_path).output == "alive\n"


def test_stdin_is_empty_and_nothing_else_is_open(tmp_path):
    assert bash("cat; ls /dev/fd/", tmp_path).output.split() == ["0", "1", "2", "3"]  # 3 is ls's own


@pytest.mark.parametrize(
    ("argv", "code"),
    [(["no-such-program"], 127), (["/"], 126), (["echo", "a\0b"], 126), (["echo", "x" * 3_000_000], 126)],
    ids=["missing", "folder", "nul", "too long"],
)
def test_a_program_that_cannot_start_is_a_failure_not_an_exception(tmp_path, argv, code):
    done = process.run(argv, cwd=tmp_path, env={}, timeout=20, clock=Clock())
    assert done.exit_code == code
    assert "Could not start" in done.output


@pytest.mark.parametrize(
    "command", ["trap '' TERM INT HUP; sleep 60", "yes", "exec >&- 2>&-; sleep 60", "kill -STOP $$"]
)
def test_the_timeout_holds(tmp_path, command):
    done = bash(command, tmp_path, timeout=0.3)
    assert done.timed_out
    assert done.exit_code != 0
    assert done.seconds < 2


def test_a_child_holding_the_pipe_is_not_waited_for(tmp_path):
    done = bash("sleep 60 & echo left", tmp_path)
    assert (done.exit_code, done.output, done.timed_out) == (0, "left\n", False)
    assert done.seconds < 2


def test_a_daemon_does_not_survive(tmp_path):
    need("setsid", "flock")
    assert bash(DAEMON, tmp_path).exit_code == 0
    assert daemon_is_gone(tmp_path)


def test_stopping_the_clock_kills_everything(tmp_path):
    need("setsid", "flock")
    clock = Clock()
    threading.Thread(target=lambda: (wait_for(tmp_path / "started"), clock.interrupt("Ctrl-C"))).start()
    with pytest.raises(Stopped, match="Ctrl-C"):
        bash(f"{DAEMON}; sleep 60", tmp_path, clock=clock)
    assert daemon_is_gone(tmp_path)


def in_own_python(command, cwd, then=""):
    code = (
        "import os, sys; from loopctl.adapters.process import run; from loopctl.clock import Clock\n"
        "done = run(['bash', '-c', sys.argv[1]], cwd='.', env=os.environ, timeout=90, clock=Clock())\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code + then, command], cwd=cwd, stdout=subprocess.PIPE, text=True
    )


def test_nothing_survives_when_we_are_killed(tmp_path):
    need("setsid", "flock")
    with in_own_python(f"{DAEMON}; sleep 60", tmp_path) as python:
        wait_for(tmp_path / "started")
        assert not daemon_is_gone(tmp_path)
        python.kill()
    assert daemon_is_gone(tmp_path, within=5)


def test_a_gigabyte_of_output_takes_little_memory(tmp_path):
    report = (
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]\n"
        "print(peak, done.truncated, done.output[:5], done.output[-4:], done.output.splitlines()[1])"
    )
    with in_own_python("printf first; head -c 1000000000 /dev/zero; printf last", tmp_path, report) as python:
        peak_kb, rest = python.stdout.read().split(" ", 1)
    assert rest == "True first last [… 996,000,009 bytes left out …]\n"
    assert int(peak_kb) < 80_000


def test_threads_get_their_own_results_and_spare_each_other(tmp_path):
    def echo(number):
        return bash(f"(sleep 0.0{number % 5}; echo {number}) | cat", tmp_path).output

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(echo, range(40))) == [f"{number}\n" for number in range(40)]


def test_losing_a_guardian_fails_one_command_only(tmp_path):
    assert bash("kill -KILL $PPID", tmp_path).exit_code != 0
    assert bash("echo again", tmp_path).output == "again\n"
