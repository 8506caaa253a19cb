"""`loopctl verify`, for CI and for other agents."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.cli import options
from loopctl.cli.screen import Screen
from loopctl.errors import LoopctlError, Stopped
from loopctl.text import count, digest, listing

if TYPE_CHECKING:
    from loopctl.engine.verify import Verification

MAX_REFUSALS = 3


def verify(
    spec: options.SpecFile,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Whose verifier to trust. Default: what you last pushed."),
    ] = None,
    hook: Annotated[bool, typer.Option("--hook", help="Act as a Claude Code Stop hook.")] = False,
    inputs: options.Inputs = None,
    sandbox: options.Sandbox = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a loop's protected command checks on your working tree."""
    from loopctl.cli.progress import watching
    from loopctl.engine import verify as engine
    from loopctl.engine.request import parse_inputs
    from loopctl.workspace.repository import Repository

    def judge(pinned: str | None = None) -> "Verification":
        repo = Repository(Path.cwd())
        with watching() as host:
            return engine.verify(
                repo, spec, base or pinned, host, inputs=parse_inputs(inputs or []), sandbox=sandbox
            )

    if hook:
        print(json.dumps(_answer_stop_hook(judge)))
        return
    result = judge()
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        _show(result)
    raise typer.Exit(0 if result.verified else 1)


def _show(result: "Verification") -> None:
    screen = Screen()
    if result.checks[-1].feedback:
        screen.line(result.checks[-1].feedback, indent=4)
    outcome = ("verified", "bold green") if result.verified else ("not verified", "bold red")
    screen.line(outcome, f": {count(len(result.changes), 'changed file')} since {result.base[:10]}")
    if result.not_run:
        screen.fact("not run", f"{listing(result.not_run)}; only `loopctl run` asks a model or a person")


def _answer_stop_hook(judge: Callable[[str | None], "Verification"]) -> dict[str, str]:
    """Never an exit code: 2 would keep the agent from stopping, with nothing to bound it."""
    from loopctl.agent.prompts import findings
    from loopctl.workspace.repository import Repository

    try:
        event = json.load(sys.stdin)
        os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")  # the agent may have changed folder
        tally = Repository(Path.cwd()).state / "hook" / digest(str(event["session_id"]))[:16]
        # The flag is set while the agent goes on because of a hook; without it, this is a new request.
        refused = tally.read_text().split() if event.get("stop_hook_active") and tally.exists() else []
        # Each refusal notes its base, so that committing a shortcut cannot make it the original.
        result = judge(refused[0] if refused else None)
    except (ValueError, KeyError, TypeError):
        return {"systemMessage": "loopctl verify --hook expects a Stop event as JSON on standard input."}
    except (LoopctlError, Stopped, OSError) as error:
        return {"systemMessage": f"loopctl could not verify this work: {error}"}

    last = result.checks[-1]
    if last.verdict == "revise" and len(refused) < MAX_REFUSALS:
        tally.parent.mkdir(parents=True, exist_ok=True)
        tally.write_text(" ".join([*refused, result.base]))
        advice = "Fix the cause. If that cannot be done honestly, say so."
        return {"decision": "block", "reason": f"The work is not verified. {advice}\n\n{findings([last])}"}
    tally.unlink(missing_ok=True)
    return {} if result.verified else {"systemMessage": f"loopctl: NOT verified. {last.name}: {last.reason}"}
