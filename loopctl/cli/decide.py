"""Commands that act on what a run made."""

from typing import Annotated

import typer

from loopctl.cli import options
from loopctl.cli.run import runs_here
from loopctl.cli.screen import Screen
from loopctl.errors import UsageError
from loopctl.text import listing


def apply(
    run: options.RunName = "last",
    unverified: Annotated[
        bool, typer.Option("--unverified", help="Apply it though checks did not pass.")
    ] = False,
) -> None:
    """Put a run's change into your working tree, uncommitted."""
    runs = runs_here()
    receipt = runs.receipt(runs.find(run))
    if not receipt.commit:
        raise UsageError(f"Run {receipt.run} changed no files.")
    if receipt.outcome != "done" and not unverified:
        raise UsageError(
            f"Run {receipt.run} ended {receipt.outcome}, so its work is not verified. "
            f"To take it anyway: loopctl apply {receipt.run} --unverified"
        )
    paths = listing([change.path for change in receipt.changes])
    is_new = runs.record.repo.apply(receipt)
    Screen().line(f"Applied run {receipt.run}: {paths}" if is_new else f"Your files already have it: {paths}")
