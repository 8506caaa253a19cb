"""Which items of a queue need work, given what the record says was done about them."""

from collections.abc import Callable, Iterable

from loopctl.adapters.github import GitHub
from loopctl.clock import Clock
from loopctl.items.checklist import Checklist
from loopctl.items.command import CommandSource
from loopctl.items.github import GitHubSource
from loopctl.items.source import Source
from loopctl.model import Data, Item, Mark
from loopctl.record.state import Handled, LoopState
from loopctl.spec.models import Spec
from loopctl.workspace.repository import Repository


class Task(Data):
    """An item that is due, with what the record said of it then."""

    item: Item
    because: str | None = None
    previous_run: str | None = None
    episode: int = 0
    failures: int = 0
    mark: Mark = Mark()


def source_of(spec: Spec, repo: Repository, clock: Clock, github: Callable[[], GitHub]) -> Source:
    assert spec.items
    if file := spec.checklist:
        return Checklist(file, repo.git.blobs([f"HEAD:{file}"])[0], has_every_tick=False)
    if wanted := spec.items.github_issues or spec.items.github_pulls:
        return GitHubSource(github(), wanted)
    return CommandSource(spec.items.run or "", repo.root, spec.input_variables, clock)


def due_among(
    items: Iterable[Item], source: Source, state: LoopState, observed: dict[str, Handled]
) -> tuple[list[Task], dict[str, Mark]]:
    """Also the new marks of handled items that have changed and are still not due."""
    due, moved = [], {}
    for item in items:
        live = state.items.get(item.id)
        # What was only observed counts as handled for other observed runs, and for no real one.
        last = observed.get(item.id) or live
        if not (last and last.is_settled):
            due.append(_task(item, live, None))
        elif isinstance(answer := source.reopened(item, last.mark, awaits_reply=bool(last.deferred)), str):
            due.append(_task(item, live, answer))
        elif answer != last.mark and last is live:
            moved[item.id] = answer
    return due, moved


def _task(item: Item, live: Handled | None, because: str | None) -> Task:
    if not live:
        return Task(item=item, because=because)
    failures = 0 if because else live.failures
    return Task(
        item=item,
        because=because,
        previous_run=live.run,
        episode=live.episode,
        failures=failures,
        mark=live.mark,
    )
