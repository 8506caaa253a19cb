"""Commands that act on what a run made."""

from typing import Annotated

import typer

from loopctl.cli import options
from loopctl.cli.run import runs_here
from loopctl.cli.screen import Screen
from loopctl.errors import UsageError
from loopctl.text import listing

Message = Annotated[
    str, typer.Option("--message", "-m", metavar="TEXT", help="Your reason.", show_default=False)
]


def approve(
    run: options.RunName = "last",
    message: Message = "",
    items: options.Items = None,
    remote: options.Remote = None,
    as_json: options.AsJson = False,
) -> None:
    """Approve a run that waits. For an observed run, carry out exactly what it proposed."""
    _decide(run, True, message, items, remote, as_json)


def reject(
    run: options.RunName = "last",
    message: Message = "",
    items: options.Items = None,
    remote: options.Remote = None,
    as_json: options.AsJson = False,
) -> None:
    """Turn a proposal down. With -m, the maker hears why and tries again."""
    _decide(run, False, message, items, remote, as_json)


def _decide(
    run: str, approved: bool, message: str, items: list[str] | None, remote: str | None, as_json: bool
) -> None:
    from loopctl.cli.asking import who
    from loopctl.cli.progress import watching
    from loopctl.cli.summary import conclude
    from loopctl.engine import lifecycle
    from loopctl.model import Decision

    runs = runs_here(remote)
    decision = Decision(approved=approved, by=who(), message=message.strip())
    with watching() as host:
        receipt = lifecycle.decide(runs, runs.find(run), decision, items or [], host)
    conclude(runs.record.repo, receipt, as_json)


def apply(
    run: options.RunName = "last",
    items: options.Items = None,
    remote: options.Remote = None,
    unverified: Annotated[
        bool, typer.Option("--unverified", help="Even if its checks did not pass.")
    ] = False,
) -> None:
    """Put a run's change into your working tree, uncommitted."""
    from loopctl.cli.views import chosen_parts

    runs = runs_here(remote)
    receipt = runs.with_work(runs.receipt(runs.find(run)))
    changed = {name: part for name, part in chosen_parts(receipt, items).items() if part.commit}
    if receipt.commit and not items:  # a backlog's items are one line of commits
        changed = {"": receipt}
    if not changed:
        raise UsageError(f"Run {receipt.run} changed no files.")
    if len(changed) > 1:
        raise UsageError(
            f"Each item was verified on its own, so name one with --item: {listing([*changed], 20)}"
        )
    (result,) = changed.values()
    if result.outcome != "done" and not result.branch and not unverified:
        raise UsageError(
            f"Run {receipt.run} ended {result.outcome}, so its work is not verified. "
            "To take it anyway, add --unverified."
        )
    paths = listing([change.path for change in result.changes])
    is_new = runs.record.repo.apply(result)
    Screen().line(f"Applied run {receipt.run}: {paths}" if is_new else f"Your files already have it: {paths}")
