"""The first commands that a new user types."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli import options
from loopctl.cli.run import runs_here
from loopctl.cli.screen import Screen
from loopctl.text import count, one_line

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failure": ("✗", "red")}


def init(
    template: Annotated[
        str | None, typer.Argument(metavar="TEMPLATE", help="Without one, list them.")
    ] = None,
    model: options.ModelName = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: loops/TEMPLATE.yaml")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a loop file that fits this repository."""
    from loopctl.guide.fitting import EXAMPLE_MODEL, write_template

    if not template:
        return _list_templates(as_json)
    fitted = write_template(runs_here().record.repo, template, output, model)
    file, spec = os.path.relpath(fitted.file), fitted.spec
    has_model = spec.models or os.environ.get("LOOPCTL_MODEL") or all(own for _, own in spec.roles)
    chosen = [] if has_model else ["--model", EXAMPLE_MODEL]
    observe = [] if spec.mode == "observe" else ["--observe"]
    commands = [
        shlex.join(["loopctl", *words])
        for words in (["doctor", file, *chosen], ["run", file, *chosen, *observe])
    ]
    if as_json:
        print(json.dumps({"file": file, "to_do": fitted.to_do, "next": commands}, indent=2))
        return None
    screen = Screen()
    screen.line("Wrote ", (file, "bold"))
    for label, value in (*(("also", os.path.relpath(path)) for path in fitted.written[1:]), *fitted.facts):
        screen.fact(label, value)
    for sentence in fitted.to_do:
        screen.fact("to do", sentence, "yellow")
    screen.commands(commands)
    return None


def doctor(
    spec: options.SpecFile,
    model: options.ModelName = None,
    inputs: options.Inputs = None,
    sandbox: options.Sandbox = None,
    remote: options.Remote = None,
    as_json: options.AsJson = False,
) -> None:
    """Try everything that a loop will need. Spends nothing."""
    from loopctl.cli.progress import watching
    from loopctl.engine.request import Request, parse_inputs
    from loopctl.guide.doctor import examine

    runs, screen, findings = runs_here(), Screen(sys.stderr if as_json else sys.stdout), []
    request = Request.from_file(
        runs.record.repo, spec, inputs=parse_inputs(inputs or []), model=model, sandbox=sandbox
    )
    with watching("doctor") as host:
        for finding in examine(runs, request, host, remote):
            findings.append(finding)
            screen.fact(finding.subject, finding.detail, mark=_MARKS[finding.status])
    failures = sum(finding.status == "failure" for finding in findings)
    if as_json:
        print(json.dumps([finding.model_dump() for finding in findings], indent=2))
    else:
        screen.line(
            (f"{count(failures, 'thing')} to fix.", "bold red") if failures else ("Ready.", "bold green")
        )
    raise typer.Exit(1 if failures else 0)


def _list_templates(as_json: bool) -> None:
    from loopctl.guide.fitting import summaries

    listed = summaries()
    if as_json:
        print(json.dumps([{"name": name, "summary": summary} for name, summary in listed.items()], indent=2))
        return
    screen, width = Screen(), max(map(len, listed))
    for name, summary in listed.items():
        screen.line((f"{name:<{width}}  ", "bold"), one_line(summary))
    screen.line("\nWrite one, fitted to this repository: ", ("loopctl init fix-tests", "bold"))
