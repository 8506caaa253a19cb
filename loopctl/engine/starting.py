"""Where work starts from, which depends on where it may end up, and what must hold before it does."""

from collections.abc import Iterator
from functools import partial

from loopctl.effects.merge import tip_of
from loopctl.effects.one_shot import notifier
from loopctl.engine import bench, breakers
from loopctl.engine.job import Job
from loopctl.engine.request import Request
from loopctl.engine.run import Run
from loopctl.errors import LoopctlError
from loopctl.events import Notice
from loopctl.model import Base
from loopctl.receipt import Confinement
from loopctl.record.flight import arrival_of
from loopctl.record.journal import Text
from loopctl.spec.models import Spec
from loopctl.spec.outward import Merge, PullRequest
from loopctl.text import count, listing
from loopctl.workspace.base import base_at, uncommitted
from loopctl.workspace.remote import Remote
from loopctl.workspace.repository import Repository
from loopctl.workspace.workspace import Workspace


def set_up(job: Job) -> Workspace:
    """Open the job's workspace, and refuse now what would otherwise fail once the money is spent."""
    run, spec = job.run, job.spec
    job.base = find_base(job, "base")
    # Files that a killed process left here are out of date once another clone has had the run.
    workspace = job.open_workspace(job.base, owner=job.label + arrival_of(run.journal))
    if tree := workspace.abandoned_tree():
        job.journal.put("tree", Text(text=tree))
    workspace.start_tree = (job.journal.get("tree", Text) or Text(text=workspace.base_tree)).text
    job.workspace = workspace
    if bench.runs_commands(spec):
        sandbox = Confinement(name=workspace.site.sandbox.name, gaps=workspace.site.sandbox.gaps)
        run.once(f"sandbox {sandbox.name}", partial(_announce, run, sandbox))
    if spec.mode == "act":
        run.once("branch", partial(run.repo.require_branch_room, job.branch))
        for variable in spec.notify_variables:
            run.once(f"notify {variable}", partial(notifier, variable))
    return workspace


def find_base(job: Job, key: str) -> Base:
    return job.journal.step(key, Base, partial(_choose_base, job))


def _choose_base(job: Job) -> Base:
    run, spec = job.run, job.spec
    run.clock.check()
    if run.request.firing:  # its failures may all have been at the baseline
        breakers.before_spending(run)
    if tip := run.journal.get("tip", Base):  # a backlog's items build on each other
        return tip
    pull, merge = spec.publication(PullRequest), spec.publication(Merge)
    if pull or spec.handoff.draft_pr:
        into = (pull and pull.pull_request.base) or job.pulls().default_branch()
        base = job.pulls().base(into, run.request.base)
    elif merge:
        base = Base(
            commit=_shareable(run.remote, tip_of(run.repo, merge.merge)), source=merge.merge, into=merge.merge
        )
    elif run.request.firing or run.remote:
        committed = partial(committed_base, run.repo, run.remote, run.request, spec)
        base = run.once("base", partial(run.journal.step, "base", Base, committed))
        base = _unmerged_work(job, base) or base
    else:  # the same for every item, even if the user edits their files meanwhile
        as_seen = partial(bench.choose_base, run.repo, run.request, spec, run.redact)
        base = run.once("base", partial(run.journal.step, "base", Base, as_seen))
    if base.into:
        left_out = run.once("uncommitted", partial(uncommitted, run.repo, bench.own_files(run.request, spec)))
        base = base.model_copy(update={"left_out": left_out})
    run.once(f"notice {base.source}", lambda: [run.emit(Notice(text)) for text in _about(run, base)])
    return base


def committed_base(repo: Repository, remote: Remote | None, request: Request, spec: Spec) -> Base:
    """With a remote, the work is pushed, and so must build on nothing that is private."""
    base = base_at(repo, request.base or "HEAD", bench.own_files(request, spec))
    if request.base:
        _shareable(remote, base.commit)
    elif remote and not remote.has(base.commit):
        return base.model_copy(
            update={"commit": remote.default_tip(), "source": f"the default branch of {remote.name}"}
        )
    return base.model_copy(update={"source": request.base or "the last commit"})


def _shareable(remote: Remote | None, commit: str) -> str:
    if remote and not remote.has(commit):
        raise LoopctlError(f"The work would be pushed, and {remote.name} lacks its base {commit[:10]}.")
    return commit


def _unmerged_work(job: Job, base: Base) -> Base | None:
    """A triggered loop goes on from its branch. Three nights must not leave three copies of one fix."""
    run, repo = job.run, job.run.repo
    if not (run.request.firing and (branch := run.state.branches.get(job.id))):
        return None
    tip = (run.remote.fetch if run.remote else repo.commit_id)(f"refs/heads/{branch}")
    tree = tip and repo.merged_tree(tip, base.commit)
    if not (tip and tree) or tree == repo.tree_id(base.commit):  # deleted, in conflict, or merged
        return None
    if not repo.is_ancestor(base.commit, tip):
        message = f"Bring {branch} up to date\n\nLoopctl-Loop: {run.spec.slug}\n"
        tip = repo.commit(tree, [tip, base.commit], message)
    return base.model_copy(update={"commit": tip, "source": branch, "continues": branch})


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
