"""Doing once, before forking, the imports and set-up that each run would otherwise repeat."""

import gc
from collections.abc import Sequence
from functools import cache

from loopctl.adapters import llm
from loopctl.model import Data
from loopctl.spec.timetable import calls_a_model
from loopctl.triggers.world import Loop


def warm_up(loops: Sequence[Loop] | None = None) -> None:
    """With no `loops`, for any that may come."""
    _load_the_engine()
    if loops is None or any(calls_a_model(loop.spec) for loop in loops):
        llm.load()


@cache
def _load_the_engine() -> None:
    import httpx  # noqa: F401

    import loopctl.hosts.firing  # noqa: F401

    kinds: list[type[Data]] = [Data]
    for kind in kinds:
        kind.model_rebuild()
        kinds += kind.__subclasses__()
    gc.freeze()
