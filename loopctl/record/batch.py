"""Items that were handed out to other machines, and the money that they share.

Each item has a flight of its own. Before it spends, it leases from the batch's pool, a ref that only moves
by fast-forward, so that the leases never add up to more than the run has left. A lease is cut down to
the real cost when its item ends. That of a lost worker stays as it is, and counts as spent.
"""

import itertools
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from loopctl.model import Data
from loopctl.record.flight import REFS, Superseded, charge_the_gap
from loopctl.record.journal import Journal
from loopctl.record.ledger import Charge, today
from loopctl.workspace.remote import Remote, RemoteError

KEY = "batch"
_RACES = 200
_FAILURES = 4


class Batch(Data):
    id: str
    round: int
    tasks: list[int]
    """Their places in that round. None are left once the batch is gathered."""
    at_once: int


def batch_refs(name: str) -> str:
    """How the refs of a batch begin or, given a run, those of all its batches."""
    return f"{REFS}batch/{name}-"


class Lease(Data):
    usd: float = 0.0
    tokens: int = 0
    is_open: bool = False
    """Some of it may yet come back."""


class Funds(Data):
    usd: float
    tokens: int | None
    breaker: str
    """The dollar limit that is nearest."""
    leases: dict[str, Lease] = {}
    is_closed: bool = False

    def free_for(self, holder: str) -> tuple[float, float]:
        others = [lease for name, lease in self.leases.items() if name != holder]
        tokens = float("inf") if self.tokens is None else self.tokens - sum(each.tokens for each in others)
        return self.usd - sum(each.usd for each in others), tokens

    def with_leases(self, leases: Mapping[str, Lease]) -> "Funds":
        return self.model_copy(update={"leases": {**self.leases, **leases}})


class Pool:
    def __init__(self, remote: Remote, batch: str) -> None:
        self.ref = f"{batch_refs(batch)}pool"
        self._remote = remote
        self._tip = ""

    def open(self, funds: Funds) -> None:
        self._remote.push({self.ref: self._commit(funds)})

    def read(self) -> Funds:
        if not (tip := self._remote.fetch(self.ref)):
            raise Superseded
        self._tip = tip
        self.funds = Funds.model_validate_json(self._remote.repo.git.blobs([f"{tip}:funds.json"])[0] or b"")
        return self.funds

    def update(self, change: Callable[[Funds], Funds], also: Mapping[str, str] = {}) -> Funds:
        """`change` is asked again after each lost race. Once the pool is closed, it raises."""
        failures = 0
        for attempt in itertools.count(1):
            before = self._tip
            try:
                if self.read().is_closed:
                    raise Superseded
                funds = change(self.funds)
                self._remote.push({self.ref: self._commit(funds), **also}, expecting={self.ref: self._tip})
                break
            except RemoteError:
                failures += self._tip == before  # nobody had got in first, so it failed for its own sake
                if failures == _FAILURES or attempt == _RACES:
                    raise
                time.sleep(random.uniform(0, min(2, 0.03 * attempt)))
        self.funds = funds
        return funds

    def _commit(self, funds: Funds) -> str:
        repo = self._remote.repo
        blob = repo.git("hash-object", "-w", "--stdin", stdin=funds.model_dump_json().encode())
        tree = repo.git("mktree", stdin=f"100644 blob {blob}\tfunds.json\n".encode())
        return repo.commit(tree, [self._tip] if self._tip else [], "Leases\n")


def gather(remote: Remote, journal: Journal) -> None:
    """Take a batch's journals and spend into its run's. No worker can act for it after this."""
    if not ((batch := journal.get(KEY, Batch)) and batch.tasks):
        return
    pool = Pool(remote, batch.id)
    with suppress(Superseded):  # an earlier try has closed it
        pool.update(lambda funds: funds.model_copy(update={"is_closed": True}))
    leases = pool.read().leases.values()
    charges = []
    for ref, item in _fenced(remote, batch, pool.ref).items():
        for key, at, value in item.in_order():
            if key.startswith("ledger/"):
                charges.append(Charge(**value))
                journal.adopt(f"{key} of {ref.rpartition('/')[2]}", at, value)
            elif key.startswith(("item ", "halt/")) or key in ("sandbox", "delay"):
                journal.adopt(key, at, value)
    usd, tokens = sum(lease.usd for lease in leases), sum(lease.tokens for lease in leases)
    charge_the_gap(journal, batch.id, charges, usd, tokens, today())
    journal.adopt(KEY, 0, batch.model_dump() | {"tasks": []})


def _fenced(remote: Remote, batch: Batch, pool: str) -> dict[str, Journal]:
    """A commit on top of an unfinished item's flight makes its worker's next push fail."""
    repo = remote.repo
    for attempt in itertools.count(1):
        tips = {ref: tip for ref, tip in remote.fetch_all(batch_refs(batch.id)).items() if ref != pool}
        contents = repo.git.blobs(f"{tip}:journal.jsonl" for tip in tips.values())
        journals = {ref: Journal.of(content or b"") for ref, content in zip(tips, contents, strict=True)}
        unfinished = {ref: tip for ref, tip in tips.items() if "finished" not in journals[ref]}
        try:
            if unfinished:
                remote.push(
                    {
                        ref: repo.commit(repo.tree_id(tip), [tip], "Gathered\n")
                        for ref, tip in unfinished.items()
                    }
                )
            break
        except RemoteError:
            if attempt == 10:
                raise
    return journals
