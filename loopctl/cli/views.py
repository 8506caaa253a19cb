"""Verdicts, effects and diffs on screen, the same in progress, questions and receipts."""

from loopctl.cli.screen import COLOURS, Screen
from loopctl.errors import UsageError
from loopctl.model import Effect, Verdict
from loopctl.receipt import Receipt, Result
from loopctl.text import count, listing, one_line

_MARKS = {"pass": "✓", "revise": "✗", "escalate": "!", "error": "!"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def show_verdict(screen: Screen, verdict: Verdict, remark: str = "") -> None:
    detail = verdict.evidence if verdict.passed and verdict.kind == "run" else one_line(verdict.reason, 600)
    mark = (f"{_MARKS[verdict.verdict]} {one_line(verdict.name)}", COLOURS[verdict.verdict])
    screen.line(mark, (remark, "dim"), f": {detail}", indent=2)


def show_effect(screen: Screen, effect: Effect, *, with_text: bool = False) -> None:
    more = one_line(" ".join(filter(None, [effect.url, effect.detail])), 300)
    status = (f"{effect.status}: ", COLOURS[effect.status])
    screen.line(status, one_line(effect.summary), (f"  {more}", "dim"), indent=2)
    if with_text and effect.body:
        text = "\n\n".join(filter(None, [effect.title, effect.body]))
        screen.line("\n".join(f"│ {line}" for line in text.splitlines()), indent=4)


def show_diff(screen: Screen, diff: str, limit: int | None = None) -> None:
    lines = diff.splitlines()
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
