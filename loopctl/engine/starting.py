"""Where work starts from, which depends on where it may end up."""

from collections.abc import Callable, Iterator

from loopctl.effects.merge import tip_of
from loopctl.effects.pulls import Pulls
from loopctl.engine import bench
from loopctl.engine.run import Run
from loopctl.events import Notice
from loopctl.model import Base
from loopctl.spec.models import Spec
from loopctl.spec.outward import Merge, PullRequest
from loopctl.text import count, listing
from loopctl.workspace.base import uncommitted


def choose_base(run: Run, spec: Spec, pulls: Callable[[], Pulls]) -> Base:
    run.clock.check()
    repo, own_files = run.repo, bench.own_files(run.request, spec)
    pull, merge = spec.publication(PullRequest), spec.publication(Merge)
    if pull or spec.handoff.draft_pr:
        into = (pull and pull.pull_request.base) or pulls().default_branch()
        base = pulls().base(into, run.request.base)
    elif merge:
        base = Base(commit=tip_of(repo, merge.merge), source=merge.merge, into=merge.merge)
    else:
        base = run.once(
            "base",
            lambda: run.journal.step(
                "base", Base, lambda: bench.choose_base(repo, run.request, spec, run.redact)
            ),
        )
    if base.into:
        base = base.model_copy(
            update={"left_out": run.once("uncommitted", lambda: uncommitted(repo, own_files))}
        )
    run.once(f"notice {base.source}", lambda: [run.emit(Notice(text)) for text in _about(run, base)])
    return base


def pulls_for(run: Run, marker: Callable[[str], str]) -> Pulls:
    return Pulls(run.github, run.repo, marker("pull request"), marker("draft"))


def _about(run: Run, base: Base) -> Iterator[str]:
    if base.source in ("HEAD", "working tree"):
        if base.uncommitted:
            files = count(len(base.uncommitted), "uncommitted file")
            yield f"Starting from the files you see, with {files}: {listing(base.uncommitted)}."
        if base.left_out:
            yield f"Left out, as credentials or too large: {listing(base.left_out)}."
        return
    ahead = int(run.repo.git.maybe("rev-list", "--count", f"{base.commit}..HEAD", "--") or 0)
    without = [count(ahead, "commit")] if ahead else []
    without += [f"uncommitted {listing(base.left_out)}"] if base.left_out else []
    yours = f", without your {' and your '.join(without)}" if without else ""
    yield f"Starting from {base.source} ({base.commit[:10]}){yours}."
