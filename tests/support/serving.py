"""A running `loopctl serve`."""

import hashlib
import hmac
import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.project import LOOPCTL
from tests.support.ticks import eventually

SECRET = "it is a secret to everybody"


class Serving:
    def __init__(self, project, *args):
        self._output = project.home / "serve.log"
        self._http = httpx.Client(trust_env=False, timeout=60)
        env = project.env | {"LOOPCTL_WEBHOOK_SECRET": SECRET}
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [LOOPCTL, "serve", *args], cwd=project.root, env=env, stdout=output, stderr=output
            )

    @property
    def said(self):
        return self._output.read_text()

    def says(self, text, times=1):
        eventually(lambda: self.said.count(text) >= times or self.process.poll() is not None)
        assert self.said.count(text) >= times, self.said

    @property
    def url(self):
        self.says("Taking webhooks")
        return re.search(r"http://\S+", self.said)[0]

    def deliver(self, kind, payload, delivery, secret=SECRET):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = {"X-GitHub-Event": kind, "X-GitHub-Delivery": delivery}
        if secret:
            headers["X-Hub-Signature-256"] = (
                "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
            )
        return self._http.post(self.url, content=body, headers=headers).status_code

    @property
    def children(self):
        return Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()


@contextmanager
def serving(project, *args):
    served = Serving(project, *args)
    try:
        yield served
        served.process.terminate()
        served.process.wait(60)
        assert "Traceback" not in served.said, served.said
    finally:
        served.process.kill()
