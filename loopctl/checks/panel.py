"""An `agent` check with a `panel`: its members review at once, and none sees another's verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from loopctl.agent.prompts import bullets, sections
from loopctl.model import Verdict
from loopctl.parallel import at_once
from loopctl.text import one_line

Reviewer = Callable[[str], Verdict]
"""Given what it is told on top of the usual brief."""


@dataclass(frozen=True)
class Panel:
    members: Sequence[Reviewer]
    quorum: int
    judge: Reviewer | None

    def verdict(self) -> Verdict:
        votes = at_once([partial(member, "") for member in self.members])
        passes, refusals, errors = ([v for v in votes if v.verdict == k] for k in ("pass", "revise", "error"))
        said = "; ".join(f"{vote.evidence.removeprefix('review by ')}: {vote.verdict}" for vote in votes)
        evidence = f"{len(passes)} of {len(votes)} passed it, {self.quorum} needed ({said})"

        def ruling(verdict: str, reason: str) -> Verdict:
            return votes[0].model_copy(update={"verdict": verdict, "reason": reason, "evidence": evidence})

        if len(passes) >= self.quorum:
            return ruling("pass", passes[0].reason)
        if len(refusals) >= self.quorum and len(passes) + len(errors) < self.quorum:
            return ruling("revise", "\n".join(dict.fromkeys(vote.reason for vote in refusals)))
        if errors:  # a vote that is missing is not a disagreement
            return ruling("error", errors[0].reason)
        opinions = [f"{vote.verdict}: {vote.reason}" for vote in votes]
        if not self.judge:
            summary = " ".join(f"({at}) {one_line(each, 400)}" for at, each in enumerate(opinions, 1))
            return ruling("escalate", f"The panel reached no quorum. {summary}")
        title = "Other reviewers reached no agreement. Check their claims; your verdict decides"
        final = self.judge(sections((title, bullets(opinions))))
        return final.model_copy(update={"evidence": f"{evidence}, then {final.evidence}"})
