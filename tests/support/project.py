"""A user's repository, and the installed command run inside it."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import yaml

from tests.support import warm

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
LOOPCTL = str(BIN / "loopctl")

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TESTS = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
ALL_TOOLS = ["read_file", "search", "edit_file", "write_file", "bash"]


def clean_env(home):
    """None of this machine's credentials or settings, only its toolchains."""
    real_home = Path.home()
    return {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(real_home / ".rustup")),
    }


class Project:
    def __init__(self, folder, *, cold=False):
        self.root = folder / "project"
        self.home = folder / "home"
        self.root.mkdir(parents=True)
        self.home.mkdir()
        self.env = clean_env(self.home)
        self.now = None
        """The time at which each forked command begins, if not the real one."""
        self.cold = cold
        """Start the installed command afresh each time, rather than fork one that has done its imports."""
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", "--no-optional-locks", *identity, *args]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(content))
            if content.startswith("#!"):
                path.chmod(0o755)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")

    def spec(self, file="fix.yaml", **keys):
        """Write a loop file: the five-line spec, with `keys` on top (None drops a key)."""
        spec = {"goal": "The test suite passes.", "tools": ALL_TOOLS, "verification": [{"run": "pytest -q"}]}
        spec = {key: value for key, value in (spec | keys).items() if value is not None}
        self.write({file: yaml.safe_dump(spec, sort_keys=False)})
        return file

    def script(self, maker=(), checker=()):
        """A `script:` model. A reply is text, or one call such as {"bash": {"command": "ls"}}."""
        path = self.home / "replies.yaml"
        path.write_text(yaml.safe_dump({"maker": list(maker), "checker": list(checker)}))
        return f"script:{path}"

    def start(self, *args, env=None):
        return subprocess.Popen(
            [LOOPCTL, *args],
            cwd=self.root,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def loopctl(self, *args, env=None, timeout=180):
        if self.cold or any(name.startswith("PYTHON") for name in env or ()):
            return finish(self.start(*args, env=env), timeout)
        return warm.loopctl(args, self.root, self.env | (env or {}), timeout, now=self.now)

    def crash(self, *args, die_at=None):
        """The receipt, or None if it was killed at its journal's moment number `die_at`."""
        done = warm.loopctl([*args, "--json"], self.root, self.env, die_at=die_at, now=self.now)
        return None if done.returncode == -signal.SIGKILL else json.loads(done.stdout)

    def receipt(self, *args, env=None, timeout=180):
        """Run a command that prints a receipt, and hold it to the promises."""
        before = self.checkout_state()
        done = self.loopctl(*args, "--json", env=env, timeout=timeout)
        assert done.stdout, done.stderr
        receipt = json.loads(done.stdout)
        assert self.checkout_state() == before, "the run changed the checkout"
        codes = {"done": 0, "no_change": 0, "error": 1, "stopped": 3, "escalated": 4, "waiting": 5}
        assert done.returncode == codes[receipt["outcome"]], done.stderr
        if receipt["outcome"] == "done":
            assert all(check["verdict"] == "pass" for check in receipt["checks"])
        elif not receipt["items"] and not receipt["effects"]:
            assert receipt["branch"] is None
        recorded = self.git("show", f"loopctl/record:runs/{receipt['run'][:2]}/{receipt['run']}.json")
        assert json.loads(recorded) == receipt
        return receipt

    def run(self, *args, spec="fix.yaml", **options):
        return self.receipt("run", spec, *args, **options)

    def checkout_state(self):
        """Everything that is the user's: files, HEAD, index, config, stash and branches."""
        files = {}
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in (".git", ".loopctl")]
            for path in (Path(folder, name) for name in names):
                content = path.readlink() if path.is_symlink() else path.read_bytes()
                if not (path.suffix == ".md" and b"<!-- Status, up to here" in content):
                    files[str(path)] = hash(content)
        for name in ("HEAD", "index", "config"):
            path = self.root / self.git("rev-parse", "--git-path", name)
            files[name] = path.exists() and path.read_bytes()
        refs = self.git("for-each-ref").splitlines()
        return files, [ref for ref in refs if "refs/loopctl/" not in ref and "refs/heads/loop/" not in ref]


def finish(process, timeout=180):
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert "Traceback (most recent call last)" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def bash(command):
    return {"bash": {"command": command}}


def write(path, content):
    return {"write_file": {"path": path, "content": content}}


def says(verdict, reason="It meets the criteria."):
    return {"submit_verdict": {"verdict": verdict, "reason": reason}}


FIX = write("calc.py", FIXED)
QUICK_CHECK = [{"run": "grep -q 'a + b' calc.py"}]
"""For tests that are not about test runners."""
