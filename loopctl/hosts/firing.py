"""One loop's turn at a tick: from what woke it, through its gates, to a run."""

from dataclasses import replace

from loopctl.adapters.github import GitHub
from loopctl.engine import lifecycle
from loopctl.engine.due import due_among, source_of
from loopctl.engine.host import Host
from loopctl.engine.request import Request, Sitting, models_of
from loopctl.errors import UsageError
from loopctl.events import Notice
from loopctl.firing import Occurrence
from loopctl.hosts.report import Options, Report
from loopctl.record.runs import Runs
from loopctl.text import count, listing
from loopctl.triggers import gates, sources
from loopctl.triggers.bookmark import Bookmarks
from loopctl.triggers.inbox import Inbox
from loopctl.triggers.outlook import outlook, used_up
from loopctl.triggers.world import Loop, World


def fire(runs: Runs, inbox: Inbox, loop: Loop, options: Options, host: Host, polling: bool) -> Report:
    repo, name = runs.record.repo, loop.spec.name
    bookmarks = Bookmarks(runs.record, observing=loop.observing)
    with lifecycle.turn_at(runs, loop.slug, host, may_publish=not loop.observing) as turn:
        world = World(runs.record, inbox, [loop])  # now that no other process can be at it
        seen = outlook(loop, world, polling=polling)
        if not seen.wakes:
            return Report(name, seen.why_not)
        firing, event = seen.wakes[0].firing, seen.wakes[0].event
        mark, before = used_up(seen.mark, seen.wakes, world), gates.handled(loop, seen.mark, world)
        request = Request.from_file(repo, repo.root / loop.file, observe=loop.observing, **vars(options))
        if request.digest != loop.digest:
            return Report(name, "its file has just changed, and waits for the next tick", was_busy=True)
        try:
            sight = gates.through_commands(
                loop, gates.through_paths(loop, before, world), world, event, host.clock
            )
            found = _work_in_sight(loop, request, event, world, host)
        except gates.Shut as shut:
            # One event that `when` turns away says nothing about the others that wake a queue.
            wakes = seen.wakes[:1] if event and loop.trigger.when else seen.wakes
            bookmarks.note(loop.slug, used_up(seen.mark, wakes, world))
            why = ", but ".join(filter(None, [firing.reason, str(shut)]))
            return Report(name, why, was_woken=bool(firing.reason))

        models_of(*request.specs())
        changes = [f"{listing(loop.trigger.paths)} changed"] if loop.trigger.paths else []
        changes += [f"`{key}` agrees" for key in ("changed", "when") if getattr(loop.trigger, key)]
        reason = ", and ".join(filter(None, [firing.reason, *changes, found])) or "the cooldown is over"
        firing = firing.model_copy(update={"reason": reason})
        request = request.model_copy(update={"firing": firing, "event": event})
        used = {
            "run": request.run,
            "base": world.head and world.head.commit,
            "taken": sources.taken(seen.mark, seen.wakes),
            "handled": sight,
            "handled_before": before,
        }
        claimed = bookmarks.as_files(loop.slug, mark.model_copy(update=used), world.now)
        receipt = lifecycle.begin(runs, replace(turn, bookmark=claimed), request, Sitting(), host)
    return Report(name, reason, receipt)


def _work_in_sight(loop: Loop, request: Request, event: Occurrence | None, world: World, host: Host) -> str:
    """The gates that go without saying: a queue with nothing due, or an event that cannot be acted on."""

    def github() -> GitHub:
        origin = world.repo.git.maybe("config", "remote.origin.url")
        return GitHub(origin, host.clock, lambda text: host.emit(Notice(text)))

    spec = request.spec()
    if event:
        try:
            request.model_copy(update={"event": event}).specs()
        except UsageError as error:
            raise gates.Shut(str(error)) from None
        elsewhere = str(event.field("repository", "full_name") or "")
        if elsewhere and spec.github and not spec.items and elsewhere.casefold() != github().repo.casefold():
            raise gates.Shut(f"it is about another repository, {elsewhere}")
    if not spec.items or spec.items.feeds:  # ranking feeds costs money, which only a run may spend
        return ""
    source = source_of(spec, world.repo, host.clock, github)
    state = world.state(loop)
    observed = state.observed_with(request.digest) if loop.observing else {}
    due, _ = due_among(listed := source.listing(), source, state, observed)
    handled = (state.items.get(item.id) for item in listed)
    if spec.checklist and any(each and each.outcome == "waiting" for each in handled):
        raise gates.Shut("an item awaits approval, and the rest build on it")
    if not due:
        raise gates.Shut(f"nothing is due among {count(len(listed), 'item')}")
    return f"{count(len(due), 'item')} due"
