"""After the loop: say what happened, and put the work where it belongs."""

from contextlib import suppress
from functools import partial

from loopctl.engine import climb
from loopctl.engine.job import Attempt, Job
from loopctl.errors import LoopctlError
from loopctl.makers.model import notes_in
from loopctl.model import Base, Verdict, Work
from loopctl.outgoing import closing_nothing
from loopctl.receipt import Result, Turn
from loopctl.record.journal import Text
from loopctl.text import digest, one_line


def keep_work(job: Job, ending: Result) -> Result:
    last, attempts = job.candidate, job.attempts
    caught = [shortcut for each in attempts for verdict in each.verdicts for shortcut in verdict.shortcuts]
    undone = [sentence for each in attempts for sentence in each.candidate.undone]
    exploration = climb.exploration(job)
    facts = {
        "turns": int((job.journal.get("turns", Text) or Text(text="0")).text),
        "base": job.base,
        "answer": last.answer if last else "",
        "candidate": last.digest if last else None,
        "baseline": [_brief(verdict) for verdict in job.baseline],
        "checks": job.verdicts,
        "history": [_turn(attempt) for attempt in attempts],
        "shortcuts": list(dict.fromkeys(caught + undone)),
        "learned": [*notes_in(job.journal), *climb.dead_ends(exploration)],
        "exploration": exploration,
        "discussion": last.discussion if last else [],
        "triage": job.triage,
        "observed": job.observed,
    }
    result = job.run.redact.record(ending.model_copy(update=facts))
    if job.workspace:
        if result.outcome != "no_change":
            result = result.model_copy(update=_commit(job, result))
        job.workspace.release()
    if job.spec.checklist:
        _move_the_tip(job, result)
    return result


def _commit(job: Job, result: Result) -> dict[str, object]:
    repo, base, workspace = job.run.repo, job.base, job.workspace
    assert base and workspace
    tree = job.candidate.tree if job.candidate else workspace.base_tree
    if result.outcome not in ("done", "waiting"):  # there may be edits since, from a turn that was cut off
        with suppress(LoopctlError, OSError):
            tree = job.snapshot(Work()).tree
    ref = f"refs/loopctl/runs/{job.label}"
    if not (changes := workspace.changes(tree)):
        if base.uncommitted and (result.observed or not result.succeeded):
            repo.set_ref(ref, base.commit)  # or git would prune it before the run goes on
        return {}

    wins = [(each.candidate.tree, _message_of_win(job, each)) for each in job.wins]
    if wins and wins[-1][0] == tree:
        wins.pop()
    commit = base.commit
    for content, text in [*wins, (tree, commit_message(job, result))]:
        key = f"commit/{content}/{digest(commit + text)[:10]}"
        commit = job.journal.text(key, partial(repo.commit, content, [commit], text))
    if result.outcome == "done" and not result.observed:
        for branch in filter(None, [base.continues, job.branch]):
            if repo.advance_branch(branch, commit):
                return {"changes": changes, "commit": commit, "branch": branch}
    repo.set_ref(ref, commit)
    return {"changes": changes, "commit": commit, "ref": ref}


def _move_the_tip(job: Job, result: Result) -> None:
    """A backlog's next item starts from this one's commit."""
    tip = job.run.journal.get("tip", Base)
    if tip and result.outcome == "done" and result.commit:
        job.journal.first_time("ticked")
        is_ahead = job.run.repo.is_ancestor(tip.commit, result.commit)
        moved = {
            "commit": result.commit if is_ahead else tip.commit,
            "continues": result.branch or tip.continues,
        }
        job.run.journal.put("tip", tip.model_copy(update=moved))


def title(job: Job, *, verified: bool) -> str:
    subject = (job.item.title or job.id) if job.item else job.spec.goal
    return closing_nothing(one_line(f"{'' if verified else 'Unverified: '}{job.spec.name}: {subject}", 72))


def commit_message(job: Job, result: Result) -> str:
    verified = result.outcome == "done"
    body = result.answer if verified and not job.spec.maker.run else result.reason
    subject = _title_of_win(job, job.wins[-1]) if verified and job.wins else title(job, verified=verified)
    return _message(job, subject, body, result.checks if verified else [])


def _title_of_win(job: Job, win: Attempt) -> str:
    return closing_nothing(one_line(f"{job.spec.name}: {win.idea}", 72))


def _message_of_win(job: Job, win: Attempt) -> str:
    gates = [verdict for verdict in win.verdicts if verdict.kind != "human"]
    return _message(job, _title_of_win(job, win), win.candidate.answer, gates)


def _message(job: Job, subject: str, body: str, checks: list[Verdict]) -> str:
    trailers = [
        f"Loopctl-Loop: {job.run.spec.slug}",
        f"Loopctl-Run: {job.run.id}",
        *([f"Loopctl-Item: {one_line(job.id)}"] if job.task else []),
        *(f"Loopctl-Evidence: {one_line(f'{c.name} ({c.evidence})')}" for c in checks),
        *(f"Loopctl-Metric: {one_line(check.reason)}" for check in checks if check.score),
    ]
    # Indented, so that nothing a model wrote can pose as a trailer.
    quoted = "\n".join(f"  {one_line(line, 2000)}".rstrip() for line in body[:2000].splitlines())
    parts = subject, closing_nothing(quoted), "\n".join(trailers)
    return job.run.redact.for_publishing("\n\n".join(filter(None, parts))) + "\n"


def _brief(verdict: Verdict) -> Verdict:
    return verdict.model_copy(update={"feedback": "", "failing": verdict.failing[:20]})


def _turn(attempt: Attempt) -> Turn:
    candidate = attempt.candidate
    checks = [_brief(verdict) for verdict in attempt.verdicts]
    return Turn(number=attempt.turn, tree=candidate.tree, changed=len(candidate.changes), checks=checks)
