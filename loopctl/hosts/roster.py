"""The loop files that a host looks after. One that is broken does not keep the others from running."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from loopctl.errors import UsageError
from loopctl.spec.loader import digest_of, parse_spec, read_source
from loopctl.triggers.world import Loop
from loopctl.workspace.repository import Repository


@dataclass
class Roster:
    loops: list[Loop] = field(default_factory=list)
    manual: list[str] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)


def read_roster(repo: Repository, paths: Iterable[Path], *, observe: bool = False) -> Roster:
    roster = Roster()
    owners: dict[str, str] = {}
    for path in paths:
        file = repo.relative(path) or str(path.absolute())
        try:
            spec = parse_spec(text := read_source(path), path, repo.root)
            routed = dict.fromkeys(spec.triage.routed_files if spec.triage else ())
            digest = digest_of([text, *(read_source(repo.root / each) for each in routed)])
        except UsageError as error:
            roster.broken[file] = str(error)
            continue
        if spec.trigger == "manual":
            roster.manual.append(spec.name)
        elif spec.slug not in owners:
            owners[spec.slug] = file
            roster.loops.append(Loop(file, spec, spec.trigger, digest, observe or spec.mode == "observe"))
        elif (owner := owners[spec.slug]) != file:
            roster.broken[file] = f"{file}: the name {spec.name} is taken by {owner}. Give each loop its own."
    return roster
