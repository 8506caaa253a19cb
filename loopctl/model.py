"""What the parts of a loop hand to each other."""

from collections.abc import Sequence
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from loopctl.text import digest, figure

FORMAT = 1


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
    into: str | None = Field(default=None, description="The branch that the work is meant for.")
    continues: str | None = Field(default=None, description="The loop's unmerged branch that it builds on.")


class Item(Data):
    """One entry of a queue."""

    id: str
    title: str = ""
    fields: dict[str, JsonValue] = {}
    """For `{{ item.x }}`, and for commands."""
    target: str | None = None
    """On GitHub, as owner/name#number. The rest is GitHub's too."""
    labels: list[str] = []
    assignees: list[str] = []
    head: str | None = None
    comments: int | None = None
    updated_at: str | None = None


class Mark(Data):
    """An item as the loop left it, to tell later whether it needs another look."""

    labels: list[str] = Field(default=[], description="The labels that the loop gave it.")
    assignees: list[str] = Field(default=[], description="The owners that the loop gave it.")
    markers: list[str] = Field(default=[], description="The markers of the loop's comments.")
    head: str | None = Field(default=None, description="A pull request's last commit.")
    comments: int = 0
    last_comment: int = Field(default=0, description="The id of the last comment that the maker saw.")
    updated_at: str | None = None
    retriage: bool = Field(default=False, description="It had that label already.")


Status = Literal["proposed", "published", "skipped", "failed", "unknown"]


class Effect(Data):
    """An action that leaves the workspace. Until its status says otherwise, it is only data."""

    kind: Literal["comment", "label", "assign", "pull_request", "draft_pr", "merge", "run", "notify", "mcp"]
    target: str = Field(
        description="An issue as owner/name#number, a branch, a command, a variable's name, or server/tool."
    )
    title: str = ""
    body: str = ""
    add: list[str] = Field(default=[], description="Labels or owners.")
    remove: list[str] = Field(default=[], description="Labels.")
    defers: bool = Field(default=False, description="It leaves the item waiting for a reply.")
    marker: str = Field(default="", description="The hidden text by which it is found again.")
    status: Status = Field(default="proposed", description="`unknown` means that a person must look.")
    detail: str = ""
    url: str | None = None

    @property
    def can_be_looked_up(self) -> bool:
        return self.kind not in ("run", "notify", "mcp")

    @property
    def summary(self) -> str:
        where = f"#{self.target.partition('#')[2]}"
        changes = ", ".join([*(f"+{each}" for each in self.add), *(f"-{each}" for each in self.remove)])
        return {
            "comment": f"comment on {where}",
            "label": f"label {where} {changes}",
            "assign": f"assign {where} to {', '.join(self.add)}",
            "pull_request": f"pull request from {self.target}",
            "draft_pr": f"draft pull request from {self.target}",
            "merge": f"merge into {self.target}",
            "run": f"run `{self.target}`",
            "notify": f"notify {self.target}",
            "mcp": f"call {self.target}",
        }[self.kind]

    def ended(self, status: Status, detail: str = "", url: str | None = None) -> "Effect":
        return self.model_copy(update={"status": status, "detail": detail, "url": url})


class Question(Data):
    """What a `human` check asks."""

    check: str
    text: str
    candidate: str = Field(description="The digest of the work in question.")
    checks: list["Verdict"] = Field(default=[], exclude=True, description="The verdicts on it so far.")


class Decision(Data):
    approved: bool
    by: str
    message: str = ""


class Remark(Data):
    """What one member of a panel or a debate said."""

    speaker: str
    text: str
    score: float | None = Field(default=None, description="The judge's, from 0 to 10.")


class Work(Data):
    """What a maker has to show for a turn, besides its files."""

    answer: str = ""
    effects: list[Effect] = []
    gave_up: str | None = None
    cut_short: str | None = None
    """Why the maker did not finish by itself, if it did not."""
    discussion: list[Remark] = []


class Candidate(Work):
    """What a turn produced."""

    tree: str
    changes: list[Change] = []
    undone: list[str] = []
    """A sentence for each edit that was out of bounds and is not in `tree`."""

    @property
    def digest(self) -> str:
        """Of everything that could be published. A verdict holds for this digest and no other."""
        return digest(self.model_dump_json(include={"tree", "answer", "effects"}))[:20]


class Score(Data):
    """A metric's number, and how it compares with the one it was measured against."""

    value: float
    noise: float = Field(default=0.0, description="The standard deviation of its readings.")
    gain: float = Field(default=0.0, description="How much better it is; negative if it is worse.")
    margin: float = Field(default=0.0, description="Half the width of the gain's interval.")
    pairs: int = Field(default=0, description="How many interleaved pairs of readings that rests on.")
    on_target: bool = Field(default=False, description="It meets the target, on the last test.")

    @property
    def summary(self) -> str:
        if not self.pairs:
            return figure(self.gain)
        low, high = (figure(self.gain + side * self.margin, 3) for side in (-1, 1))
        return f"{figure(self.gain, 3)} (95% interval {low} to {high})"


class Verdict(Data):
    """What one check made of one candidate."""

    name: str = Field(description="The check's name, or its command.")
    kind: Literal["run", "metric", "agent", "human"]
    verdict: Literal["pass", "revise", "escalate", "error"] = Field(description="Only `pass` passes.")
    reason: str = Field(description="Why, in a sentence or two.")
    evidence: str = Field(
        default="", description="What the verdict rests on: a test report, or `exit code only`."
    )
    feedback: str = Field(default="", description="What the maker was shown besides the reason.")
    failing: list[str] = Field(default=[], description="The tests that did not pass.")
    shortcuts: list[str] = Field(default=[], description="Ways of passing without the work that were caught.")
    verifier_edits: list[str] = Field(default=[], description="Changed files that are part of this check.")
    by: str | None = Field(default=None, description="The person who decided, if one did.")
    score: Score | None = None
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


class Maker(Protocol):
    def make(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Work:
        """Work on from the `last` candidate, given the verdicts on it (on the base, in turn 1)."""


class Check(Protocol):
    @property
    def name(self) -> str: ...

    def baseline(self) -> Verdict | None:
        """Judge the base, if that is free. An `error` verdict means that the check cannot run."""

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        """Judge a candidate that the `earlier` checks have passed."""


class Usage(Data):
    """Tokens, as the provider reported them."""

    input: int = Field(default=0, description="All input, cache reads and writes included.")
    output: int = Field(default=0, description="All output, reasoning included.")
    cached_input: int = 0
    cache_write: int = 0
