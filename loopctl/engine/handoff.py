"""Telling a person, once, that a run needs them."""

from loopctl.effects.courier import deliver
from loopctl.effects.one_shot import notify
from loopctl.engine.run import Run
from loopctl.events import Delivered
from loopctl.model import Effect
from loopctl.receipt import Receipt
from loopctl.text import digest, one_line


def tell_someone(run: Run, receipt: Receipt) -> list[Effect]:
    variable = next(filter(None, (spec.handoff.notify for spec in run.specs)), None)
    troubled = {
        name: part
        for name, part in ({"": receipt} | receipt.parts).items()
        if part.outcome in ("stopped", "escalated", "error")
        and not (part.interrupted or part.was_rejected or part.breaker == "items.max")
    }
    if len(troubled) > 1 or (
        receipt.items and all(item.was_rejected or item.succeeded for item in receipt.items)
    ):
        troubled = {name: part for name, part in troubled.items() if name or part.stopped_with_the_run}
    if not variable or not troubled or _was_already_so(run, receipt):
        return []
    lines = [f"{name}: {one_line(part.reason, 300)}".removeprefix(": ") for name, part in troubled.items()]
    effect = Effect(
        kind="notify",
        target=variable,
        title=f"{receipt.loop} needs you: {receipt.outcome} (run {receipt.run})",
        body=run.redact.for_publishing("\n".join([*lines[:15], "", *receipt.next[-3:]])),
    )
    if receipt.observed:
        return [effect]
    key = "handoff/" + digest(
        repr([(name, part.outcome, part.breaker, part.turns) for name, part in troubled.items()])
    )
    is_new = key not in run.journal
    effect = deliver(effect, notify, run.journal, key, retry=False)
    if is_new:
        run.emit(Delivered(effect))
    return [effect]


def _was_already_so(run: Run, receipt: Receipt) -> bool:
    """A loop that is refused every five minutes must not say so every five minutes."""
    earlier = run.record.receipts(filter(None, [receipt.inherited.previous_run]))
    return not receipt.cost_usd and any(
        not each.observed
        and each.outcome == receipt.outcome
        and (each.breaker or each.reason) == (receipt.breaker or receipt.reason)
        for each in earlier
        if receipt.breaker in ("max_failed_runs", "max_daily_cost_usd") or not receipt.turns
    )
