"""What leaves when a job ends: its effects if it is verified, or a draft of its findings if it is not."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from loopctl.effects import one_shot
from loopctl.effects.courier import Courier, deliver
from loopctl.effects.issues import IssueCouriers
from loopctl.effects.merge import merge
from loopctl.engine import plugs
from loopctl.engine.closing import commit_message, title
from loopctl.engine.job import Job
from loopctl.engine.steps import objection_to_merge
from loopctl.errors import Stopped
from loopctl.events import Busy, Delivered
from loopctl.model import Effect
from loopctl.outgoing import closing_nothing, defused
from loopctl.receipt import Result
from loopctl.record.markdown import verdict_line
from loopctl.spec.outward import Merge, Notify, PullRequest, RunCommand
from loopctl.text import clip, digest, printable

# What says that something was done goes after the doing of it.
_ORDER = {"assign": 1, "label": 1, "comment": 2, "notify": 3}


class Outbox:
    def __init__(self, job: Job, result: Result) -> None:
        self._job = job
        self._run = job.run
        self._result = result
        self._clock = job.run.host.outward_clock or job.run.clock
        is_passed = result.outcome in ("done", "waiting") and job.candidate
        plan = self._plan() if is_passed else ()
        self._planned = sorted(plan, key=lambda each: _ORDER.get(each[0].kind, 0))
        self._handed_over: list[Effect] = []

    @property
    def effects(self) -> list[Effect]:
        """What the journal says was begun, in any sitting, and then the rest of the plan."""
        begun = self._job.journal.scope("effect").all(Effect)
        return [*begun, *(effect for effect, _ in self._planned[len(begun) :]), *self._handed_over]

    def publish(self) -> Result:
        """In order, and no further than the first that does not go out."""
        job = self._job
        if self._result.observed or not self._planned:
            return self._result
        if "effects" not in job.journal:
            self._run.clock.check()
            job.journal.first_time("effects")
        for at, (planned, courier) in enumerate(self._planned):
            effect = self._deliver(planned, courier, f"effect/{at}/state")
            if effect.status == "failed":
                return Result(
                    outcome="error", reason=f"Verified, but could not {_verb(effect)}: {effect.detail}"
                )
            if effect.status == "unknown" and not job.was_reported(f"effect/{at}"):
                reason = f"This may or may not have happened, and will not be tried again: {effect.summary}."
                return Result(outcome="escalated", reason=f"{reason} {effect.detail} Check, then resume.")
        return self._result

    def hand_over(self) -> Result:
        job, result = self._job, self._result
        needs_a_person = result.outcome in ("stopped", "escalated") and not result.interrupted
        if job.spec.handoff.draft_pr and needs_a_person and result.turns and not result.was_rejected:
            branch = f"loopctl/unverified/{self._run.spec.slug}/{job.label}"
            effect = self._pull_request("draft_pr", branch, job.marker("draft"))
            if not result.observed:
                self._clock = self._run.handoff_clock()
                with suppress(Stopped):
                    effect = self._deliver(effect, self._open_draft, f"handoff/{digest(effect.body)[:10]}")
            self._handed_over.append(effect)
        return result

    def _deliver(self, effect: Effect, courier: Courier, key: str) -> Effect:
        job = self._job
        before = job.journal.get(key, Effect)

        def send(effect: Effect) -> Effect:
            job.emit(Busy(effect.summary))
            return self._run.redact.record(courier(effect))

        if not before:
            self._clock.check()
        after = deliver(effect, send, job.journal, key, retry=not self._run.host.outward_clock)
        if after != before:
            job.emit(Delivered(after))
        return after

    def _plan(self) -> Iterator[tuple[Effect, Courier]]:
        job, result = self._job, self._result
        assert job.candidate
        episode = job.task.episode if job.task else self._run.id
        comments: Counter[str] = Counter()
        for effect in job.candidate.effects:
            marker = ""
            if effect.kind == "comment":
                marker = job.marker(episode, effect.target, comments[effect.target])
                comments[effect.target] += 1
            courier = partial(plugs.send_to_server, job) if effect.kind == "mcp" else self._write_to_issue
            yield effect.model_copy(update={"marker": marker}), courier
        for step in job.spec.publish:
            if isinstance(step, PullRequest) and job.base and result.commit:
                branch, marker = job.base.continues or job.branch, job.marker("pull request")
                yield self._pull_request("pull_request", branch, marker), partial(self._propose, step)
            elif isinstance(step, Merge) and result.commit:
                yield Effect(kind="merge", target=step.merge), self._merge
            elif isinstance(step, RunCommand):
                yield Effect(kind="run", target=step.run), partial(self._run_command, step)
            elif isinstance(step, Notify):
                heading = self._safe(title(job, verified=True))
                body = clip(self._safe(result.answer or job.spec.goal), 3000)
                yield Effect(kind="notify", target=step.notify, title=heading, body=body), self._notify

    def _pull_request(self, kind: str, branch: str, marker: str) -> Effect:
        job, result = self._job, self._result
        verified = kind == "pull_request"
        warning = (
            f"**Unverified.** The loop ended {result.outcome}; do not merge this as it is.\n\n{result.reason}"
        )
        sections = [
            "" if verified else warning,
            clip(result.answer, 20_000),
            "\n".join(f"- {verdict_line(check)}" for check in result.checks if check.kind != "human"),
            "\n".join(f"- Learned: {note}" for note in result.learned if not verified),
        ]
        # Each by itself, so that none can swallow the next, and then as they will be read.
        body = "\n\n".join(defused(self._safe(section)) for section in sections if section)
        body = closing_nothing(defused(body))
        if job.item and job.item.target:
            body += f"\n\n{'Closes' if verified and not job.item.head else 'About'} {job.item.target}"
        body += f"\n\nMade by the loop `{self._run.spec.slug}`, run `{self._run.id}`."
        heading = self._safe(title(job, verified=verified))
        return Effect.model_validate(
            {"kind": kind, "target": branch, "title": heading, "body": body, "marker": marker}
        )

    def _safe(self, text: str) -> str:
        return self._run.redact.for_publishing(printable(text))

    # The couriers

    def _write_to_issue(self, effect: Effect) -> Effect:
        couriers = IssueCouriers(self._run.github, self._job.item)
        send = {"comment": couriers.comment, "label": couriers.label, "assign": couriers.assign}[effect.kind]
        return send(effect)

    def _merge(self, effect: Effect) -> Effect:
        assert self._result.commit
        if self._run.host.role == "worker":
            return effect.ended("failed", "It would be merged on a worker only. Resume it in your own clone.")
        return merge(effect, self._run.repo, self._result.commit, partial(objection_to_merge, self._job))

    def _propose(self, step: PullRequest, effect: Effect) -> Effect:
        base, commit = self._job.base, self._result.commit
        assert base and base.into and commit
        return self._job.pulls().propose(effect, commit, base.into, draft=step.pull_request.draft)

    def _open_draft(self, effect: Effect) -> Effect:
        job, repo = self._job, self._run.repo
        assert job.base and job.base.into
        # A pull request needs a commit, even when all there is to show is what went wrong.
        empty = partial(
            repo.commit, repo.tree_id(job.base.commit), [job.base.commit], commit_message(job, self._result)
        )
        commit = self._result.commit or job.journal.text("commit/empty", empty)
        pulls = replace(job.pulls(), github=self._run.github.on(self._clock))
        return pulls.report(effect, commit, job.base.into)

    def _run_command(self, step: RunCommand, effect: Effect) -> Effect:
        job, result = self._job, self._result
        assert job.workspace and job.candidate
        copy = job.workspace.stage_to_read(job.candidate.tree, hidden=True)
        env = job.workspace.site.variables(copy.shell.temp) | {
            "LOOPCTL_ANSWER": str(copy.hand_over("answer", result.answer)),
            "LOOPCTL_BRANCH": result.branch or "",
            "LOOPCTL_COMMIT": result.commit or "",
        }
        return one_shot.run_command(effect, step, copy, env, self._clock)

    def _notify(self, effect: Effect) -> Effect:
        links = [each.url for each in self.effects if each.url]
        return one_shot.notify(effect.model_copy(update={"body": "\n".join([effect.body, *links])}))


def _verb(effect: Effect) -> str:
    return f"open the {effect.summary}" if effect.kind == "pull_request" else effect.summary
