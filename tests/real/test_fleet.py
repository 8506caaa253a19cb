"""The long version of the test in tests/test_temporal.py."""

import pytest

from tests.support.chaos import survive


@pytest.mark.real
def test_two_hundred_items_outlive_their_workers_and_their_server(hub, server, temporal):
    receipt = survive(hub, server, temporal, items=200, kills=12)
    print(receipt["seconds"], receipt["cost_usd"], receipt["spending"])
