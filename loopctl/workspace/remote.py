"""A git remote. It is reached by its URL, so that git leaves the user's remote-tracking branches alone."""

import os
from dataclasses import dataclass

from loopctl.clock import Clock
from loopctl.errors import LoopctlError, UsageError
from loopctl.locks import locked
from loopctl.text import one_line
from loopctl.workspace.repository import Repository

_FETCH_OPTIONS = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_PUSH_OPTIONS = ("--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_SECONDS = 600


class RemoteError(LoopctlError):
    pass


@dataclass(frozen=True)
class Remote:
    repo: Repository
    name: str
    clock: Clock | None = None

    def fetch(self, ref: str) -> str | None:
        """The commit, or None if the remote has no such ref. A failure raises: it is never "none"."""
        return self.fetch_all(ref).get(ref)

    def fetch_all(self, ref: str) -> dict[str, str]:
        """The commit of each ref whose name starts so."""
        copy = f"refs/loopctl/fetched/{self.name}/{ref.replace('/', '+')}"
        with locked(self.repo.state / "fetch.lock", patience=_SECONDS, otherwise="Another fetch hangs."):
            # Only a pattern may match nothing without that being an error.
            star = "*" if ref != "HEAD" else ""
            self._git("fetch", *_FETCH_OPTIONS, self.url(), f"+{ref}{star}:{copy}{star}")
            listed = self.repo.git(
                "for-each-ref", "--format=%(refname) %(objectname)", f"{copy}*"
            ).splitlines()
        return {ref + name.removeprefix(copy): commit for name, commit in map(str.split, listed)}

    def push(self, refs: dict[str, str]) -> set[str]:
        """Fast-forward all of these, or none; an empty commit deletes. Returns those that were new there."""
        specs = [f"{commit}:{ref}" for ref, commit in refs.items()]
        atomic = ["--atomic"] if len(specs) > 1 else []
        report = self._git("push", *_PUSH_OPTIONS, *atomic, self.url("--push"), *specs)
        return {
            line.split("\t")[1].partition(":")[2] for line in report.splitlines() if line.startswith("*\t")
        }

    def has(self, commit: str) -> bool:
        """Whether pushing something built on it would give nothing away."""
        tips = {line.split()[0] for line in self._git("ls-remote", self.url()).splitlines() if "\t" in line}
        others = "".join(f"^{tip}\n" for tip in tips).encode()
        if not self.repo.git("rev-list", "-1", "--ignore-missing", "--stdin", commit, stdin=others):
            return True
        return self.repo.is_ancestor(commit, self.default_tip())

    def default_tip(self) -> str:
        tip = self.fetch("HEAD")
        assert tip
        return tip

    def url(self, *options: str) -> str:
        if not (url := self.repo.git.maybe("remote", "get-url", *options, "--", self.name)):
            known = ", ".join(self.repo.git("remote").split()) or "none"
            raise UsageError(f"This repository has no remote called {one_line(self.name)}. It has: {known}.")
        return url

    def _git(self, *args: str) -> str:
        git = self.repo.git.with_env(SSH_ASKPASS_REQUIRE=os.environ.get("SSH_ASKPASS_REQUIRE", "never"))
        done = git.bounded(*args, timeout=_SECONDS, clock=self.clock or Clock())
        if done.exit_code:
            raise RemoteError(
                f"git {args[0]} with {self.name} failed: {one_line(done.output, 600) or 'it timed out'}"
            )
        return done.output
