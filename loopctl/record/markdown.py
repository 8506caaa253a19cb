"""Receipts, and the Status section of memory, as people read them."""

import re
from collections.abc import Iterable

from loopctl.model import Receipt, Result, Verdict
from loopctl.text import count, duration, fenced, listing, money, one_line, printable

_MARKUP = re.compile(r"[\\`*\[\]<|]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")


def plain(text: str, limit: int = 500) -> str:
    """One line in which other people's text cannot become a link, an image, HTML or a heading."""
    # Odd pieces are code spans, which are inert already.
    pieces = re.split(r"(?<!`)(`[^`]+`)(?!`)", one_line(text, limit))
    return "".join(p if index % 2 else _MARKUP.sub(r"\\\g<0>", p) for index, p in enumerate(pieces))


def receipt_page(receipt: Receipt) -> str:
    observed = " (observed: nothing was changed)" if receipt.observed else ""
    parts = {
        "What ran": _list(_what_ran(receipt)),
        **_work(receipt),
        "What it cost": _list(_cost(receipt)),
        "Next": fenced("\n".join(receipt.next), "sh") if receipt.next else "",
    }
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in parts.items() if text)
    title = f"# {plain(receipt.loop)}: {receipt.outcome}{observed}"
    return f"{title}\n\nResult: {plain(receipt.reason, 2000)}\n{body}"


def totals(receipt: Receipt) -> str:
    spent = f"{money(receipt.cost_usd)} of {money(receipt.budget['max_cost_usd'] or 0)}"
    scripted = ", scripted replies" if any(each.scripted for each in receipt.spending) else ""
    return f"{count(receipt.turns, 'turn')}, {spent}, {duration(receipt.seconds)}{scripted}"


def status_lines(receipt: Receipt) -> list[str]:
    when = f"{receipt.finished_at:%Y-%m-%d %H:%M}"
    lines = [f"Last run: {receipt.run} on {when}, **{receipt.outcome}** ({totals(receipt)})"]
    lines.append(f"Where the goal stands: {plain(receipt.reason)}")
    if receipt.changes:
        where = f"on the branch `{receipt.branch}`" if receipt.branch else f"unverified, on `{receipt.ref}`"
        lines.append(f"Changed ({where}): {plain(listing([change.path for change in receipt.changes]))}")
    if receipt.answer:
        lines.append(f"The maker said: {plain(receipt.answer, 400)}")
    lines += [f"Still failing: {plain(listing(check.failing))}" for check in receipt.checks if check.failing]
    lines += [f"Caught: {plain(shortcut)}" for shortcut in receipt.shortcuts[:5]]
    return [f"- {line}" for line in lines]


def _what_ran(receipt: Receipt) -> Iterable[str]:
    yield f"Run `{receipt.run}` of {plain(receipt.spec)}, started {receipt.started_at:%Y-%m-%d %H:%M %z}"
    yield f"Started by: {plain(receipt.started_by)}"
    yield f"Goal: {plain(receipt.goal, 2000)}"
    if base := receipt.base:
        extra = f", with {count(len(base.uncommitted), 'uncommitted file')}" if base.uncommitted else ""
        yield f"Base: `{base.commit[:12]}` ({plain(base.source)}{extra})"
    if sandbox := receipt.sandbox:
        yield " ".join([f"Sandbox: {sandbox.name}.", *map(plain, sandbox.gaps)])
    if previous := receipt.inherited.previous_run:
        yield f"Previous run: `{previous}`"


def _work(result: Result) -> dict[str, str]:
    where = f"Verified, on `{result.branch}`." if result.branch else f"Not published; kept on `{result.ref}`."
    changes = _list(f"{change.status} {plain(change.path)}" for change in result.changes[:200])
    turns = (f"Turn {turn.number}: {_verdict(turn.checks[-1])}" for turn in result.history if turn.checks)
    edits = sorted({path for check in result.checks for path in check.verifier_edits})
    return {
        "What changed": f"{where}\n\n{changes}" if changes else "",
        "The maker's answer": fenced(printable(result.answer)) if result.answer else "",
        "Checks": _list(map(_verdict, result.checks)),
        "Edits to the verifier": _list(map(plain, edits)),
        "Caught": _list(map(plain, result.shortcuts)),
        "How it went": _list([*(f"Baseline: {_verdict(verdict)}" for verdict in result.baseline), *turns]),
        "Learned": _list(map(plain, result.learned)),
    }


def _verdict(verdict: Verdict) -> str:
    evidence = f" ({plain(verdict.evidence)})" if verdict.evidence else ""
    return f"**{verdict.verdict}** {plain(verdict.name)}: {plain(verdict.reason, 1000)}{evidence}"


def _cost(receipt: Receipt) -> Iterable[str]:
    yield totals(receipt)
    for each in receipt.spending:
        used = each.tokens
        tokens = f"{used.input:,} tokens in ({used.cached_input:,} cached), {used.output:,} out"
        unknown = f", {each.unconfirmed_calls} charged at their worst case" if each.unconfirmed_calls else ""
        detail = "scripted replies, not a model" if each.scripted else f"{tokens}, {money(each.cost_usd)}"
        yield f"{each.role}, {plain(each.model)}: {count(each.calls, 'call')}{unknown}; {detail}"


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
