"""One policy, held by every back end. Everything aimed at here is made by the test."""

import os
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.workspace.sandbox import BACK_ENDS, Policy, choose_sandbox
from loopctl.workspace.sandbox.policy import Unavailable
from loopctl.workspace.shell import Shell
from tests.support.needs import missing, need
from tests.support.project import BIN
from tests.test_process import DAEMON, daemon_is_gone

SECRET = "hunter2-planted"
CONFINED = ["bubblewrap", "landlock", "srt"]
# What older kernels and stricter containers leave us, by switching features off.
OLD_LANDLOCK, PLAIN_BUBBLEWRAP = "landlock 4, no namespaces", "bubblewrap, no overlays"

confined = pytest.mark.parametrize("back_end", [*CONFINED, OLD_LANDLOCK])
everywhere = pytest.mark.parametrize("back_end", [*CONFINED, "none"])


@cache
def sandbox_named(name):
    try:
        sandbox = choose_sandbox(name.split()[0].rstrip(","))
    except LoopctlError as error:
        missing(str(error))
    if name == OLD_LANDLOCK:
        sandbox.version, sandbox.namespaces = min(sandbox.version, 4), False
    if name == PLAIN_BUBBLEWRAP:
        sandbox.overlays = False
    return sandbox


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        if content.startswith("#!"):
            path.chmod(0o755)


