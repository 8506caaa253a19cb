"""Keeping the record in step with the branch loopctl/record of a remote. Nothing is ever forced."""

import itertools
import random
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from loopctl.record.merging import take_in
from loopctl.record.store import REF, Files, Record
from loopctl.workspace.remote import Remote, RemoteError

BRANCH = "refs/heads/loopctl/record"
_RACES = 60
_FAILURES = 3


@dataclass
class SharedRecord:
    record: Record
    remote: Remote
    tip: str | None = None
    """The remote's, when last seen."""

    def fetch(self) -> None:
        self.tip = self.remote.fetch(BRANCH)
        if self.tip:
            take_in(self.record, self.tip)

    def push(self) -> None:
        """Whatever is recorded here and not yet there."""

        def attempt() -> None:
            if (mine := self.record.repo.commit_id(REF)) and mine != self.tip:
                self.remote.push({BRANCH: mine})
                self.tip = mine

        self._until_accepted(attempt)

    def update(self, change: Callable[[], Files], message: str, also: Mapping[str, str] = {}) -> None:
        """A commit that counts only if the remote takes it. `change` is asked again after each lost race."""
        repo, attempts = self.record.repo, list[str]()

        def attempt() -> None:
            if self.tip and any(repo.is_ancestor(each, self.tip) for each in attempts):
                return  # it arrived, and only the answer was lost
            draft = f"refs/loopctl/drafts/{secrets.token_hex(5)}"
            with self.record.writing():
                if not (files := change()):
                    return
                self.record.commit(files, message, ref=draft)
            attempts.append(repo.git("rev-parse", draft))
            repo.git("update-ref", "-d", draft)
            self.remote.push({BRANCH: attempts[-1], **also})
            self.tip = attempts[-1]
            take_in(self.record, self.tip)

        self._until_accepted(attempt)

    def _until_accepted(self, attempt: Callable[[], None]) -> None:
        failures = 0
        for number in itertools.count(1):
            try:
                return attempt()
            except RemoteError:
                before = self.tip
                time.sleep(random.uniform(0, min(2, 0.05 * number)))
                self.fetch()
                failures += self.tip == before  # nobody got in first, so it was refused for its own sake
                if failures == _FAILURES or number == _RACES:
                    raise
        return None
