"""`loopctl report`: the record as one HTML page."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli import options
from loopctl.cli.run import runs_here
from loopctl.cli.screen import Screen
from loopctl.errors import LoopctlError
from loopctl.text import count


def report(
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: .loopctl/report/index.html. `-` is stdout."
        ),
    ] = None,
    remote: options.Remote = None,
) -> None:
    """Write every loop and run as one HTML page that needs no network."""
    from loopctl.hosts.agenda import agenda
    from loopctl.report.contents import gather
    from loopctl.report.page import page, usual_place

    runs = runs_here(remote)
    statuses = agenda(runs)
    overview, packs = gather(runs, statuses)
    html = page(overview, packs)
    if output == "-":
        sys.stdout.buffer.write(html)
        return
    path = usual_place(runs.record.repo.root) if output is None else Path(output).absolute()
    try:
        path.write_bytes(html)
    except OSError as error:
        raise LoopctlError(f"Cannot write {path}: {error.strerror}.") from None
    needs = sum(len(status.needs) for status in statuses)
    facts = f"{count(len(overview['rows']), 'run')} of {count(len(statuses), 'loop')}"
    Screen(sys.stderr).line(f"{facts}; {count(needs, 'thing')} for you to do." if needs else f"{facts}.")
    print(path.as_uri())
