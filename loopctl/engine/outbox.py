"""What leaves when a job ends: its effects if it is verified, or a draft of its findings if it is not."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from loopctl.clock import Clock
from loopctl.effects import one_shot
from loopctl.effects.courier import Courier, deliver
from loopctl.effects.issues import IssueCouriers
from loopctl.effects.merge import merge
from loopctl.engine.closing import commit_message, title
from loopctl.engine.job import Job
from loopctl.engine.starting import pulls_for
from loopctl.errors import Stopped
from loopctl.events import Busy, Delivered
from loopctl.model import Effect
from loopctl.outgoing import closing_nothing, defused
from loopctl.receipt import Result
from loopctl.record.markdown import verdict_line
from loopctl.spec.outward import Merge, Notify, PullRequest, RunCommand
from loopctl.text import clip, digest

HANDOFF_SECONDS = 120
# What says that something was done goes after the doing of it.
_ORDER = {"assign": 1, "label": 1, "comment": 2, "notify": 3}


class Outbox:
    def __init__(self, job: Job, result: Result) -> None:
        self._job = job
        self._run = job.run
        self._result = result
        self._clock = job.run.host.outward_clock or job.run.clock
        is_passed = result.outcome in ("done", "waiting") and job.candidate
        self._planned = (
            sorted(self._plan(), key=lambda each: _ORDER.get(each[0].kind, 0)) if is_passed else []
        )
        self._handed_over: list[Effect] = []

    @property
    def effects(self) -> list[Effect]:
        """Each with the status that the journal has for it."""
        stored = (self._job.journal.get(f"effect/{at}/state", Effect) for at in range(len(self._planned)))
        return [
            state or effect for state, (effect, _) in zip(stored, self._planned, strict=True)
        ] + self._handed_over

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
                self._clock = self._run.host.outward_clock or Clock(
                    HANDOFF_SECONDS
                )  # the run's may be used up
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
        for at, effect in enumerate(job.candidate.effects):
            nth = sum(
                (each.kind, each.target) == (effect.kind, effect.target)
                for each in job.candidate.effects[:at]
            )
            marker = job.marker(episode, effect.target, nth) if effect.kind == "comment" else ""
            yield effect.model_copy(update={"marker": marker}), self._write_to_issue
        for step in job.spec.publish:
            if isinstance(step, PullRequest) and result.commit:
                branch = (job.base and job.base.continues) or f"loop/{self._run.spec.slug}/{job.label}"
                yield (
                    self._pull_request("pull_request", branch, job.marker("pull request")),
                    partial(self._propose, step),
                )
            elif isinstance(step, Merge) and result.commit:
                courier = partial(
                    merge, repo=self._run.repo, commit=result.commit, objection=job.objection_to_merge
                )
                yield Effect(kind="merge", target=step.merge), courier
            elif isinstance(step, RunCommand):
                yield Effect(kind="run", target=step.run), partial(self._run_command, step)
            elif isinstance(step, Notify):
                heading, body = (
                    self._safe(title(job, verified=True)),
                    self._safe(result.answer or job.spec.goal),
                )
                yield (
                    Effect(kind="notify", target=step.notify, title=heading, body=clip(body, 3000)),
                    self._notify,
                )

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
        body = closing_nothing(defused(self._safe("\n\n".join(filter(None, sections)))))
        if job.view and job.view.item.target:
            body += (
                f"\n\n{'Closes' if verified and not job.view.item.head else 'About'} {job.view.item.target}"
            )
        body += f"\n\nMade by the loop `{self._run.spec.slug}`, run `{self._run.id}`."
        heading = self._safe(title(job, verified=verified))
        return Effect.model_validate(
            {"kind": kind, "target": branch, "title": heading, "body": body, "marker": marker}
        )

    def _safe(self, text: str) -> str:
        return self._run.redact.for_publishing(text)

    # The couriers

    def _write_to_issue(self, effect: Effect) -> Effect:
        couriers = IssueCouriers(self._run.github, self._job.view.item if self._job.view else None)
        return {"comment": couriers.comment, "label": couriers.label, "assign": couriers.assign}[effect.kind](
            effect
        )

    def _propose(self, step: PullRequest, effect: Effect) -> Effect:
        base, commit = self._job.base, self._result.commit
        assert base and base.into and commit
        return pulls_for(self._run, self._job.marker).propose(
            effect, commit, base.into, draft=step.pull_request.draft
        )

    def _open_draft(self, effect: Effect) -> Effect:
        job, repo = self._job, self._run.repo
        assert job.base and job.base.into
        # A pull request needs a commit, even when all there is to show is what went wrong.
        empty = partial(
            repo.commit, repo.tree_id(job.base.commit), [job.base.commit], commit_message(job, self._result)
        )
        commit = self._result.commit or job.journal.text("commit/empty", empty)
        pulls = replace(pulls_for(self._run, job.marker), github=self._run.github.on(self._clock))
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
