"""The GitHub emulator, a repository on it for each test, and the people who use that repository.

`.ci/install-github` installs the emulator.
"""

import atexit
import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import yaml

from tests.support.github_proxy import Proxy
from tests.support.needs import missing
from tests.support.project import BUGGY, says

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "loopctl-tests/github")
OWNER, MAINTAINERS, OUTSIDERS, LOOP = "acme", ("alice", "bob"), ("reporter", "stranger"), "robot"
LABELS = ("P1", "P2", "bug", "needs-info", "retriage", "unconfirmed")
_TOKENS = 20  # for each user: the emulator allows a token 5,000 requests an hour

GRANTS = {"comment": 1, "assign": True, "label": ["needs-info"]}
PASS = [says("pass")]


class Emulator:
    def __init__(self):
        users = (OWNER, *MAINTAINERS, *OUTSIDERS, LOOP)
        tokens = {_token(u, n): {"login": u, "scopes": ["repo"]} for u in users for n in range(_TOKENS)}
        self._folder = Path(tempfile.mkdtemp(prefix="loopctl-emulator-"))
        seed = {"tokens": tokens, "github": {"users": [{"login": user} for user in users]}}
        (self._folder / "seed.yaml").write_text(yaml.safe_dump(seed))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        command = [INSTALLED / "bin/node", INSTALLED / "node_modules/emulate/dist/index.js", "start"]
        command += ["-s", "github", "--host", "127.0.0.1", "-p", str(self.port), "--seed", "seed.yaml"]
        self._process = subprocess.Popen(command, cwd=self._folder, env={}, stdout=subprocess.DEVNULL)
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False, timeout=60)
        self.numbers = itertools.count()
        atexit.register(self._close)
        while not self._is_up():
            assert self._process.poll() is None, "the emulator did not start"
            time.sleep(0.05)

    def _is_up(self):
        try:
            return self.http.get("/zen").is_success
        except httpx.ConnectError:
            return False

    def _close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


@functools.cache
def emulator():
    """One for each process."""
    if not (INSTALLED / "node_modules/emulate").exists():
        missing("the GitHub emulator is not installed: run .ci/install-github")
    return Emulator()


class Repository:
    """As its people see it: none of this goes through the proxy."""

    def __init__(self):
        self._number = next(emulator().numbers)
        self.name = f"{OWNER}/shop{self._number}"
        self.token = _token(LOOP, self._number)
        self.api("POST", "/user/repos", name=f"shop{self._number}", auto_init=True)
        for user in MAINTAINERS:
            self.api("PUT", f"collaborators/{user}", permission="push")
        for label in set(LABELS) - {each["name"] for each in self.api("GET", "labels")}:
            self.api("POST", "labels", name=label, color="ffffff")

    def api(self, method, path, by=OWNER, **body):
        path = path if path.startswith("/") else f"/repos/{self.name}/{path}"
        headers = {"Authorization": f"Bearer {_token(by, self._number)}"}
        response = emulator().http.request(method, path, headers=headers, json=body or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def open(self, title="Totals are wrong", body="add(2, 3) gives -1.", labels=("P1",), **more):
        return self.api("POST", "issues", "reporter", title=title, body=body, labels=labels, **more)["number"]

    def say(self, number, by, body):
        return self.api("POST", f"issues/{number}/comments", by, body=body)

    def edit(self, number, **changes):
        return self.api("PATCH", f"issues/{number}", **changes)

    def comments(self, number):
        """Those of the loop."""
        return [
            each for each in self.api("GET", f"issues/{number}/comments") if each["user"]["login"] == LOOP
        ]

    def said(self, number):
        return [comment["body"].partition("\n\n<!-- loopctl:")[0] for comment in self.comments(number)]

    def owners(self, number):
        return [user["login"] for user in self.api("GET", f"issues/{number}")["assignees"]]

    def labels(self, number):
        return sorted(label["name"] for label in self.api("GET", f"issues/{number}")["labels"])

    def pulls(self, state="open"):
        return self.api("GET", f"pulls?state={state}")


class Hub(Repository):
    """A repository with a bare git remote, and a project that reaches it through the proxy."""

    def __init__(self, project, files=None):
        super().__init__()
        self.project = project
        self.remote = project.root.with_name("remote.git")
        self.proxy = Proxy(emulator().port, self.remote)
        project.env |= {
            "GITHUB_API_URL": self.proxy.url,
            "GITHUB_TOKEN": self.token,
            "GITHUB_REPOSITORY": self.name,
            "LOOPCTL_NOTIFY": self.proxy.notify_url,
        }
        project.git("init", "-q", "--bare", "-b", "main", self.remote)
        project.git("remote", "add", "origin", self.remote)
        self.push(files or {"calc.py": BUGGY})

    def push(self, files):
        self.project.commit(files)
        self.project.git("push", "-q", "origin", "HEAD")

    @staticmethod
    def neighbour():
        return Repository()

    def git(self, *args):
        """In the remote."""
        return self.project.git("--git-dir", self.remote, *args)

    def spec(self, **keys):
        """A loop like loops/triage.yaml, with `keys` on top."""
        triage = {
            "goal": "Every open P1 issue has an owner and a plan.",
            "model": f"script:{self.project.home / 'replies.yaml'}",
            "items": {"github_issues": {"labels": ["P1"]}},
            "tools": ["read_file", {"github": GRANTS}],
            "verification": [{"agent": "The plan is sound."}],
        }
        return self.project.spec(**triage | keys)


def _token(user, number):
    return f"made-up-{user}-token-{number % _TOKENS:02}"


def script(project, makers=None, *, items=None, checker=PASS, **roles):
    """A `script:` model. `makers` has the maker's replies for each item, and `items` those of any role."""
    own = {str(item): {"maker": replies} for item, replies in (makers or {}).items()}
    for item, replies in (items or {}).items():
        own[str(item)] = own.get(str(item), {}) | replies
    path = project.home / "replies.yaml"
    path.write_text(yaml.safe_dump({"checker": checker, **roles, "items": own}, sort_keys=False))
    return f"script:{path}"


def comment(number, body="Plan: fix calc.py:2.", **more):
    return {"github_comment": {"number": number, "body": body, **more}}


def assign(number, *users):
    return {"github_assign": {"number": number, "users": list(users)}}


def label(number, *add, remove=()):
    return {"github_label": {"number": number, "add": list(add), "remove": list(remove)}}


def plans(number, body="Plan: fix calc.py:2."):
    return [assign(number, "alice") | comment(number, body), "Alice owns calc.py."]


def asks(number):
    return [comment(number, "Which version?", defer=True) | label(number, "needs-info"), "Too thin."]


def classifies(category, criteria=""):
    return [{"submit_triage": {"category": category, "criteria": criteria, "reason": "It reads so."}}]


def outcomes(receipt):
    return {item["id"]: item["outcome"] for item in receipt["items"]}


def statuses(result):
    return [(effect["kind"], effect["status"]) for effect in result["effects"]]


def calls(receipt):
    return sum(each["calls"] for each in receipt["spending"])


def transcript(project, run="last"):
    return project.loopctl("show", run, "--transcript").stdout
