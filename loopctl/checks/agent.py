"""`agent:` checks. The checker starts fresh: it sees the work, and never how the maker came to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from loopctl.agent.conversation import Conversation
from loopctl.agent.model import Model
from loopctl.agent.prompts import bullets, findings, prompt, proposals, sections
from loopctl.checks.panel import Panel
from loopctl.errors import LoopctlError
from loopctl.model import Candidate, Verdict
from loopctl.parallel import once
from loopctl.record.journal import Journal
from loopctl.text import clip, count, fenced
from loopctl.tools.control import SUBMIT_VERDICT
from loopctl.tools.kit import READ_ONLY, workspace_tools
from loopctl.tools.tool import AnyTool
from loopctl.workspace.workspace import Workspace

MAX_REVIEW_CHARACTERS = 300_000
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum")


@dataclass(frozen=True)
class AgentCheck:
    name: str
    assignment: Callable[[], str]
    """The goal, the criteria, and the item if there is one."""
    checkers: Sequence[tuple[Model, Journal]]
    """One, or the members of a panel."""
    workspace: Workspace
    more_tools: Sequence[AnyTool] = ()
    revisions: int | None = None
    refusals: Callable[[], int] = lambda: 0
    quorum: int | None = None
    arbiter: tuple[Model, Journal] | None = None

    def baseline(self) -> None:
        return None

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        """The same candidate replays the same review, so asking again cannot wear the checker down."""
        copy = once(lambda: self.workspace.stage_to_read(candidate.tree))
        tools = [*workspace_tools(READ_ONLY, copy, self.workspace.site), *self.more_tools, SUBMIT_VERDICT]
        brief = once(lambda: self._brief(candidate, earlier))

        def review(model: Model, journal: Journal, more: str) -> Verdict:
            def opening() -> str:
                return f"{brief()}\n\n{more}".strip()

            conversation = Conversation(model, tools, prompt("checker"), recap=opening)
            try:
                given = conversation.conclusion(journal.scope(candidate.digest), opening, SUBMIT_VERDICT.name)
            except LoopctlError as error:
                given = {"verdict": "error", "reason": str(error)}
            return Verdict(
                name=self.name, kind="agent", evidence=f"review by {conversation.model.label}", **given
            )

        members = [partial(review, *checker) for checker in self.checkers]
        panel = Panel(members, self.quorum or len(members), self.arbiter and partial(review, *self.arbiter))
        verdict = panel.verdict() if len(members) > 1 else members[0]("")
        if verdict.verdict == "revise" and self.revisions and self.refusals() >= self.revisions:
            reason = f"Still not right after {count(self.revisions, 'revision')}: {verdict.reason}"
            return verdict.model_copy(update={"verdict": "escalate", "reason": reason})
        return verdict

    def _brief(self, candidate: Candidate, earlier: Sequence[Verdict]) -> str:
        # Lock files are long and generated. The checker is told of them, and can read them.
        locks = [c.path for c in candidate.changes if any(map(PurePosixPath(c.path).match, _LOCK_FILES))]
        diff = self.workspace.diff(self.workspace.with_base(candidate.tree, locks))
        if len(diff) > MAX_REVIEW_CHARACTERS:
            raise LoopctlError(
                f"The diff has {len(diff):,} characters. A checker reads at most {MAX_REVIEW_CHARACTERS:,}, "
                "and does not pass what it has not read."
            )
        verifier_edits = sorted({path for verdict in earlier for path in verdict.verifier_edits})
        return f"{self.assignment()}\n\n" + sections(
            ("Checks so far", findings(earlier)),
            ("Changed files that those checks rely on", bullets(verifier_edits)),
            ("The maker's answer", fenced(clip(candidate.answer, 200_000)) if candidate.answer else "(none)"),
            (
                "Proposed writes, which go out exactly like this if you pass them",
                proposals(candidate.effects),
            ),
            ("Diff", fenced(diff, "diff") if diff else "" if locks else "No file was changed."),
            ("Changed lock files, left out of the diff", bullets(locks)),
        )
