"""Loops that cost nothing to run, clones that share a remote, and ticks."""

import itertools
import json
import shutil
import time
from datetime import datetime

from tests.support.project import Project

REPORTER = {
    "tools": None,
    "maker": {"run": 'echo "$LOOPCTL_RUN"'},
    "verification": [{"run": 'test -n "$LOOPCTL_ANSWER"'}],
    "workspace": {"sandbox": "none"},
}
"""Always ends `done`, and changes no file."""
FAILS = {"verification": [{"run": "test -f never"}], "budget": {"max_turns": 1}}
REMOTE = ("--remote", "origin")


def loop(project, trigger, name="a", **keys):
    return project.spec(f"loops/{name}.yaml", **REPORTER | {"trigger": trigger} | keys)


class Ticked(list):
    """The receipts."""

    said: str
    code: int


def tick(project, *args, at=None, env=None):
    project.now = datetime.fromisoformat(at).astimezone() if isinstance(at, str) else at or project.now
    before = project.checkout_state()
    done = project.loopctl("tick", *args, "--json", env=env)
    assert project.checkout_state() == before, "the tick changed the checkout"
    receipts = json.loads(done.stdout)
    assert isinstance(receipts, list), done.stderr
    ticked = Ticked(receipts)
    ticked.said, ticked.code = done.stderr, done.returncode
    return ticked


def status(project, *args):
    return {each["loop"]: each for each in json.loads(project.loopctl("status", "--json", *args).stdout)}


def log(project, *args):
    return json.loads(project.loopctl("log", "-n", "1000", "--json", *args).stdout)


def record_tip(project):
    return project.git("for-each-ref", "refs/loopctl/record")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Origin:
    """A bare remote that refuses forced pushes, holding the project as it is now."""

    def __init__(self, project, existing=None):
        self.path = existing or project.root.with_name("origin.git")
        self._project = project
        self._numbers = itertools.count()
        project.commit({})
        if not existing:
            project.git("init", "-q", "--bare", "-b", "main", self.path)
            project.git("remote", "add", "origin", self.path)
        project.git("push", "-q", "origin", "main")
        self.git("config", "receive.denyNonFastForwards", "true")

    def git(self, *args):
        return self._project.git("--git-dir", self.path, *args)

    def clone(self):
        """Fresh and shallow, with a home of its own, as in CI."""
        other = Project(self.path.with_name(f"runner{next(self._numbers)}"))
        shutil.rmtree(other.root / ".git")
        other.git("clone", "-q", "--depth", "1", f"file://{self.path}", ".")
        other.env = self._project.env | {"HOME": str(other.home), "CI": "true"}
        other.now = self._project.now
        return other

    def on_push(self, script, hook="pre-receive"):
        path = self.path / "hooks" / hook
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def everything(self):
        return self.git("cat-file", "--batch-all-objects", "--batch")
