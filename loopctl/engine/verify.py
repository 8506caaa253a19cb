"""Judging the working tree, whoever made it, with the same protected checks as a run."""

import os
from pathlib import Path

from loopctl.engine import bench
from loopctl.engine.host import Host
from loopctl.engine.request import Request
from loopctl.errors import LoopctlError, UsageError
from loopctl.events import Busy, Judged
from loopctl.model import Candidate, Change, Data, Verdict
from loopctl.spec.models import RunCheck
from loopctl.text import listing
from loopctl.workspace.base import base_as_seen
from loopctl.workspace.bounds import within
from loopctl.workspace.repository import Repository

_LIKELY_BASES = ("@{upstream}", "origin/HEAD", "refs/heads/main", "refs/heads/master", "HEAD")


class Verification(Data):
    verified: bool
    base: str
    changes: list[Change]
    checks: list[Verdict]
    not_run: list[str]
    """The checks that need a model or a person."""


def verify(repo: Repository, path: Path, against: str | None, host: Host, **options: object) -> Verification:
    base = _fork_point(repo, against)
    request, spec_is_committed = _trusted_request(repo, path, base, options)
    with bench.open_bench(repo, request, host.clock) as opened:
        spec, workspace = opened.spec, opened.workspace
        if not opened.checks:
            raise UsageError(f"{path} has no `run` check, and `verify` runs only those.")
        guarded = [request.file] if spec_is_committed else []
        ignored = [name for name in bench.own_files(request, spec) if name not in guarded]
        tree = repo.tree_id(base_as_seen(repo, ignored, workspace.site.redact).commit)
        changes = [change for change in workspace.changes(tree) if not within(change.path, ignored)]
        candidate = Candidate(tree=tree, changes=changes)

        refused = [f"{c.path} {why}." for c in changes if (why := workspace.bounds.refusal(c.path))]
        verdicts = [_out_of_bounds(refused)] if refused else []
        for _, check in opened.checks:
            if verdicts and not verdicts[-1].passed:
                break
            host.emit(Busy(f"checking {check.name}"))
            baseline = check.baseline()
            verdict = baseline if baseline.verdict == "error" else check.judge(candidate, verdicts)
            verdicts.append(workspace.site.redact.record(verdict))
    for verdict in verdicts:
        host.emit(Judged(verdict, baseline=False))
    not_run = [name for name, check in bench.named_checks(spec) if not isinstance(check, RunCheck)]
    return Verification(
        verified=verdicts[-1].passed, base=base, changes=changes, checks=verdicts, not_run=not_run
    )


def _fork_point(repo: Repository, against: str | None) -> str:
    """By default all that is not pushed yet is in question: committing a shortcut must not hide it."""
    if pull_base := not against and os.environ.get("GITHUB_BASE_REF"):
        against = f"origin/{pull_base}"
    tip = next(filter(None, map(repo.commit_id, [against] if against else _LIKELY_BASES)), None)
    if not tip and against:
        raise UsageError(f"There is no {against} to compare with. In CI, fetch it first (fetch-depth: 0).")
    if not tip:
        raise LoopctlError("There is no commit to compare with yet.")
    return repo.git.maybe("merge-base", tip, "HEAD") or tip


def _trusted_request(
    repo: Repository, path: Path, base: str, options: dict[str, object]
) -> tuple[Request, bool]:
    """The loop file as the base has it, if it does: the work under test may have edited it."""
    file = repo.relative(path)
    if committed := file and repo.git.blobs([f"{base}:{file}"])[0]:
        text = committed.decode("utf-8-sig", errors="replace")
        return Request.model_validate({"file": file, "text": text, "base": base, **options}), True
    return Request.from_file(repo, path, base=base, **options), False


def _out_of_bounds(refusals: list[str]) -> Verdict:
    reason = f"Undo these changes: {listing(refusals, 10)}"
    return Verdict(name="protected files", kind="run", verdict="revise", reason=reason, shortcuts=refusals)
