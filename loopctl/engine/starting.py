"""Where work starts from, which depends on where it may end up, and what must hold before it does."""

from collections.abc import Iterator
from functools import partial

from loopctl.effects.merge import tip_of
from loopctl.effects.one_shot import notifier
from loopctl.engine import bench
from loopctl.engine.job import Job
from loopctl.engine.run import Run
from loopctl.events import Notice
from loopctl.model import Base
from loopctl.receipt import Confinement
from loopctl.record.journal import Text
from loopctl.spec.outward import Merge, Notify, PullRequest
from loopctl.text import count, listing
from loopctl.workspace.base import uncommitted
from loopctl.workspace.workspace import Workspace


def set_up(job: Job) -> Workspace:
    """Open the job's workspace, and refuse now what would otherwise fail once the money is spent."""
    run, spec = job.run, job.spec
    job.base = find_base(job, "base")
    workspace = job.open_workspace(job.base, owner=job.label)
    if tree := workspace.abandoned_tree():
        job.journal.put("tree", Text(text=tree))
    workspace.start_tree = (job.journal.get("tree", Text) or Text(text=workspace.base_tree)).text
    job.workspace = workspace
    if bench.runs_commands(spec):
        sandbox = Confinement(name=workspace.site.sandbox.name, gaps=workspace.site.sandbox.gaps)
        run.once(f"sandbox {sandbox.name}", partial(_announce, run, sandbox))
    if spec.mode == "act":
        run.once("branch", partial(run.repo.require_branch_room, job.branch))
        notified = [each.notify for each in spec.publish if isinstance(each, Notify)]
        for variable in filter(None, [*notified, spec.handoff.notify]):
            run.once(f"notify {variable}", partial(notifier, variable))
    return workspace


def find_base(job: Job, key: str) -> Base:
    return job.journal.step(key, Base, partial(_choose_base, job))


def _choose_base(job: Job) -> Base:
    run, spec = job.run, job.spec
    run.clock.check()
    pull, merge = spec.publication(PullRequest), spec.publication(Merge)
    if pull or spec.handoff.draft_pr:
        into = (pull and pull.pull_request.base) or job.pulls().default_branch()
        base = job.pulls().base(into, run.request.base)
    elif merge:
        base = Base(commit=tip_of(run.repo, merge.merge), source=merge.merge, into=merge.merge)
    else:  # the same for every item, even if the user edits their files meanwhile
        as_seen = partial(bench.choose_base, run.repo, run.request, spec, run.redact)
        base = run.once("base", partial(run.journal.step, "base", Base, as_seen))
    if base.into:
        left_out = run.once("uncommitted", partial(uncommitted, run.repo, bench.own_files(run.request, spec)))
        base = base.model_copy(update={"left_out": left_out})
    run.once(f"notice {base.source}", lambda: [run.emit(Notice(text)) for text in _about(run, base)])
    return base


def _announce(run: Run, sandbox: Confinement) -> None:
    recorded = run.journal.get("sandbox", Confinement)
    if not recorded or recorded.name != "none":  # the receipt names the weakest that was used
        run.journal.put("sandbox", sandbox)
    run.emit(Notice(" ".join([f"Sandbox: {sandbox.name}.", *sandbox.gaps]), warning=sandbox.name == "none"))


def _about(run: Run, base: Base) -> Iterator[str]:
    if base.source in ("HEAD", "working tree"):
        if base.uncommitted:
            files = count(len(base.uncommitted), "uncommitted file")
            yield f"Starting from the files you see, with {files}: {listing(base.uncommitted)}."
        if base.left_out:
            yield f"Left out, as credentials or otherwise unfit to commit: {listing(base.left_out)}."
        return
    ahead = int(run.repo.git.maybe("rev-list", "--count", f"{base.commit}..HEAD", "--") or 0)
    without = [count(ahead, "commit")] if ahead else []
    without += [f"uncommitted {listing(base.left_out)}"] if base.left_out else []
    yours = f", without your {' and your '.join(without)}" if without else ""
    yield f"Starting from {base.source} ({base.commit[:10]}){yours}."
