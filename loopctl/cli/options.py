"""Arguments that several commands share."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated

import typer


class SandboxChoice(StrEnum):
    auto = "auto"
    none = "none"
    bubblewrap = "bubblewrap"
    landlock = "landlock"
    srt = "srt"


SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="The loop file.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a unique prefix, or `last`.")]
Items = Annotated[list[str] | None, typer.Option("--item", metavar="ID", help="Only this item.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Events = Annotated[bool, typer.Option("--events", help="Print each event as a line of JSON.")]
Inputs = Annotated[list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="Set an input.")]
ModelName = Annotated[str | None, typer.Option(metavar="NAME", help="A litellm model, or script:FILE.")]
Sandbox = Annotated[SandboxChoice | None, typer.Option(help="What confines commands; none runs them bare.")]
Observe = Annotated[
    bool, typer.Option("--observe", "--dry-run", help="Do the work, but only say what would change.")
]
Remote = Annotated[str | None, typer.Option(metavar="NAME", help="Share the record through this git remote.")]
Temporal = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Temporal server, as HOST:PORT."),
]
TaskQueue = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Default: loopctl- and the repository's name."),
]
MaxTurns = Annotated[str | None, typer.Option(metavar="N", help="Limit: turns.")]
MaxCost = Annotated[str | None, typer.Option(metavar="USD", help="Limit: dollars.")]
MaxDailyCost = Annotated[str | None, typer.Option(metavar="USD", help="Limit: dollars a day for this loop.")]
MaxTokens = Annotated[str | None, typer.Option(metavar="N", help="Limit: tokens.")]
MaxTime = Annotated[str | None, typer.Option(metavar="TIME", help="Limit: time, such as 30m.")]


@cache
def started_in() -> Path:
    """The person's own folder. Call it before leaving there."""
    return Path.cwd()


def seconds(option: str, typed: str) -> float:
    from loopctl.errors import UsageError
    from loopctl.spec.values import parse_duration

    try:
        return parse_duration(typed)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def limits(**typed: str | None) -> dict[str, float]:
    """Limits from the command line, held to the same rules as those in a loop file."""
    from pydantic import ValidationError

    from loopctl.errors import UsageError
    from loopctl.spec.explain import describe
    from loopctl.spec.models import Budget

    try:
        return Budget.model_validate(typed).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise UsageError("; ".join(map(describe, error.errors()))) from None
