"""A checklist as a queue: its items go one after the other, each a commit on the one before."""

from loopctl.engine.job import Job
from loopctl.engine.queue import QueueWork
from loopctl.engine.run import Run
from loopctl.engine.starting import find_base
from loopctl.errors import LoopctlError
from loopctl.events import Notice
from loopctl.items.checklist import Checklist
from loopctl.model import Base
from loopctl.receipt import ItemResult, Queue, Result
from loopctl.text import count, item_name, listing

_UNCOMMITTED = "^Uncommitted work at the start of a loopctl run"


class BacklogWork(QueueWork):
    def carry_out(self) -> tuple[Result, list[ItemResult], Queue]:
        ending, items, queue = super().carry_out()
        repo, start, tip = (
            self.run.repo,
            self.run.journal.get("base", Base),
            self.run.journal.get("tip", Base),
        )
        if start and tip and any(item.branch for item in items):
            changes = repo.changes(start.commit, tip.commit)
            whole = {"base": start, "commit": tip.commit, "branch": tip.continues, "changes": changes}
            ending = ending.model_copy(update=whole)
        elif tip and tip.continues:
            ending = ending.model_copy(
                update={"reason": f"{ending.reason} Earlier work is on {tip.continues}."}
            )
        return ending, items, queue

    @property
    def _only_decides(self) -> bool:
        """An item that waits holds up the rest, so deciding it lets them go on."""
        return super()._only_decides and self.run.spec.mode == "observe"

    def _work_until_empty(self) -> Result:
        run = self.run
        run.journal.step("tip", Base, lambda: _first_base(run))
        if "round/1" not in run.journal and (waiting := self._waiting_elsewhere()):
            return waiting
        is_held = False
        for task in self._round(1):
            job = Job(run, task)
            earlier = next(reversed(job.journal.scope("ending").all(ItemResult)), None)
            if is_held or _is_overtaken(job):
                result = earlier
            else:
                result = self.work_on(task)
                is_held = not result or (
                    result.awaits_decision and (self._only_decides or not result.observed)
                )
            if result:
                self.results[result.id] = result
        if self.halt:
            raise self.halt
        return self._with_parked(self._verdict())

    def _waiting_elsewhere(self) -> Result | None:
        run = self.run
        handled = {item.id: run.state.items.get(item.id) for item in run.source.listing()}
        waiting = {name: each.run for name, each in handled.items() if each and each.outcome == "waiting"}
        if not waiting:
            return None
        remaining = [name for name in handled if name not in waiting]
        run.journal.put("listing", Queue(listed=len(handled), remaining=remaining, waiting=waiting))
        return Result(
            outcome="waiting", reason=f"The rest build on {listing([*waiting])}, which awaits approval."
        )

    def _with_parked(self, ending: Result) -> Result:
        """While a box is open, the backlog is not done."""
        if not ending.succeeded or not (left := [item_name(item.id) for item in self.run.source.listing()]):
            return ending
        advice = "Edit an item to have it tried again, or tick or delete it."
        return Result(
            outcome="escalated", reason=f"{count(len(left), 'item')} parked: {listing(left)}. {advice}"
        )


def _is_overtaken(job: Job) -> bool:
    """Going on with such an item would fork the branch. The next run takes it up from the tip."""
    tip, began_at = job.run.journal.get("tip", Base), job.journal.get("base", Base)
    return bool(tip and began_at and tip.commit != began_at.commit and "ticked" not in job.journal)


def _first_base(run: Run) -> Base:
    """The usual base, unless a branch of this loop has ticked boxes that are still open there."""
    repo, file = run.repo, run.spec.checklist
    assert file
    base = find_base(Job(run), "base")
    if (
        base.into or run.request.base
    ):  # its pull request, the branch that it merges into, or a person's choice
        return base
    yours = run.checklist_at(base.commit)
    local = repo.git("for-each-ref", "--format=%(refname:strip=2)", f"refs/heads/loop/{run.spec.slug}/")
    # Work that will be pushed may build only on what the remote has.
    tip_of = run.remote.fetch if run.remote else repo.commit_id
    unmerged = []
    for branch in {*local.split(), *run.state.branches.values()}:
        if not (tip := tip_of(f"refs/heads/{branch}")) or repo.is_ancestor(tip, base.commit):
            continue
        if content := repo.git.blobs([f"{tip}:{file}"])[0]:
            ticks = Checklist(file, content).done & {item.id for item in yours.listing()}
            unmerged += [(len(ticks), branch, tip, ticks)] if ticks else []
    if not unmerged:
        return base
    _, branch, tip, ticks = max(unmerged, key=lambda each: each[:2])
    run.emit(
        Notice(f"Going on from {branch}, which has {count(len(ticks), 'item')} that you have not merged.")
    )
    commit = _with_your_changes(run, base, branch, tip, yours.ticked(ticks))
    return base.model_copy(update={"commit": commit, "source": branch, "continues": branch})


def _with_your_changes(run: Run, base: Base, branch: str, tip: str, checklist: bytes) -> str:
    """The checklist is merged by item: to git, a new line beside a ticked one is a conflict."""
    repo, file = run.repo, run.spec.checklist or ""
    # Uncommitted work is committed anew by each run, and git must be told that the two are related.
    earlier = repo.git("rev-list", "-1", f"--grep={_UNCOMMITTED}", tip, f"^{base.commit}").split()
    sides = [
        repo.commit(repo.with_files(repo.tree_id(commit), {file: checklist}), [commit, *more], "To merge\n")
        for commit, more in ((tip, []), (base.commit, earlier))
    ]
    if not (tree := repo.merged_tree(*sides)):
        raise LoopctlError(
            f"Your files conflict with the unmerged work on {branch}. Merge that branch, or delete it "
            "to have its items done again."
        )
    if tree == repo.tree_id(tip):
        return tip
    return repo.commit(tree, [tip, base.commit], f"Merge your changes into {branch}\n")
