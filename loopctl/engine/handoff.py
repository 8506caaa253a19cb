"""Telling a person, once, that a run needs them."""

from contextlib import suppress

from loopctl.effects.courier import deliver
from loopctl.effects.one_shot import notify
from loopctl.engine.run import Run
from loopctl.errors import Stopped
from loopctl.events import Delivered
from loopctl.model import Effect
from loopctl.receipt import Receipt, Result
from loopctl.record.state import REFUSALS
from loopctl.text import digest, item_name, one_line

_LISTED = 15


def tell_someone(run: Run, receipt: Receipt) -> list[Effect]:
    """Returns every such message of the run, those of earlier sittings too."""
    variable = next(filter(None, (spec.handoff.notify for spec in run.specs)), None)
    sent, told = run.journal.scope("handoff"), run.journal.scope("told")
    news = {name: part for name, part in _troubles(receipt).items() if _key(name, part) not in told}
    if variable and news and not _was_already_so(run, receipt):
        message = _message(run, receipt, variable, news)
        if receipt.observed:
            return [message]
        keys = [_key(name, part) for name, part in news.items()]
        with suppress(Stopped):
            run.handoff_clock().check()
            run.emit(Delivered(deliver(message, notify, sent, digest(repr(keys)), retry=False)))
            for key in keys:
                told.first_time(key)
    return sent.all(Effect)


def _troubles(receipt: Receipt) -> dict[str, Result]:
    """Those of the items or, if they have none, that of the run around them."""
    if parts := {name: part for name, part in receipt.parts.items() if _is_trouble(part)}:
        return parts
    return {"": receipt} if _is_trouble(receipt) and receipt.outcome != "escalated" else {}


def _is_trouble(result: Result) -> bool:
    was_asked_for = result.interrupted or result.was_rejected or result.breaker == "items.max"
    return result.outcome in ("stopped", "escalated", "error") and not was_asked_for


def _key(name: str, part: Result) -> str:
    return digest(repr([name, part.outcome, part.breaker, part.turns]))


def _was_already_so(run: Run, receipt: Receipt) -> bool:
    """A loop that is refused every five minutes must not say so every five minutes."""
    was_refused = not receipt.cost_usd and (not receipt.turns or receipt.breaker in REFUSALS)
    if not (was_refused and receipt.inherited.previous_run):
        return False
    (last,) = run.record.receipts([receipt.inherited.previous_run])
    return not last.observed and (last.breaker or last.reason) == (receipt.breaker or receipt.reason)


def _message(run: Run, receipt: Receipt, variable: str, troubles: dict[str, Result]) -> Effect:
    lines = [f"{item_name(name)} {one_line(part.reason, 300)}".strip() for name, part in troubles.items()]
    more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    drafts = [each.url for each in receipt.effects if each.kind == "draft_pr" and each.url]
    body = "\n".join([*lines[:_LISTED], *more, *drafts[:_LISTED], "", *receipt.next[-3:]])
    return Effect(
        kind="notify",
        target=variable,
        title=f"{receipt.loop} needs you: {receipt.outcome} (run {receipt.run})",
        body=run.redact.for_publishing(body),
    )
