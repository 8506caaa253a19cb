"""What a backlog adds to its checks: something must tell the item's work from doing nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from loopctl.checks.command import CommandCheck
from loopctl.model import Candidate, Verdict
from loopctl.workspace.workspace import Workspace


@dataclass(frozen=True)
class ProofCheck:
    commands: Sequence[CommandCheck]
    workspace: Workspace
    is_reviewed: bool
    """Whether a checker or a person reads the work against the item."""
    name: str = "proof of the item"

    def baseline(self) -> None:
        return None

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        if not (candidate.changes or candidate.effects):
            if any(verdict.kind == "agent" or verdict.by for verdict in earlier):
                return self._verdict(
                    "escalate", "Nothing was changed. If it is done already, tick it yourself."
                )
            return self._verdict(
                "revise", "Nothing was changed, and checks that passed before prove nothing."
            )
        if self.is_reviewed:
            return self._verdict("pass", "It is left to the review.", "rests on the review")
        for check in self.commands:
            if self._fails_without_the_work(check, candidate):
                return self._verdict("pass", "It is proved.", f"`{check.name}` fails without the change")
        return self._verdict(
            "revise",
            "The checks passed before this work too, so they do not show that the item is done. "
            "It needs a test that fails without the change, or an `agent` check.",
        )

    def _fails_without_the_work(self, check: CommandCheck, candidate: Candidate) -> bool:
        """On the base with the candidate's tests, and with the tick, so that neither can be the proof."""
        tests = check.verifier.review(candidate.tree).edits if check.verifier.runs_tests else []
        work = [change.path for change in candidate.changes if change.path not in tests]
        idle = Candidate(tree=self.workspace.with_base(candidate.tree, work))
        return check.judge(idle, ()).verdict == "revise"

    def _verdict(
        self, verdict: Literal["pass", "revise", "escalate"], reason: str, evidence: str = ""
    ) -> Verdict:
        return Verdict(name=self.name, kind="run", verdict=verdict, reason=reason, evidence=evidence)
