"""Receipts, and the Status section of memory, as people read them."""

import re
from collections.abc import Iterable

from loopctl.model import Effect, Verdict
from loopctl.receipt import Exploration, ItemResult, Receipt, Result
from loopctl.record.chart import headline
from loopctl.record.state import Handled, LoopState
from loopctl.text import count, duration, fenced, figure, item_name, listing, money, one_line, printable

_LOGGED = 50
_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"^(?=[#>+-])|^\d+(?=[.)]( |$))")


def plain(text: str, limit: int = 500) -> str:
    """One line in which other people's text cannot become a link, an image, HTML or a heading."""
    # Odd pieces are code spans, which are inert already.
    pieces = re.split(r"(?<!`)(`[^`]+`)(?!`)", one_line(text, limit))
    return "".join(p if index % 2 else _MARKUP.sub(r"\\\g<0>", p) for index, p in enumerate(pieces))


def receipt_page(receipt: Receipt) -> str:
    observed = " (observed: nothing was changed)" if receipt.observed else ""
    remaining = receipt.queue.remaining if receipt.queue else []
    parts = {
        "What ran": _list(_what_ran(receipt)),
        **_work(receipt),
        **{f"Item {plain(item_name(item.id))}: {item.outcome}": _item(item) for item in receipt.items},
        "Still to do": _paragraph(plain(listing(remaining, 100), 5000)),
        "What it cost": _list(_cost(receipt)),
        "Next": fenced("\n".join(receipt.next), "sh") if receipt.next else "",
    }
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in parts.items() if text)
    title = f"# {plain(receipt.loop)}: {receipt.outcome}{observed}"
    return f"{title}\n\nResult: {plain(receipt.reason, 2000)}\n{body}"


def totals(receipt: Receipt) -> str:
    spent = f"{money(receipt.cost_usd)} of {money(receipt.budget['max_cost_usd'] or 0)}"
    scripted = ", scripted replies" if any(each.scripted for each in receipt.spending) else ""
    spent = (
        f"at most {spent}"
        if any(each.unconfirmed_calls and each.cost_usd for each in receipt.spending)
        else spent
    )
    return f"{count(receipt.turns, 'turn')}, {spent}, {duration(receipt.seconds)}{scripted}"


def status_lines(receipt: Receipt, state: LoopState) -> list[str]:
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
    return [f"- {line}" for line in lines] + _item_log(state)


def _item_log(state: LoopState) -> list[str]:
    """What is still open comes first, because a prompt takes the start of this and drops the rest."""
    newest_first = [*reversed(state.items.items())]

    def entry(name: str, each: Handled, text: str) -> str:
        title = f" ({plain(each.title, 80)})" if each.title else ""
        return f"- {each.day} {plain(item_name(name))}{title}. {plain(text, 300)}"

    owned: dict[str, list[str]] = {}
    for name, each in newest_first:
        for owner in each.owners:
            owned.setdefault(owner, []).append(item_name(name))
    sections = {
        "Waiting for approval": [
            entry(name, each, f"`loopctl show {each.run}` has the proposal.")
            for name, each in newest_first
            if each.is_open and not each.deferred
        ],
        "Deferred": [
            entry(name, each, f"{'Asked' if each.outcome == 'done' else 'Needs a person'}: {each.deferred}")
            for name, each in newest_first
            if each.is_open and each.deferred
        ],
        "Who owns what": [
            f"- {plain(owner)}: {plain(listing(names, 15))}" for owner, names in sorted(owned.items())
        ],
        "To try again": [
            entry(name, each, each.summary) for name, each in newest_first if not each.is_settled
        ][:_LOGGED],
        "Handled, newest first": [
            entry(name, each, each.summary)
            for name, each in newest_first
            if each.is_settled and not each.is_open
        ][:_LOGGED],
    }
    return [line for title, lines in sections.items() if lines for line in ("", f"### {title}", "", *lines)]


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
    turns = (f"Turn {turn.number}: {verdict_line(turn.checks[-1])}" for turn in result.history if turn.checks)
    edits = sorted({path for check in result.checks for path in check.verifier_edits})
    return {
        "What changed": f"{where}\n\n{changes}" if changes else "",
        "The maker's answer": fenced(printable(result.answer)) if result.answer else "",
        "Attempts": _attempts(result.exploration) if result.exploration else "",
        "Discussion": "\n\n".join(
            f"{plain(each.speaker)}{'' if each.score is None else f', scored {each.score:g}'}:\n\n"
            + fenced(printable(each.text))
            for each in result.discussion
        ),
        "Checks": _list(map(verdict_line, result.checks)),
        "Edits to the verifier": _list(map(plain, edits)),
        "Caught": _list(map(plain, result.shortcuts)),
        "How it went": _list(
            [*(f"Baseline: {verdict_line(verdict)}" for verdict in result.baseline), *turns]
        ),
        "Learned": _list(map(plain, result.learned)),
        "Effects": "\n\n".join(map(_effect, result.effects)),
    }


def _attempts(found: Exploration) -> str:
    rows = (
        f"| {each.turn} | {'' if each.value is None else figure(each.value)} | {'kept' if each.kept else ''} "
        f"| {_cell(each.idea)} | {_cell(each.reason)} |"
        for each in found.experiments
    )
    return "\n".join(
        [headline(found), "", "| turn | number | | idea | why |", "|---|---|---|---|---|", *rows]
    )


def _cell(text: str) -> str:
    """In a table, a bar ends the cell even inside a code span."""
    return re.sub(r"(?<!\\)\|", r"\\|", plain(text))


def _item(item: ItemResult) -> str:
    facts = [item.title, item.reason, item.deferred and f"Deferred: {item.deferred}"]
    facts += [f"Triage: {item.triage.category}. {item.triage.reason}"] if item.triage else []
    parts = (f"### {title}\n\n{text}" for title, text in _work(item).items() if text and title != "Effects")
    return "\n\n".join([_list(plain(fact, 2000) for fact in facts if fact), *parts])


def _effect(effect: Effect) -> str:
    line = (
        f"- **{effect.status}** {plain(' '.join(filter(None, [effect.summary, effect.url, effect.detail])))}"
    )
    return f"{line}\n\n{fenced(printable(effect.body))}" if effect.body else line


def verdict_line(verdict: Verdict) -> str:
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
        yield from filter(None, [each.caveat])


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_paragraph(line)}" for line in lines)


def _paragraph(line: str) -> str:
    """At the start of a line, `#`, `>`, `-` and `1.` are markup too."""
    return _BLOCK_START.sub(r"\g<0>\\", line)
