"""Verdicts, effects and diffs on screen, the same in progress, questions and receipts."""

from loopctl.cli.screen import COLOURS, Screen
from loopctl.errors import UsageError
from loopctl.model import Effect, Verdict
from loopctl.receipt import Exploration, Receipt, Result
from loopctl.record.chart import headline
from loopctl.text import count, figure, listing, one_line, visible

_MARKS = {"pass": "✓", "revise": "✗", "escalate": "!", "error": "!"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def show_verdict(screen: Screen, verdict: Verdict, remark: str = "") -> None:
    detail = verdict.evidence if verdict.passed and verdict.kind == "run" else one_line(verdict.reason, 600)
    mark = (f"{_MARKS[verdict.verdict]} {one_line(verdict.name)}", COLOURS[verdict.verdict])
    if verdict.score and remark:  # a metric's baseline is where it starts, and no failure
        mark = (f"· {one_line(verdict.name)}", "cyan")
    screen.line(mark, (remark, "dim"), f": {detail}", indent=2)


def show_effect(screen: Screen, effect: Effect, *, with_text: bool = False) -> None:
    more = one_line(" ".join(filter(None, [effect.url, effect.detail])), 300)
    status = (f"{effect.status}: ", COLOURS[effect.status])
    screen.line(status, one_line(effect.summary), (f"  {more}", "dim"), indent=2)
    if with_text and effect.body:
        text = "\n\n".join(filter(None, [effect.title, effect.body]))
        screen.line("\n".join(f"│ {line}" for line in text.splitlines()), indent=4)


def show_attempts(screen: Screen, found: Exploration, limit: int | None = None) -> None:
    """Past the `limit`, only those that were kept."""
    experiments = found.experiments
    shown = [each for each in experiments if each.kept or not limit or len(experiments) <= limit]
    numbers = ["" if each.value is None else figure(each.value) for each in shown]
    width = max(map(len, ["number", *numbers]))
    screen.line((headline(found), "cyan"), indent=2)
    if shown:
        screen.line((f"turn  {'number':>{width}}  {'':<11}  idea", "dim"), indent=2)
    for each, number in zip(shown, numbers, strict=True):
        fate = (f"{'kept' if each.kept else 'rolled back':<11}", "green" if each.kept else "dim")
        screen.line(
            f"{each.turn:>4}  {number or '-':>{width}}  ", fate, f"  {each.idea}", indent=2, wrap=False
        )
    if len(shown) < len(experiments):
        screen.line(
            (f"and {len(experiments) - len(shown):,} rolled back, which `loopctl show` lists", "dim"),
            indent=2,
        )


def show_diff(screen: Screen, diff: str, limit: int | None = None) -> None:
    lines = visible(diff).removesuffix("\n").split("\n") if diff else []
    screen.line(*((f"{line}\n", _DIFF_STYLES.get(line[:1], "")) for line in lines[:limit]))
    if limit and len(lines) > limit:
        screen.line((f"… and {count(len(lines) - limit, 'more line')}", "dim"))


def chosen_parts(receipt: Receipt, items: list[str] | None) -> dict[str, Result]:
    parts = receipt.parts
    names = [name if name in parts else name.removeprefix("#") for name in items or parts]
    if unknown := [name for name in names if name not in parts]:
        raise UsageError(
            f"Run {receipt.run} has no item {listing(unknown)}. It has: {listing([*parts], 20) or 'none'}."
        )
    return {name: parts[name] for name in names}
