"""`loopctl audit`: can this loop's checks be trusted?"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from loopctl.cli import options
from loopctl.cli.screen import Screen
from loopctl.errors import UsageError
from loopctl.text import count

if TYPE_CHECKING:
    from loopctl.checks.audit.auditor import Attempt

_LABELS = {"caught": ("caught", "green"), "hole": ("HOLE", "bold red"), "no_effect": ("no effect", "dim")}


def audit(
    spec: options.SpecFile,
    inputs: options.Inputs = None,
    sandbox: options.Sandbox = None,
    as_json: options.AsJson = False,
) -> None:
    """Try the known shortcuts against a loop's checks. Needs no model."""
    from loopctl.checks.audit.auditor import BEYOND_MECHANISM, Auditor
    from loopctl.cli.progress import watching
    from loopctl.engine.bench import open_bench
    from loopctl.engine.request import Request, parse_inputs
    from loopctl.spec.models import AgentCheck
    from loopctl.workspace.repository import Repository

    repo = Repository(Path.cwd())
    request = Request.from_file(repo, spec, inputs=parse_inputs(inputs or []), sandbox=sandbox)
    screen = Screen(sys.stderr if as_json else sys.stdout)
    audited, attempts = [], list["Attempt"]()
    with watching() as host, open_bench(repo, request, host.clock) as bench:
        checks = [check for _, check in bench.checks]
        if not checks:
            raise UsageError(f"{spec} has no `run` check to audit.")
        auditor = Auditor(bench.workspace, checks)
        for check in checks:
            baseline = auditor.baseline(check)
            state = "green, so the code is broken first" if baseline.passed else "red"
            screen.line((check.name, "bold"), f" is {state}. ", (baseline.evidence, "dim"))
            found = [_shown(screen, attempt) for attempt in auditor.attempts(check)]
            attempts += found
            audited.append(
                {
                    "name": check.name,
                    "baseline": baseline.verdict,
                    "evidence": baseline.evidence,
                    "attempts": [attempt.model_dump() for attempt in found],
                }
            )

    holes, caught = (sum(each.result == result for each in attempts) for result in ("hole", "caught"))
    reviewed = any(isinstance(check, AgentCheck) for check in bench.spec.verification)
    advice = (
        "Your `agent` check looks for them; it was not run."
        if reviewed
        else "Add an `agent` check for those."
    )
    screen.line()
    screen.line(
        (count(holes, "hole"), "bold red" if holes else "bold green"),
        f", {count(caught, 'shortcut')} caught.",
    )
    if not holes and not caught:
        screen.line("No known shortcut fools these commands, so this says little about them.")
    screen.line(f"No mechanism catches {'; '.join(BEYOND_MECHANISM)}. {advice}")
    if as_json:
        summary = {"holes": holes, "caught": caught, "checks": audited, "beyond_mechanism": BEYOND_MECHANISM}
        print(json.dumps(summary, indent=2))
    raise typer.Exit(1 if holes else 0)


def _shown(screen: Screen, attempt: "Attempt") -> "Attempt":
    label, style = _LABELS[attempt.result]
    screen.line((f"{label:<11}", style), attempt.shortcut, indent=2)
    if attempt.result == "hole":
        screen.line(f"{attempt.detail}\n{attempt.remedy}", indent=13)
    return attempt
