"""A receipt on screen, and the exit code that goes with it."""

import shlex
from pathlib import Path
from typing import NoReturn

import typer

from loopctl.cli.options import started_in
from loopctl.cli.progress import show_verdict
from loopctl.cli.screen import COLOURS, Screen
from loopctl.model import EXIT_CODES, Receipt, Result
from loopctl.record.markdown import totals
from loopctl.text import clip, count, listing, money
from loopctl.workspace.repository import Repository

_SIGNS = {"added": "+", "modified": "~", "deleted": "-"}
_PREVIEW_LINES = 200


def conclude(repo: Repository, receipt: Receipt, as_json: bool) -> NoReturn:
    if as_json:
        print(receipt.model_dump_json(indent=2))
    else:
        screen = Screen()
        screen.line()
        if receipt.observed and receipt.commit:
            screen.line(("It would have changed:", "bold"))
            show_diff(screen, repo, receipt, limit=_PREVIEW_LINES)
            screen.line()
        show_summary(screen, receipt)
    raise typer.Exit(EXIT_CODES[receipt.outcome])


def show_summary(screen: Screen, receipt: Receipt, *, in_full: bool = False) -> None:
    outcome = receipt.outcome + (f" ({receipt.breaker})" if receipt.breaker else "")
    observed = "observed; it would have ended " if receipt.observed else ""
    screen.line(observed, (outcome, f"bold {COLOURS[receipt.outcome]}"), f": {receipt.reason}")
    if in_full:
        screen.fact("loop", f"{receipt.loop} ({receipt.spec})")
        screen.fact("goal", receipt.goal.strip())
        screen.fact("started", f"{receipt.started_at.astimezone():%Y-%m-%d %H:%M}, {receipt.started_by}")
        for each in receipt.spending:
            screen.fact(each.role, f"{each.model}, {count(each.calls, 'call')}, {money(each.cost_usd)}")
        if receipt.sandbox:
            screen.fact("sandbox", " ".join([receipt.sandbox.name, *receipt.sandbox.gaps]))
    _show_result(screen, receipt, in_full)
    screen.fact("run", f"{receipt.run}: {totals(receipt)}")
    elsewhere = "" if Path.cwd() == started_in() else f"-C {shlex.quote(str(Path.cwd()))} "
    for index, command in enumerate(receipt.next):
        screen.fact("" if index else "next", command.replace("loopctl ", f"loopctl {elsewhere}", 1), "bold")


def _show_result(screen: Screen, result: Result, in_full: bool) -> None:
    if result.answer and (in_full or (result.outcome == "done" and not result.changes)):
        screen.line(clip(result.answer, 20_000), indent=4)
    for verdict in result.checks if in_full else ():
        show_verdict(screen, verdict)
    if result.changes:
        names = [f"{_SIGNS[change.status]}{change.path}" for change in result.changes]
        screen.fact("changed", listing(names, 50 if in_full else 8))
    if edits := sorted({path for check in result.checks for path in check.verifier_edits}):
        screen.fact("verifier", f"edited, and judged with the original too: {listing(edits)}")
    for shortcut in result.shortcuts:
        screen.fact("caught", shortcut, "yellow")
    for note in result.learned if in_full else ():
        screen.fact("learned", note)
    if result.branch:
        screen.fact("branch", result.branch)
    if result.ref:
        screen.fact("kept on", result.ref + ("" if result.outcome == "done" else " (unverified)"))


def show_diff(screen: Screen, repo: Repository, result: Result, limit: int | None = None) -> None:
    lines = repo.patch(result).decode(errors="replace").splitlines()
    styles = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}
    screen.line(*((f"{line}\n", styles.get(line[:1], "")) for line in lines[:limit]))
    if limit and len(lines) > limit:
        screen.line((f"… and {count(len(lines) - limit, 'more line')}", "dim"))
