"""Commands that run a loop."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.cli import fleet, options
from loopctl.cli.screen import COLOURS, Screen
from loopctl.errors import UsageError

if TYPE_CHECKING:
    from loopctl.record.runs import Runs


def run(
    spec: Annotated[Path | None, typer.Argument(metavar="SPEC", help="The loop file.")] = None,
    goal: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The end state, in place of a file.")
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="With --goal: this must pass.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --goal: keep the loop file.")
    ] = None,
    interactive: Annotated[bool, typer.Option("--interactive", "-i", help="Ask me after each turn.")] = False,
    model: options.ModelName = None,
    inputs: options.Inputs = None,
    observe: options.Observe = False,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Start from this commit.")] = None,
    sandbox: options.Sandbox = None,
    remote: options.Remote = None,
    temporal: options.Temporal = None,
    task_queue: options.TaskQueue = None,
    as_json: options.AsJson = False,
    events: options.Events = False,
    max_turns: options.MaxTurns = None,
    max_cost_usd: options.MaxCost = None,
    max_daily_cost_usd: options.MaxDailyCost = None,
    max_tokens: options.MaxTokens = None,
    max_time: options.MaxTime = None,
) -> None:
    """Run a loop once, now."""
    from loopctl.workspace.sandbox import choose_meanwhile

    choose_meanwhile(sandbox or "auto")

    from loopctl.cli.job_summary import add_to_job_summary
    from loopctl.cli.progress import watching
    from loopctl.cli.summary import conclude
    from loopctl.engine import lifecycle
    from loopctl.engine.request import Request, Sitting, parse_inputs
    from loopctl.events import Notice
    from loopctl.hosts.report import Report
    from loopctl.spec.loader import spec_warnings

    if (spec is None) == (goal is None) or (spec and (check or save)):
        raise UsageError('Give either a loop file, or --goal "…" with any --check and --save.')
    if interactive and (observe or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())):
        raise UsageError("--interactive needs a terminal, and cannot be combined with --observe.")
    runs = runs_here(remote or (temporal and fleet.REMOTE))
    if not spec:
        from loopctl.cli.goal import write_loop

        spec = write_loop(runs.record.repo, goal or "", check or [], model, save, interactive=interactive)
    request = Request.from_file(
        runs.record.repo,
        spec,
        inputs=parse_inputs(inputs or []),
        model=model,
        base=base,
        sandbox=sandbox,
        observe=observe,
        interactive=interactive,
    )
    limits = options.limits(
        max_turns=max_turns,
        max_cost_usd=max_cost_usd,
        max_daily_cost_usd=max_daily_cost_usd,
        max_tokens=max_tokens,
        max_time=max_time,
    )
    with watching(as_lines=events, as_json=as_json) as host:
        for warning in spec_warnings(request.text, spec):
            host.emit(Notice(f"{spec}:{warning.line}: {warning.message}", warning=True))
        if temporal:
            from loopctl.hosts.temporal import client

            queue = client.task_queue(runs, task_queue)
            receipt = fleet.through_temporal(
                client.submit(runs, request, Sitting(limits=limits), host, temporal, queue)
            )
        else:
            receipt = lifecycle.start(runs, request, Sitting(limits=limits), host)
    add_to_job_summary([Report(receipt.loop, receipt.started_by, receipt)])
    conclude(runs.record.repo, receipt, as_json, quiet=events)


def resume(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run; or a paused loop, by name or file.")
    ] = "last",
    hint: Annotated[str | None, typer.Option(metavar="TEXT", help="Advice for the maker.")] = None,
    remote: options.Remote = None,
    as_json: options.AsJson = False,
    events: options.Events = False,
    max_turns: options.MaxTurns = None,
    max_cost_usd: options.MaxCost = None,
    max_daily_cost_usd: options.MaxDailyCost = None,
    max_tokens: options.MaxTokens = None,
    max_time: options.MaxTime = None,
) -> None:
    """Carry on a run, or unpause a loop. A run may have been interrupted, stopped or handed over."""
    from loopctl.cli.asking import who
    from loopctl.cli.progress import watching
    from loopctl.cli.summary import conclude
    from loopctl.engine import lifecycle
    from loopctl.engine.request import Sitting
    from loopctl.hosts.control import loop_to_resume, set_paused

    runs = runs_here(remote)
    limits = options.limits(
        max_turns=max_turns,
        max_cost_usd=max_cost_usd,
        max_daily_cost_usd=max_daily_cost_usd,
        max_tokens=max_tokens,
        max_time=max_time,
    )
    if loop := loop_to_resume(runs, run):
        if hint or limits or as_json:
            raise UsageError(
                f"{loop} is a loop, and those options are for a run. `loopctl log {loop}` lists its runs."
            )
        set_paused(runs, loop, who(), paused=False)
        Screen().line(f"{loop} runs again when it is next due.")
        return
    with watching(as_lines=events, as_json=as_json) as host:
        receipt = lifecycle.resume(runs, runs.find(run), Sitting(limits=limits, hint=hint), host)
    conclude(runs.record.repo, receipt, as_json, quiet=events)


def stop(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="A run, or its loop.")] = None,
    now: Annotated[bool, typer.Option("--now", help="Do not wait for the step in hand.")] = False,
    remote: options.Remote = None,
    temporal: options.Temporal = None,
) -> None:
    """Have a run finish its step, record itself and exit."""
    from loopctl.hosts import control

    runs, screen = runs_here(remote or (temporal and fleet.REMOTE)), Screen()
    going = control.run_to_stop(runs, run)
    screen.line(f"Stopping run {going.run} of {going.slug}.")
    if going.is_on_workers:
        from loopctl.hosts.temporal import client

        receipt = fleet.through_temporal(client.stop(runs, going.run, fleet.address(temporal)))
    else:
        control.stop(runs, going, at_once=now)
        receipt = runs.receipt(going.run)
    screen.line((receipt.outcome, COLOURS[receipt.outcome]), f": {receipt.reason}")
    screen.commands(receipt.next[-1:])


def runs_here(remote: str | None = None) -> "Runs":
    from loopctl.record.runs import Runs
    from loopctl.record.store import Record
    from loopctl.workspace.repository import Repository

    return Runs(Record(Repository(Path.cwd()))).shared_through(remote)
