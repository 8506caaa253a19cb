"""The one account that every model call of a run draws on.

A call's worst case is written to the journal before the call, and overwritten with the real cost
after it. Whatever happens in between, the worst case is what stays.
"""

import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from pydantic import BaseModel

from loopctl.adapters.provider import Tariff
from loopctl.clock import POLL_SECONDS, Clock
from loopctl.errors import Stopped
from loopctl.model import Data, Usage
from loopctl.receipt import Spending
from loopctl.record.journal import Journal
from loopctl.spec.models import Budget
from loopctl.text import money

MIN_OUTPUT_TOKENS = 4_000


class Payer(Data):
    role: str
    model: str
    scripted: bool = False


class Charge(Data):
    payer: Payer
    day: str
    usd: float
    usage: Usage
    confirmed: bool = False
    reply: str | None = None
    """The journal key of what it bought."""

    @property
    def tokens(self) -> int:
        return self.usage.input + self.usage.output


@dataclass(frozen=True)
class Reservation:
    key: str
    charge: Charge
    tariff: Tariff

    @property
    def output_tokens(self) -> int:
        return self.charge.usage.output


class Ledger:
    def __init__(self, journal: Journal, budget: Budget, elsewhere: dict[str, float], clock: Clock) -> None:
        """`elsewhere` is what the loop's other runs spent, by day."""
        self._journal = journal.scope("ledger")
        self._budget = budget
        self._elsewhere = elsewhere
        self._clock = clock
        self._charges = {key: Charge.model_validate(entry.value) for key, entry in self._journal.entries()}
        self._in_flight = 0
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, payer: Payer, tariff: Tariff, wanted: Usage) -> Iterator[Reservation]:
        """Set aside the worst case of a call. Unless settled or released in the block, it is spent."""
        with self._changed:
            while self._in_flight and self._obstacle(tariff, wanted):
                self._clock.check()
                self._changed.wait(POLL_SECONDS)
            usage = self._largest_that_fits(tariff, wanted)
            charge = Charge(payer=payer, day=today(), usd=tariff.worst_case(usage), usage=usage)
            reservation = Reservation(str(len(self._charges)), charge, tariff)
            self._journal.put(reservation.key, charge, durable=True)
            self._charges[reservation.key] = charge
            self._in_flight += 1
        try:
            yield reservation
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def settle(self, reservation: Reservation, usage: Usage | None, key: str, reply: BaseModel) -> None:
        """Store the reply with its cost, so that no crash can keep one and lose the other."""
        real = {"usage": usage, "usd": reservation.tariff.cost(usage), "confirmed": True} if usage else {}
        self._replace(reservation, reservation.charge.model_copy(update={**real, "reply": key}), {key: reply})

    def release(self, reservation: Reservation) -> None:
        """For a call that was definitely turned away."""
        nothing = {"usage": Usage(), "usd": 0.0, "confirmed": True}
        self._replace(reservation, reservation.charge.model_copy(update=nothing), {})

    def _replace(self, reservation: Reservation, charge: Charge, also: dict[str, BaseModel]) -> None:
        with self._changed:
            self._journal.put_together({self._journal.prefix + reservation.key: charge, **also})
            self._charges[reservation.key] = charge

    def _largest_that_fits(self, tariff: Tariff, wanted: Usage) -> Usage:
        if not self._obstacle(tariff, wanted):
            return wanted

        def obstacle(output: int) -> Stopped | None:
            return self._obstacle(tariff, Usage(input=wanted.input, output=output))

        sizes = range(min(MIN_OUTPUT_TOKENS, wanted.output), wanted.output + 1)
        if stopped := obstacle(sizes[0]):
            raise stopped
        fitting = bisect_right(sizes, False, key=lambda output: obstacle(output) is not None)
        return Usage(input=wanted.input, output=sizes[fitting - 1])

    def _obstacle(self, tariff: Tariff, call: Usage) -> Stopped | None:
        worst = tariff.worst_case(call)
        for breaker, cap, spent, when in (
            ("max_cost_usd", self._budget.max_cost_usd, self.spent, ""),
            ("max_daily_cost_usd", self._budget.daily_cap, self.spent_today, " today"),
        ):
            if worst and spent + worst > cap:
                sums = f"{money(spent)} of {money(cap)} is spent{when}"
                return Stopped(breaker, f"{sums}, and the next model call could cost {money(worst)}.")
        limit, used = self._budget.max_tokens, sum(charge.tokens for charge in self.charges)
        if limit and used + (needed := call.input + call.output) > limit:
            sums = f"{used:,} of {limit:,} tokens are used"
            return Stopped("max_tokens", f"{sums}, and the next model call could take {needed:,}.")
        return None

    @property
    def charges(self) -> list[Charge]:
        with self._changed:
            return list(self._charges.values())

    @property
    def spent(self) -> float:
        return sum(charge.usd for charge in self.charges)

    @property
    def spent_today(self) -> float:
        day = today()
        return self._elsewhere.get(day, 0.0) + sum(charge.usd for charge in self.charges if charge.day == day)

    @property
    def left(self) -> float:
        budget = self._budget
        return max(0.0, min(budget.max_cost_usd - self.spent, budget.daily_cap - self.spent_today))

    def replies_bought(self, payer: Payer, under: str) -> int:
        return sum(c.payer == payer and (c.reply or "\0").startswith(under) for c in self.charges)

    def by_day(self) -> dict[str, float]:
        days: dict[str, float] = defaultdict(float)
        for charge in self.charges:
            days[charge.day] += charge.usd
        return {day: round(usd, 8) for day, usd in days.items()}

    def by_payer(self) -> list[Spending]:
        groups: dict[Payer, list[Charge]] = defaultdict(list)
        for charge in self.charges:
            groups[charge.payer].append(charge)
        return [
            Spending(
                **payer.model_dump(),
                calls=len(charges),
                unconfirmed_calls=sum(not charge.confirmed for charge in charges),
                cost_usd=round(sum(charge.usd for charge in charges), 8),
                tokens=Usage(**{k: sum(getattr(c.usage, k) for c in charges) for k in Usage.model_fields}),
            )
            for payer, charges in groups.items()
        ]


def today() -> str:
    return date.today().isoformat()
