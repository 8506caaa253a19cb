"""What a backlog adds to its checks: something must tell the item's work from doing nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from loopctl.checks.command import CommandCheck
from loopctl.model import Candidate, Verdict
from loopctl.workspace.workspace import Workspace


@dataclass(frozen=True)
class ProofCheck:
    commands: Sequence[CommandCheck]
    workspace: Workspace
    before: Callable[[], Sequence[Verdict]]
    is_reviewed: bool
    """Whether a checker or a person reads the work against the item."""
    name: str = "proof of the item"

    def baseline(self) -> None:
        return None

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        if not (candidate.changes or candidate.effects):
            if any(verdict.kind == "agent" for verdict in earlier):
                return self._verdict(
                    "escalate", "Nothing was changed. If it is done already, tick it yourself."
                )
            return self._verdict(
                "revise", "Nothing was changed, and checks that passed before prove nothing."
            )
        if turned := next((verdict for verdict in self.before() if not verdict.passed), None):
            return self._verdict("pass", "It is proved.", f"`{turned.name}` failed before")
        if self.is_reviewed:
            return self._verdict("pass", "It is left to the review.", "rests on the review")
        for check in self.commands:
            if self._fails_without_the_work(check, candidate.tree):
                return self._verdict("pass", "It is proved.", "its tests fail without the change")
        return self._verdict(
            "revise",
            "The checks passed before this work too, so they do not show that the item is done. "
            "It needs a test that fails without the change, or an `agent` check.",
        )

    def _fails_without_the_work(self, check: CommandCheck, tree: str) -> bool:
        workspace = self.workspace
        tests = check.verifier.review(tree).edits if check.verifier.runs_tests else []
        work = [change.path for change in workspace.changes(tree) if change.path not in tests]
        return bool(tests and check.unprotected(workspace.with_base(tree, work)).exit_code)

    def _verdict(
        self, verdict: Literal["pass", "revise", "escalate"], reason: str, evidence: str = ""
    ) -> Verdict:
        return Verdict(name=self.name, kind="run", verdict=verdict, reason=reason, evidence=evidence)
