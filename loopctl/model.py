"""What the parts of a loop hand to each other, and the receipt they end in."""

import hashlib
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
    uncommitted: list[str] = Field(
        default=[], description="The user's uncommitted files that are in the base."
    )
    left_out: list[str] = Field(default=[], description="The user's uncommitted files that are not.")


class Work(Data):
    """What a maker has to show for a turn, besides its files."""

    answer: str = ""
    gave_up: str | None = None
    cut_short: str | None = None
    """Why the maker did not finish by itself, if it did not."""


class Candidate(Work):
    """What a turn produced."""

    tree: str
    changes: list[Change] = []
    undone: list[str] = []
    """A sentence for each edit that was out of bounds and is not in `tree`."""

    @property
    def digest(self) -> str:
        """Of everything that could be published. A verdict holds for this digest and no other."""
        return hashlib.sha256(self.model_dump_json(include={"tree", "answer"}).encode()).hexdigest()[:20]


class Verdict(Data):
    """What one check made of one candidate."""

    name: str = Field(description="The check's name, or its command.")
    kind: Literal["run", "agent", "human"]
    verdict: Literal["pass", "revise", "escalate", "error"] = Field(description="Only `pass` passes.")
    reason: str = Field(description="Why, in a sentence or two.")
    evidence: str = Field(
        default="", description="What the verdict rests on: a test report, or `exit code only`."
    )
    feedback: str = Field(default="", description="What the maker was shown besides the reason.")
    failing: list[str] = Field(default=[], description="The tests that did not pass.")
    shortcuts: list[str] = Field(default=[], description="Ways of passing without the work that were caught.")
    verifier_edits: list[str] = Field(default=[], description="Changed files that are part of this check.")
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


class Maker(Protocol):
    def make(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Work:
        """Work on from the `last` candidate, given the verdicts on it (on the base, in turn 1)."""


class Check(Protocol):
    name: str

    def baseline(self) -> Verdict | None:
        """Judge the base, if that is free. An `error` verdict means that the check cannot run."""

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        """Judge a candidate that the `earlier` checks have passed."""


class Turn(Data):
    """One pass of the maker and its verification."""

    number: int
    tree: str
    changed: int = Field(description="How many files differed from the base.")
    checks: list[Verdict] = Field(description="The verdicts, without the output behind them.")


class Result(Data):
    """How one piece of work ended."""

    outcome: Outcome = Field(description="How it ended or, if observed, would have.")
    reason: str = Field(description="Why it ended that way.")
    breaker: str | None = Field(default=None, description="The limit that stopped it. Null if a person did.")
    turns: int = Field(default=0, description="How many turns began.")
    base: Base | None = Field(default=None, description="What the work started from.")
    commit: str | None = Field(default=None, description="The work, as one commit on the base.")
    branch: str | None = Field(
        default=None, description="The branch that holds the commit, if it is verified."
    )
    ref: str | None = Field(
        default=None, description="The ref that holds it, if it is unverified or observed."
    )
    changes: list[Change] = Field(default=[], description="The files that the commit changes.")
    answer: str = Field(default="", description="The maker's last reply.")
    baseline: list[Verdict] = Field(
        default=[], description="The command checks on the base, before any work."
    )
    checks: list[Verdict] = Field(default=[], description="The last verdicts: if `done`, the evidence.")
    history: list[Turn] = Field(default=[], description="Every turn that was judged.")
    shortcuts: list[str] = Field(
        default=[], description="Shortcuts and out-of-bounds edits that were caught."
    )
    learned: list[str] = Field(default=[], description="What the maker asked to remember.")
    effects: list[str] = Field(default=[], description="Actions outside the workspace.")

    @property
    def succeeded(self) -> bool:
        return self.outcome in ("done", "no_change")

    @property
    def interrupted(self) -> bool:
        return self.outcome == "stopped" and self.breaker is None


class Usage(Data):
    """Tokens, as the provider reported them."""

    input: int = Field(default=0, description="All input, cache reads and writes included.")
    output: int = Field(default=0, description="All output, reasoning included.")
    cached_input: int = 0
    cache_write: int = 0


class Spending(Data):
    """What one role spent on one model."""

    role: str
    model: str
    scripted: bool = Field(description="The replies came from a file, not from a model.")
    calls: int
    unconfirmed_calls: int = Field(description="Calls with no known usage, charged at their worst case.")
    cost_usd: float
    tokens: Usage


class Confinement(Data):
    name: str = Field(description="The sandbox back end, or `none`.")
    gaps: list[str] = Field(description="What it could not enforce.")


class Inheritance(Data):
    previous_run: str | None = Field(description="This loop's run before this one.")
    memory: str | None = Field(description="The revision of the memory at the start.")
    spent_today_usd: float = Field(description="What the loop's other runs had spent that day.")
    failed_runs: int = Field(description="How many runs before this one had failed in a row.")


class _Heading(Data):
    format: int = Field(default=FORMAT, description="The version of this format.")
    run: str = Field(description="The run's id.")
    loop: str = Field(description="The loop's name.")
    goal: str
    observed: bool = Field(description="The run only proposed, and changed nothing.")


class Receipt(Result, _Heading):
    """The record of one run."""

    items: list[str] = Field(default=[], description="How each item ended.")
    cost_usd: float = Field(description="What the run spent, across resumes.")
    cost_by_day: dict[str, float] = Field(description="The same, by local date.")
    spending: list[Spending] = Field(description="The same, by role and model.")
    budget: dict[str, float | None] = Field(description="The limits in force; times are in seconds.")
    seconds: float = Field(description="Time spent running.")
    started_at: datetime
    finished_at: datetime
    started_by: str = Field(description="What started the run.")
    spec: str = Field(description="The loop file.")
    spec_digest: str = Field(description="The SHA-256 of its text.")
    inputs: dict[str, str]
    sandbox: Confinement | None
    inherited: Inheritance
    next: list[str] = Field(description="Commands that a person may want to type now.")
