"""The ledger of one item on a worker, which may spend only what it has leased from its batch's pool."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from loopctl.adapters.provider import Tariff
from loopctl.clock import Clock
from loopctl.errors import Stopped
from loopctl.events import Emit
from loopctl.model import Usage
from loopctl.record.batch import Funds, Lease, Pool
from loopctl.record.journal import Journal
from loopctl.record.ledger import Ledger, Payer, Reservation
from loopctl.spec.models import Budget
from loopctl.text import money

HEADROOM = 1.5
"""Leasing this much more than is needed spares most calls a push."""
_PATIENCE_SECONDS = 60


class LeasedLedger(Ledger):
    def __init__(self, journal: Journal, budget: Budget, clock: Clock, pool: Pool, item: str) -> None:
        super().__init__(journal, budget, {}, clock)
        self._pool = pool
        self._item = f"{item}/"
        self._holder = self._item + secrets.token_hex(3)
        self._lease = Lease()
        self._earlier = self.charges
        """Those of workers that had the item before, whose leases cover them."""

    def arrive(self, funds: Funds) -> Funds:
        """Nothing of an earlier worker's lease will come back."""
        earlier = {name: each for name, each in funds.leases.items() if name.startswith(self._item)}
        return funds.with_leases(
            {name: each.model_copy(update={"is_open": False}) for name, each in earlier.items()}
        )

    def give_back(self) -> None:
        if self._lease.is_open:
            self._lease = self._used()
            self._pool.update(lambda funds: funds.with_leases({self._holder: self._lease}))

    @contextmanager
    def _holding(
        self,
        payer: Payer,
        tariff: Tariff,
        wanted: Usage,
        amount: Callable[[], tuple[float, Usage]],
        operation: str,
        emit: Emit,
    ) -> Iterator[Reservation]:
        def leased() -> tuple[float, Usage]:
            usd, usage = amount()
            if (needed := self._used().usd + usd) > self._lease.usd:  # a coding agent's allowance
                self._lease_more(Lease(usd=needed, tokens=self._lease.tokens), may_wait=False)
            return min(usd, self._lease.usd - self._used().usd), usage

        with ExitStack() as stack:
            with self._changed:
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while self._obstacle(tariff, wanted):
                    may_wait = time.monotonic() < deadline and not self._in_flight
                    if not self._lease_more(self._needed(tariff, wanted), may_wait):
                        break
                    self._clock.sleep(0.5)
                reservation = stack.enter_context(
                    super()._holding(payer, tariff, wanted, leased, operation, emit)
                )
            yield reservation

    @property
    def left(self) -> float:
        return max(0.0, self._pool.funds.free_for(self._holder)[0] - self._used().usd)

    def _lease_more(self, needed: Lease, may_wait: bool) -> bool:
        """True if it is better to wait for others to give some back. One that waits holds nothing spare."""

        def change(funds: Funds) -> Funds:
            usd, tokens = funds.free_for(self._holder)
            is_short = usd < needed.usd or tokens < needed.tokens
            if (
                is_short
                and may_wait
                and any(each.is_open for name, each in funds.leases.items() if name != self._holder)
            ):
                return funds.with_leases({self._holder: self._used()})
            usd, tokens = min(usd, HEADROOM * needed.usd), min(tokens, HEADROOM * needed.tokens)
            return funds.with_leases({self._holder: Lease(usd=max(0, usd), tokens=int(tokens), is_open=True)})

        self._lease = self._pool.update(change).leases[self._holder]
        return not self._lease.is_open

    def _used(self) -> Lease:
        own = self.charges[len(self._earlier) :]
        return Lease(usd=sum(charge.usd for charge in own), tokens=sum(charge.tokens for charge in own))

    def _needed(self, tariff: Tariff, call: Usage) -> Lease:
        used = self._used()
        return Lease(usd=used.usd + tariff.worst_case(call), tokens=used.tokens + call.input + call.output)

    def _obstacle(self, tariff: Tariff, call: Usage) -> Stopped | None:
        needed, worst = self._needed(tariff, call), tariff.worst_case(call)
        if worst and needed.usd > self._lease.usd:
            reason = f"{money(self.left)} is left, and the next model call could cost {money(worst)}."
            return Stopped(self._pool.funds.breaker, reason)
        if self._budget.max_tokens and needed.tokens > self._lease.tokens:
            return Stopped(
                "max_tokens",
                f"Too few tokens are left for a call that could take {call.input + call.output:,}.",
            )
        return None
