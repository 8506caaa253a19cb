"""A metric loop's numbers in one line."""

from loopctl.receipt import Exploration
from loopctl.text import figure

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 60


def sparkline(found: Exploration) -> str:
    """The baseline, then each attempt; a dot for one with no number. A long night shows its best so far."""
    values = [found.baseline.value, *(each.value for each in found.experiments)]
    if len(values) > _WIDTH:
        best = [found.baseline.value]
        for each in found.experiments:
            best.append(each.value if each.kept and each.value is not None else best[-1])
        values = [best[at * (len(best) - 1) // (_WIDTH - 1)] for at in range(_WIDTH)]
    numbers = [value for value in values if value is not None]
    low, span = min(numbers), max(numbers) - min(numbers) or 1
    return "".join("·" if value is None else _BARS[round((value - low) / span * 7)] for value in values)


def headline(found: Exploration) -> str:
    start = f"{sparkline(found)}  {found.better} is better, from {figure(found.baseline.value)}"
    if not found.result:
        return f"{start}; no gain is claimed"
    return f"{start} to {figure(found.result.value)}"
