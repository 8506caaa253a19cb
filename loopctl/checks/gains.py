"""Telling a gain from noise.

A candidate must win three times: on one reading, on fresh pairs against the best so far, and at the end on
fresh pairs against the original. The first two only choose, and choosing the luckiest of many inflates a
gain. So only the last is claimed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, stdev

from loopctl.model import Score
from loopctl.spec.metric import MetricCheck

NOISE_READINGS = 5
CONFIRMING_PAIRS = 5
LAST_PAIRS = 10
STEADY_READINGS = 2
# Student's t for that many pairs: one-sided 95% to keep a change, and two-sided 95% to claim a gain.
_T = {CONFIRMING_PAIRS: 2.132, LAST_PAIRS: 2.262}

Measure = Callable[[str, str], float]
"""Given a tree and a name for the reading. The same name gives the same reading, so none can be retaken."""


@dataclass(frozen=True)
class Scale:
    spec: MetricCheck
    measure: Measure
    original: str

    @cached_property
    def baseline(self) -> Score:
        readings = [self.measure(self.original, f"noise/{n}") for n in range(NOISE_READINGS)]
        return Score(value=mean(readings), noise=stdev(readings))

    def against_best(self, tree: str, best: str, best_value: float) -> Score:
        value = self.measure(tree, f"first/{tree}")
        first = Score(value=value, gain=self.spec.gain(best_value, value))
        if not self.baseline.noise or not self.is_gain(first):
            return first
        return self._in_pairs(best, tree, CONFIRMING_PAIRS)

    def against_original(self, tree: str) -> Score:
        value = self.measure(tree, f"first/{tree}")
        # A coarse number can come out the same five times by luck, and a change can bring noise with it.
        again = (self.measure(tree, f"again/{tree}/{n}") for n in range(STEADY_READINGS))
        if self.baseline.noise or any(each != value for each in again):
            return self._in_pairs(self.original, tree, LAST_PAIRS)
        return Score(value=value, gain=self.spec.gain(self.baseline.value, value))

    def is_gain(self, score: Score) -> bool:
        is_enough = score.gain >= self.spec.min_gain or math.isclose(score.gain, self.spec.min_gain)
        return is_enough and score.gain > score.margin

    def _in_pairs(self, old: str, new: str, pairs: int) -> Score:
        values, gains = [], []
        for number in range(pairs):
            # Taking turns to go first cancels drift, and the advantage of a warm machine.
            order = [("old", old), ("new", new)][:: -1 if number % 2 else 1]
            read = {side: self.measure(tree, f"{pairs}/{old}/{new}/{number}/{side}") for side, tree in order}
            values.append(read["new"])
            gains.append(self.spec.gain(read["old"], read["new"]))
        margin = _T[pairs] * stdev(gains) / math.sqrt(pairs)
        return Score(value=mean(values), noise=stdev(values), gain=mean(gains), margin=margin, pairs=pairs)
