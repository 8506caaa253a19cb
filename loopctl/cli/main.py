"""The `loopctl` command, and the one place where errors become exit codes."""

import sys

import typer

from loopctl.cli import write
from loopctl.errors import LoopctlError
from loopctl.text import printable

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

for command in (write.validate, write.schema):
    app.command(rich_help_panel="Write a loop")(command)


def main() -> None:
    try:
        app()
    except LoopctlError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