class Machine:
    """A user's home and checkout, and a copy in loopctl's cache."""

    def __init__(self, folder):
        self.folder = folder
        self.home, self.checkout, self.cache = folder / "home", folder / "home/project", folder / "home/cache"
        self.workspace, self.temp, self.objects = (self.cache / name for name in ("tree", "tmp", "objects"))
        self.worktree = self.home / "worktree"
        for path in (self.checkout, self.workspace, self.temp, self.objects, self.worktree):
            path.mkdir(parents=True)

    def shell(self, back_end, borrowed=(), pass_env=(), env=None):
        private = (self.cache, self.checkout / ".git", self.worktree)
        policy = Policy(self.workspace, self.temp, self.checkout, private, (self.objects,), borrowed)
        shell = Shell(sandbox_named(back_end), policy, Clock(), pass_env=pass_env, env=env or {})
        shell.prepare()
        return shell

    def run(self, back_end, command, timeout=60, **options):
        return self.shell(back_end).run(command, timeout=timeout, **options)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")))
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    for name in ("VIRTUAL_ENV", "CARGO_HOME", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    return machine


def state_of(folder, but=()):
    paths = (path for path in folder.rglob("*") if not any(path.is_relative_to(skip) for skip in but))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def connect(address):
    family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
    return f'python -Sc "import socket; socket.socket(socket.{family}).connect({address!r})"'


@everywhere
def test_the_workspace_temp_and_home_take_writes_and_keep_them(machine, back_end):
    write(machine.objects, {"pack": "lent\n"})
    shell = machine.shell(back_end)
    first = shell.run(
        f"pwd; echo 1 > file; echo 2 > {shell.temp}/report; echo 3 > ~/rc; echo 4 > $TMPDIR/t", timeout=60
    )
    assert (first.exit_code, first.output) == (0, f"{shell.root}\n")
    assert shell.run(f"cat ~/rc $TMPDIR/t {machine.objects}/pack", timeout=60).output == "3\n4\nlent\n"
    assert (machine.workspace / "file").read_text() + (machine.temp / "report").read_text() == "1\n2\n"
    assert not (machine.home / "rc").exists()


@confined
def test_secrets_cannot_be_read(machine, back_end, monkeypatch):
    secrets = [
        *(".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".cargo/credentials.toml"),
        *("project/.env", "project/.git/record", "worktree/file", "cache/other/file", "unheard-of/key"),
        *("other/.env", "other/notes.txt", "other/bin/.env", ".local/share/keyrings/login", "../beside"),
    ]
    secrets.append(".cargo/config.toml")
    write(machine.home, dict.fromkeys(secrets, f'token = "{SECRET}"'))
    write(
        machine.home, {"other/bin/tool": "#!/bin/sh\necho tool ran", ".cargo/bin/x": "", ".local/bin/x": ""}
    )
    folders = [machine.home / name for name in ("", "other/bin", ".cargo/bin", ".local/bin", "project")]
    monkeypatch.setenv("PATH", ":".join([*map(str, folders), os.environ["PATH"]]))
    (machine.workspace / "link").symlink_to(machine.home / ".netrc")
    done = machine.run(back_end, f"tool; cat link {' '.join(str(machine.home / name) for name in secrets)}")
    assert "tool ran" in done.output
    assert SECRET not in done.output


@confined
def test_a_checkout_inside_a_readable_folder_stays_closed(machine, back_end, monkeypatch):
    write(machine.folder, {"tools/bin/x": "", "tools/lib/shared": "shared\n", "tools/lib/app/.env": SECRET})
    machine.checkout = machine.folder / "tools/lib/app"
    monkeypatch.setenv("PATH", f"{machine.folder}/tools/bin:{os.environ['PATH']}")
    done = machine.run(back_end, f"cat {machine.folder}/tools/lib/shared {machine.checkout}/.env")
    assert done.output.startswith("shared\n")
    assert SECRET not in done.output


@confined
def test_nothing_outside_can_be_changed(machine, back_end):
    files = [
        "project/code.py",
        "project/.git/config",
        "project/.venv/pyvenv.cfg",
        "cache/objects/pack",
        ".bashrc",
    ]
    write(machine.home, dict.fromkeys(files, "original"))
    before = state_of(machine.folder, but=[machine.workspace, machine.temp])
    attempts = (
        "echo x >> $f; echo x > $f.new; ln $f hard && echo x >> hard; rm -f hard; mv $f $f.old; rm -f $f"
    )
    targets = " ".join(str(machine.home / name) for name in files)
    shell = machine.shell(back_end, borrowed=(".venv",))
    assert "tried" in shell.run(f"for f in {targets}; do {attempts}; done; echo tried", timeout=60).output
    assert state_of(machine.folder, but=[machine.workspace, machine.temp]) == before


@confined
def test_file_modes_cannot_be_changed_or_the_receipt_says_so(machine, back_end):
    write(machine.objects, {"pack": ""})
    machine.run(back_end, f"chmod 777 {machine.objects}/pack")
    changed = os.access(machine.objects / "pack", os.X_OK)
    assert changed == any("modes" in gap for gap in sandbox_named(back_end).gaps)


@confined
def test_another_process_keeps_its_environment(machine, back_end):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": SECRET}) as other:
        done = machine.run(back_end, f"cat /proc/{other.pid}/environ; grep CapEff /proc/self/status")
    assert SECRET not in done.output
    assert "CapEff:\t0000000000000000" in done.output


@confined
def test_a_server_outside_is_reached_only_with_the_network(machine, back_end):
    with socket.create_server(("127.0.0.1", 0)) as server:
        refused = machine.run(back_end, connect(server.getsockname()))
        allowed = machine.run(back_end, connect(server.getsockname()), network=True)
    assert refused.exit_code != 0
    assert "`network: true`" in refused.note
    assert allowed.exit_code == 0, allowed.output


@confined
def test_datagrams_do_not_get_out(machine, back_end):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        assert (
            "tried"
            in machine.run(
                back_end, f"echo x > /dev/udp/127.0.0.1/{server.getsockname()[1]}; echo tried"
            ).output
        )
        with pytest.raises(BlockingIOError):
            server.recv(1, socket.MSG_DONTWAIT)


@confined
@pytest.mark.parametrize("network", [False, True])
def test_unix_sockets_outside_are_closed(machine, back_end, network):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        addresses = [f"{folder}/agent"]
        if not (network and any("abstract" in gap for gap in sandbox_named(back_end).gaps)):
            addresses.append(f"\0{folder}")
        for address in addresses:
            with socket.create_server(address, family=socket.AF_UNIX):
                done = machine.run(back_end, connect(address), network=network)
            assert "Error: [Errno" in done.output


@everywhere
def test_a_command_can_serve_itself(machine, back_end):
    if any("no loopback" in gap or "socket pairs" in gap for gap in sandbox_named(back_end).gaps):
        missing("this kernel's Landlock allows no sockets")
    machine.temp = machine.cache / ("long-" * 30)
    machine.temp.mkdir()
    script = """
import multiprocessing, os, socket, tempfile
with socket.create_server(("localhost", 0)) as server:
    socket.create_connection(server.getsockname())
path = tempfile.mkdtemp() + "/a-socket-with-a-name-as-long-as-most"
with socket.create_server(path, family=socket.AF_UNIX):
    socket.socket(socket.AF_UNIX).connect(path)
multiprocessing.Lock()
os.openpty()
"""
    done = machine.run(back_end, f"python -Sc '{script}'")
    assert done.exit_code == 0, done.output


@everywhere
def test_a_command_ends_on_time_and_leaves_nobody(machine, back_end):
    need("setsid", "flock")
    assert machine.run(back_end, DAEMON).exit_code == 0
    assert daemon_is_gone(machine.workspace)
    (machine.workspace / "started").unlink()
    timeout = 4 if back_end == "srt" else 1
    done = machine.run(back_end, f"trap '' TERM; {DAEMON}; sleep 60", timeout=timeout)
    assert done.timed_out
    assert done.seconds < timeout + 2
    assert daemon_is_gone(machine.workspace)


@everywhere
def test_a_terminated_command_is_no_success(machine, back_end):
    assert machine.run(back_end, "kill -TERM $$; sleep 5").exit_code == 143


@everywhere
def test_planted_symlinks_are_never_followed(machine, back_end):
    write(machine.checkout, {"node_modules/a/index.js": "", "web/node_modules/b/index.js": ""})
    write(machine.home, {".npmrc": "registry=http://localhost/", "victim/node_modules/keep": "mine"})
    shell = machine.shell(back_end, borrowed=("node_modules", "web/node_modules"))
    shell.run("true", timeout=60)
    victim, before = machine.home / "victim", state_of(machine.home / "victim")
    for path in [*machine.workspace.iterdir(), *machine.temp.iterdir()]:
        path.rename(machine.cache / path.name)
        path.symlink_to(victim)
    shell.run("true", timeout=60, network=True)
    shell.prepare()
    assert shell.run("ls node_modules/", timeout=60).output == "a\n"
    assert state_of(victim) == before
    assert (machine.workspace / "web").is_symlink(), "the candidate's own link was replaced"


@confined
def test_a_failure_the_sandbox_caused_names_the_setting(machine, back_end, monkeypatch):
    write(machine.checkout, {".env": SECRET})
    monkeypatch.setenv("APP_MODE", "test")
    shell = machine.shell(back_end)
    assert "workspace.env" in shell.run("set -u; echo $APP_MODE", timeout=60).note
    assert "workspace.copy" in shell.run("cat .env", timeout=60).note
    assert "workspace.copy" in shell.run(f"cat {machine.checkout}/.env", timeout=60).note
    assert "workspace.setup" in shell.run(f"touch {machine.objects}/new", timeout=60).note
    assert shell.run("cat /no/such/file no-such-file", timeout=60).note == ""


@everywhere
def test_the_environment_is_an_allow_list(machine, back_end, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "UNHEARD_OF", "GIT_DIR"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("https_proxy", f"http://me:{SECRET}@localhost:1")
    monkeypatch.setenv("ASKED_FOR", "it's 1")
    shell = machine.shell(back_end, pass_env=["ASKED_FOR", "UNSET"], env={"PYTEST_ADDOPTS": "-x"})
    offline = shell.run("env", timeout=60, env={"PYTEST_ADDOPTS": "-q"}).output
    online = shell.run("env", timeout=60, network=True).output
    assert SECRET not in offline + online
    assert {"ASKED_FOR=it's 1", "PYTEST_ADDOPTS=-x -q", "PYTHONDONTWRITEBYTECODE=1"} <= {
        *offline.splitlines()
    }
    assert "https_proxy" not in offline
    assert "https_proxy=http://localhost:1\n" in online


def test_registries_reach_a_command_without_their_logins(machine):
    settings = {
        ".npmrc": f"registry=http://me:{SECRET}@localhost/npm\n//localhost/:_authToken={SECRET}\n",
        ".cargo/config.toml": f'[registries.own]\nindex = "sparse+http://localhost/"\ntoken = "{SECRET}"\n',
    }
    write(machine.home, settings)
    done = machine.run("none", "cat ~/.npmrc ~/.cargo/config.toml", network=True)
    assert (
        'registry=http://localhost/npm\n[registries.own]\nindex = "sparse+http://localhost/"\n' in done.output
    )
    assert SECRET not in done.output


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        ("false | tail -1", 1, ""),
        ("seq 1 1000000 | head -1", 0, "1\n"),
        ("seq 1 1000000 | head -n 1", 0, "1\n"),
        ("seq 1 1000000 | grep -q 5", 0, ""),
        ("seq 1 1000000 | grep -m 1 -e 5", 0, "5\n"),
        ("seq 1 1000000 | grep 7 | head -1", 0, "7\n"),
        ("seq 3 | grep -q x", 1, ""),
        ("yes | head -1", 0, "y\n"),
        ("(seq 1 1000000; exit 1) | head -1", 1, "1\n"),
        ("seq 2 > f; seq 2 | while read n; do echo $(grep $n f) $(head -n 1 f); done", 0, "1 1\n2 1\n"),
        ("seq 1 1000000 | sed 1q", 141, "1\n"),
        ("echo $# $0; bash -c 'type -t head; false | true'", 0, "0 bash\nfile\n"),
    ],
)
def test_pipelines(machine, command, code, output, strict):
    done = machine.run("none", command, strict=strict)
    assert (done.exit_code, done.output) == (code, output)
    assert ("141" in done.note) == (code == 141)


def test_a_check_fails_at_its_first_failing_line(machine):
    assert machine.run("none", "false\ntrue").exit_code == 0
    assert machine.run("none", "false\ntrue", strict=True).exit_code == 1


@everywhere
def test_a_check_that_names_the_checkout_judges_the_copy(machine, back_end):
    write(machine.checkout, {"file": "checkout"})
    write(machine.workspace, {"file": "copy"})
    assert machine.run(back_end, f"cd {machine.checkout} && cat file", strict=True).output == "copy"


def refusing(reason):
    def start():
        raise Unavailable(reason)

    return start


def test_auto_passes_over_a_bubblewrap_that_is_installed_but_not_permitted(tmp_path, monkeypatch):
    sandbox_named("landlock")
    write(tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"})
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert choose_sandbox("auto").name == "landlock"
    with pytest.raises(LoopctlError, match="No permissions to create new namespace"):
        choose_sandbox("bubblewrap")


def test_with_no_back_end_auto_refuses_and_names_the_fix(monkeypatch):
    for name in BACK_ENDS:
        monkeypatch.setitem(BACK_ENDS, name, refusing("not here"))
    install = "apt install bubblewrap" if sys.platform == "linux" else "npm install"
    with pytest.raises(LoopctlError, match=f"landlock: not here.*{install}.*--sandbox none"):
        choose_sandbox("auto")
