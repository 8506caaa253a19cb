"""`human:` checks. A decision holds for one candidate, and for no other."""

from collections.abc import Callable, Sequence

from loopctl.model import Candidate, Decision, Question, Verdict
from loopctl.spec.models import HumanCheck as HumanSpec
from loopctl.text import count


class Waiting(Exception):
    """Nobody is there to answer."""

    def __init__(self, question: Question) -> None:
        super().__init__(question.text)
        self.question = question


class HumanCheck:
    def __init__(
        self, name: str, spec: HumanSpec, approvals: int, decide: Callable[[Question], Decision | None]
    ) -> None:
        """`approvals` is how many this check has had in a row."""
        self.name = name
        self._spec = spec
        self._approvals = approvals
        self._decide = decide

    @property
    def is_waived(self) -> bool:
        return bool(self._spec.until_approved and self._approvals >= self._spec.until_approved)

    def baseline(self) -> None:
        return None

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        if self.is_waived:
            reason = f"Not asked, after {count(self._approvals, 'approval')} in a row."
            return Verdict(
                name=self.name, kind="human", verdict="pass", reason=reason, evidence="track record"
            )
        question = Question(
            check=self.name, text=self._spec.human, candidate=candidate.digest, checks=list(earlier)
        )
        if not (decision := self._decide(question)):
            raise Waiting(question)
        return verdict_from(self.name, decision)


def verdict_from(name: str, decision: Decision) -> Verdict:
    said = f": {decision.message}" if decision.message else "."
    return Verdict(
        name=name,
        kind="human",
        verdict="pass" if decision.approved else "revise" if decision.message else "escalate",
        reason=f"{'Approved' if decision.approved else 'Rejected'} by {decision.by}{said}",
        evidence=f"decided by {decision.by}",
        feedback="" if decision.approved else decision.message,
        by=decision.by,
    )
