"""Commands for writing a loop."""

import json
import os
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.errors import UsageError
from loopctl.text import count, one_line, printable

if TYPE_CHECKING:
    from loopctl.spec.problems import Problem


class Format(StrEnum):
    loop = "loop"
    receipt = "receipt"


def validate(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Loop files, or folders of them. Default: loops/", show_default=False),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the problems as JSON.")] = False,
) -> None:
    """Find every problem in loop files. Needs no key and no network."""
    from loopctl.spec.files import find_specs, review_file
    from loopctl.spec.problems import render
    from loopctl.spec.timetable import in_words, next_firings

    reviews = [review_file(path) for path in find_specs(paths)]
    severities = [problem.severity for review in reviews for problem in review.problems]
    if as_json:
        entries = [
            {
                "file": str(path),
                "problems": [asdict(problem) for problem in problems],
                "next_runs": [time.isoformat() for time in next_firings(spec)] if spec else [],
            }
            for path, _, problems, spec in reviews
        ]
        print(json.dumps(entries, indent=2))
    else:
        for path, text, problems, spec in reviews:
            print(render(path, text, problems) if problems else f"{one_line(str(path), limit=4096)}: ok")
            if spec and spec.trigger != "manual":
                print(printable(f"  runs {in_words(spec.trigger)}"))
                if times := next_firings(spec):
                    print("  next", ", ".join(f"{time:%a %Y-%m-%d %H:%M}" for time in times))
        if severities:
            errors, warnings = (count(severities.count(kind), kind) for kind in ("error", "warning"))
            print(f"\n{errors} and {warnings} in {count(len(reviews), 'file')}")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # The runner reads both streams.
        for path, _, problems, _ in reviews:
            for problem in problems:
                print(_annotation(path, problem), file=sys.stderr if as_json else sys.stdout)
    if "error" in severities or (strict and severities):
        raise typer.Exit(UsageError.exit_code)


def schema(of: Annotated[Format, typer.Argument(help="What to describe.")] = Format.loop) -> None:
    """Print the JSON schema of loop files or of receipts."""
    from loopctl.spec.schema import loop_schema, receipt_schema

    print(json.dumps(loop_schema() if of is Format.loop else receipt_schema(), indent=2))


def _annotation(path: Path, problem: "Problem") -> str:
    """A GitHub Actions workflow command. GitHub finds files from the root of its workspace."""
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    if path.resolve().is_relative_to(root):
        path = path.resolve().relative_to(root)
    file, message = _escaped(str(path), "%\n:,"), _escaped(problem.message, "%\n")
    return f"::{problem.severity} file={file},line={problem.line},col={problem.column}::{message}"


def _escaped(text: str, special: str) -> str:
    return printable(text).translate({ord(character): f"%{ord(character):02X}" for character in special})
