"""The budget is a ceiling, whatever the calls do and however many are in flight."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from loopctl.adapters.provider import Rates, Tariff
from loopctl.clock import Clock
from loopctl.errors import Stopped
from loopctl.model import Data, Usage
from loopctl.record.journal import Journal
from loopctl.record.ledger import Ledger, Payer
from loopctl.spec.models import Budget

PAYER = Payer(role="maker", model="any")
TARIFF = Tariff([Rates(3e-6, 15e-6, 3e-7, 3.75e-6), Rates(6e-6, 22e-6, 6e-7, 7.5e-6, above=20_000)])
share = st.floats(0, 1)
calls = st.tuples(st.integers(1, 40_000), share, share, st.sampled_from(["answered", "lost", "rejected"]))


@given(st.floats(0.05, 3), st.lists(calls, max_size=20))
def test_what_a_provider_bills_never_passes_the_cap(cap, plan):
    journal, budget, bills = Journal.in_memory(), Budget(max_cost_usd=cap), []
    ledger = Ledger(journal, budget, {}, Clock())

    def call(tokens, written, used, fate):
        with suppress(Stopped), ledger.reserve(PAYER, TARIFF, Usage(input=tokens, output=32_000)) as held:
            usage = Usage(
                input=tokens, cache_write=int(tokens * written), output=int(held.output_tokens * used)
            )
            time.sleep(0.0005)
            if fate == "rejected":
                return ledger.release(held)
            bills.append(TARIFF.cost(usage))
            if fate == "answered":
                ledger.settle(held, usage, held.key, Data())
        return None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: call(*each), plan))
    assert sum(bills) <= ledger.spent + 1e-9 <= cap + 2e-9
    assert abs(Ledger(journal, budget, {}, Clock()).spent - ledger.spent) < 1e-9


def test_a_call_that_does_not_fit_waits_for_those_in_flight():
    ledger = Ledger(Journal.in_memory(), Budget(max_cost_usd=0.6), {}, Clock())
    wanted, granted = Usage(input=1_000, output=32_000), []

    def second_call():
        with ledger.reserve(PAYER, TARIFF, wanted) as held:
            granted.append(held.output_tokens)

    with ledger.reserve(PAYER, TARIFF, wanted) as first:
        waiter = threading.Thread(target=second_call)
        waiter.start()
        waiter.join(0.2)
        assert granted == []
        ledger.settle(first, Usage(input=1_000, output=10), "reply", Data())
    waiter.join()
    assert granted == [32_000]
