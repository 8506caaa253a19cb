"""The `loopctl` command, and the one place where errors become exit codes."""

import gc
import json
import os
import sys
from typing import Annotated, Any

import typer

from loopctl import __version__
from loopctl.cli import audit, automate, decide, demo, fleet, look, options, run, verify, write
from loopctl.errors import LoopctlError, Stopped, UsageError
from loopctl.text import printable

_GROUPS: dict[str, list[Any]] = {
    "Write a loop": [write.validate, audit.audit, write.schema],
    "Run it": [run.run, demo.demo, verify.verify, run.resume, run.stop],
    "Decide": [decide.approve, decide.reject, decide.apply],
    "Look back": [look.status, look.log, look.show],
    "Automate": [
        automate.tick,
        automate.serve,
        automate.emit,
        automate.schedule,
        automate.pause,
        fleet.worker,
    ],
}

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group, commands in _GROUPS.items():
    for each in commands:
        app.command(rich_help_panel=group)(each)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"loopctl {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    folder: Annotated[str | None, typer.Option("-C", metavar="DIR", help="Act as if started in DIR.")] = None,
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Run agent loops you can leave alone overnight: verified, capped and recorded in git."""
    try:
        options.started_in()
        os.chdir(folder or ".")
    except OSError as error:
        raise UsageError(f"-C {folder}: {error.strerror}.") from None


def _with_folder_first(arguments: list[str]) -> list[str]:
    """People put -C after the command as often as before it."""
    if "-C" not in arguments[1:-1]:
        return arguments
    at = arguments.index("-C")
    return [*arguments[at : at + 2], *arguments[:at], *arguments[at + 2 :]]


def main() -> None:
    gc.set_threshold(100_000)  # at the default, a fifth of the start-up goes on collecting nothing
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(_with_folder_first(sys.argv[1:]), prog_name="loopctl")
    except (LoopctlError, Stopped, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"outcome": "error", "reason": str(error)}, indent=2))
        sys.exit(error.exit_code if isinstance(error, LoopctlError) else 1)
    finally:
        gc.freeze()  # nor is there any point in collecting on the way out
