"""What the parts of a loop hand to each other, and the receipt they end in."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1

Outcome = Literal["done", "no_change", "error", "stopped", "escalated", "waiting"]
EXIT_CODES: dict[Outcome, int] = {
    "done": 0,
    "no_change": 0,
    "error": 1,
    "stopped": 3,
    "escalated": 4,
    "waiting": 5,
}


class Data(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Change(Data):
    """One file that differs from the base."""

    path: str
    status: Literal["added", "modified", "deleted"]


class Base(Data):
    """What a run started from."""

    commit: str
    source: str = Field(description="`HEAD`, `working tree`, or the revision that was asked for.")
    uncommitted: list[str] = Field([], description="The user's uncommitted files that are in the base.")
    left_out: list[str] = Field([], description="The user's uncommitted files that are not.")


class Candidate(Data):
    """What a turn produced."""

    tree: str
    changes: list[Change] = []
    answer: str = ""
    undone: list[str] = []
    """A sentence for each edit that was out of bounds and is not in `tree`."""


class Verdict(Data):
    """What one check made of one candidate."""

    name: str = Field(description="The check's name, or its command.")
    kind: Literal["run", "agent", "human"]
    verdict: Literal["pass", "revise", "escalate", "error"] = Field(description="Only `pass` passes.")
    reason: str = Field(description="Why, in a sentence or two.")
    evidence: str = Field("", description="What the verdict rests on: a test report, or `exit code only`.")
    feedback: str = Field("", description="What the maker was shown besides the reason.")
    failing: list[str] = Field([], description="The tests that did not pass.")
    shortcuts: list[str] = Field([], description="Ways of passing without the work that were caught.")
    verifier_edits: list[str] = Field([], description="Changed files that are part of this check.")
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


class Check(Protocol):
    def baseline(self) -> Verdict | None:
        """Judge the base, if that is free. An `error` verdict means that the check cannot run."""

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        """Judge a candidate that the `earlier` checks have passed."""


class Receipt(Data):
    """The record of one run."""

    format: int = Field(FORMAT, description="The version of this format.")
    run: str
    started_at: datetime
