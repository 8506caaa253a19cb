"""A receipt on screen, and the exit code that goes with it."""

from collections.abc import Mapping
from typing import NoReturn

import typer

from loopctl.cli.screen import COLOURS, Screen
from loopctl.cli.views import show_attempts, show_diff, show_effect, show_verdict
from loopctl.receipt import EXIT_CODES, ItemResult, Receipt, Result
from loopctl.record.markdown import totals
from loopctl.text import clip, count, item_name, listing, money, one_line
from loopctl.workspace.repository import Repository

_SIGNS = {"added": "+", "modified": "~", "deleted": "-"}
_PREVIEW_LINES = 200
_PREVIEW_ATTEMPTS = 25


def conclude(repo: Repository, receipt: Receipt, as_json: bool, *, quiet: bool = False) -> NoReturn:
    if as_json:
        print(receipt.model_dump_json(indent=2))
    elif not quiet:
        screen = Screen()
        screen.line()
        for name, part in receipt.parts.items():
            if part.commit and (part.observed or part.awaits_decision):
                screen.line((f"The proposed change{f' for {item_name(name)}' if name else ''}:", "bold"))
                show_diff(screen, repo.patch(part).decode(errors="replace"), limit=_PREVIEW_LINES)
        show_summary(screen, receipt, receipt.parts)
    raise typer.Exit(EXIT_CODES[receipt.outcome])


def show_summary(
    screen: Screen, receipt: Receipt, parts: Mapping[str, Result], *, in_full: bool = False
) -> None:
    for item in (part for part in parts.values() if isinstance(part, ItemResult)):
        state = "deferred" if item.deferred and item.succeeded else item.outcome
        screen.line(
            (f"{item_name(item.id)} ", "bold"), (state, COLOURS[item.outcome]), f"  {one_line(item.title)}"
        )
        if in_full or item.outcome != "done":
            screen.line(one_line(item.reason, 600), indent=2)
        _show_result(screen, item.model_copy(update={"branch": None}) if receipt.branch else item, in_full)
    if receipt.items:
        screen.line()

    outcome = receipt.outcome + (f" ({receipt.breaker})" if receipt.breaker else "")
    observed = "observed; it would have ended " if receipt.observed else ""
    reason = receipt.reason.replace("\n", "\n  ")  # so that no line of it can pose as ours
    screen.line(observed, (outcome, f"bold {COLOURS[receipt.outcome]}"), f": {reason}")
    if in_full:
        screen.fact("loop", f"{receipt.loop} ({receipt.spec})")
        screen.fact("goal", one_line(receipt.goal, 1000))
        screen.fact("started", f"{receipt.started_at.astimezone():%Y-%m-%d %H:%M}, {receipt.started_by}")
        for each in receipt.spending:
            screen.fact(each.role, f"{each.model}, {count(each.calls, 'call')}, {money(each.cost_usd)}")
            if each.caveat:
                screen.fact("", each.caveat)
        if receipt.sandbox:
            screen.fact("sandbox", " ".join([receipt.sandbox.name, *receipt.sandbox.gaps]))
    if not receipt.queue:
        _show_result(screen, receipt, in_full)
    elif receipt.queue.remaining:
        screen.fact("to do", listing([item_name(name) for name in receipt.queue.remaining], 12))
    if receipt.queue and receipt.branch:
        screen.fact("branch", receipt.branch)
    screen.fact("run", f"{receipt.run}: {totals(receipt)}")
    screen.commands(receipt.next)


def _show_result(screen: Screen, result: Result, in_full: bool) -> None:
    is_the_product = result.outcome in ("done", "waiting") and not (result.changes or result.effects)
    if result.answer and (in_full or is_the_product):
        if in_full:
            screen.fact("answer", "")
        screen.line(clip(result.answer, 20_000), indent=4)
    if result.exploration:
        show_attempts(screen, result.exploration, None if in_full else _PREVIEW_ATTEMPTS)
    for remark in result.discussion:
        if in_full or remark.score is not None:
            score = "" if remark.score is None else f", {remark.score:g} of 10"
            screen.fact(
                "heard", f"{remark.speaker}{score}: {one_line(remark.text, 1000 if in_full else 100)}"
            )
    if result.triage and in_full:
        screen.fact(
            "triage", one_line(f"{result.triage.category}, so {result.triage.route}. {result.triage.reason}")
        )
    for verdict in result.checks if in_full else ():
        show_verdict(screen, verdict)
    for effect in result.effects:
        show_effect(screen, effect, with_text=in_full or effect.status == "proposed")
    if result.changes:
        names = [f"{_SIGNS[change.status]}{change.path}" for change in result.changes]
        screen.fact("changed", listing(names, 50 if in_full else 8))
    if edits := sorted({path for check in result.checks for path in check.verifier_edits}):
        screen.fact("verifier", f"edited: {listing(edits)}")
    for shortcut in result.shortcuts:
        screen.fact("caught", shortcut, "yellow")
    for note in result.learned if in_full else ():
        screen.fact("learned", one_line(note, 500))
    if result.branch:
        screen.fact("branch", result.branch)
    if result.ref:
        screen.fact(
            "kept on", result.ref + ("" if result.outcome in ("done", "waiting") else " (unverified)")
        )
