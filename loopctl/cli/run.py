"""Commands that run a loop."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.cli import options

if TYPE_CHECKING:
    from loopctl.record.runs import Runs


def run(
    spec: options.SpecFile,
    model: options.ModelName = None,
    inputs: options.Inputs = None,
    observe: Annotated[
        bool, typer.Option("--observe", "--dry-run", help="Do the work, but only say what would change.")
    ] = False,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Start from this commit.")] = None,
    sandbox: options.Sandbox = None,
    as_json: options.AsJson = False,
    max_turns: options.MaxTurns = None,
    max_cost_usd: options.MaxCost = None,
    max_daily_cost_usd: options.MaxDailyCost = None,
    max_tokens: options.MaxTokens = None,
    max_time: options.MaxTime = None,
) -> None:
    """Run a loop once, now."""
    from loopctl.cli.progress import watching
    from loopctl.cli.summary import conclude
    from loopctl.engine import lifecycle
    from loopctl.engine.request import Request, Sitting, parse_inputs
    from loopctl.events import Notice
    from loopctl.spec.loader import spec_warnings

    runs = runs_here()
    request = Request.from_file(
        runs.record.repo,
        spec,
        inputs=parse_inputs(inputs or []),
        model=model,
        base=base,
        sandbox=sandbox,
        observe=observe,
    )
    limits = options.limits(
        max_turns=max_turns,
        max_cost_usd=max_cost_usd,
        max_daily_cost_usd=max_daily_cost_usd,
        max_tokens=max_tokens,
        max_time=max_time,
    )
    with watching() as host:
        for warning in spec_warnings(request.text, spec):
            host.emit(Notice(f"{spec}:{warning.line}: {warning.message}", warning=True))
        receipt = lifecycle.start(runs, request, Sitting(limits=limits), host)
    conclude(runs.record.repo, receipt, as_json)


def resume(
    run: options.RunName = "last",
    hint: Annotated[str | None, typer.Option(metavar="TEXT", help="Advice for the maker.")] = None,
    as_json: options.AsJson = False,
    max_turns: options.MaxTurns = None,
    max_cost_usd: options.MaxCost = None,
    max_daily_cost_usd: options.MaxDailyCost = None,
    max_tokens: options.MaxTokens = None,
    max_time: options.MaxTime = None,
) -> None:
    """Carry on a run that was interrupted, stopped or handed over."""
    from loopctl.cli.progress import watching
    from loopctl.cli.summary import conclude
    from loopctl.engine import lifecycle
    from loopctl.engine.request import Sitting

    runs = runs_here()
    limits = options.limits(
        max_turns=max_turns,
        max_cost_usd=max_cost_usd,
        max_daily_cost_usd=max_daily_cost_usd,
        max_tokens=max_tokens,
        max_time=max_time,
    )
    with watching() as host:
        receipt = lifecycle.resume(runs, runs.find(run), Sitting(limits=limits, hint=hint), host)
    conclude(runs.record.repo, receipt, as_json)


def runs_here() -> "Runs":
    from loopctl.record.runs import Runs
    from loopctl.record.store import Record
    from loopctl.workspace.repository import Repository

    return Runs(Record(Repository(Path.cwd())))
