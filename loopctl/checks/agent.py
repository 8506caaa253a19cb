"""`agent:` checks. The checker starts fresh: it sees the work, and never how the maker came to it."""

import itertools
from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath

from loopctl.agent.conversation import Conversation
from loopctl.agent.model import Model, is_scripted
from loopctl.agent.prompts import bullets, findings, prompt, sections
from loopctl.errors import LoopctlError
from loopctl.model import Candidate, Verdict
from loopctl.record.journal import Journal
from loopctl.text import clip, fenced
from loopctl.tools.control import SUBMIT_VERDICT
from loopctl.tools.kit import READ_ONLY, workspace_tools
from loopctl.workspace.workspace import Workspace

ATTEMPTS = 3
MAX_REVIEW_CHARACTERS = 300_000
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum")
_REMINDER = "That was not a verdict. Call submit_verdict now, with pass, revise or escalate."


class AgentCheck:
    def __init__(
        self, name: str, goal: str, criteria: str, model: Model, workspace: Workspace, journal: Journal
    ) -> None:
        self.name = name
        self.model = model
        self._goal = goal
        self._criteria = criteria
        self._workspace = workspace
        self._journal = journal

    def baseline(self) -> None:
        return None

    def judge(self, candidate: Candidate, earlier: Sequence[Verdict]) -> Verdict:
        """The same candidate replays the same review, so asking again cannot wear the checker down."""
        journal = self._journal.scope(candidate.digest)
        copy = cache(lambda: self._workspace.stage_to_read(candidate.tree))
        tools = [*workspace_tools(READ_ONLY, copy, self._workspace.site), SUBMIT_VERDICT]
        brief = cache(lambda: self._brief(candidate, earlier))
        conversation = Conversation(self.model, tools, prompt("checker"), recap=brief)
        try:
            for attempt in itertools.count(1):
                scope = journal.scope(f"attempt/{attempt}")
                opening, steps = (
                    (brief, self.model.means.budget.max_steps) if attempt == 1 else (_REMINDER, 2)
                )
                results = conversation.turn(scope, opening, steps).results
                if given := next((result.data for result in results if result.ends_turn), None):
                    break
                if attempt % ATTEMPTS == 0 and scope.first_time("failed"):
                    raise LoopctlError(f"The checker gave no verdict in {ATTEMPTS} tries.")
        except LoopctlError as error:
            given = {"verdict": "error", "reason": str(error)}
        assert given
        source = "scripted replies" if is_scripted(self.model.spec) else self.model.spec.name
        return Verdict(name=self.name, kind="agent", evidence=f"review by {source}", **given)

    def _brief(self, candidate: Candidate, earlier: Sequence[Verdict]) -> str:
        # Lock files are long and generated. The checker is told of them, and can read them.
        locks = [c.path for c in candidate.changes if any(map(PurePosixPath(c.path).match, _LOCK_FILES))]
        diff = self._workspace.diff(self._workspace.with_base(candidate.tree, locks))
        if len(diff) > MAX_REVIEW_CHARACTERS:
            raise LoopctlError(
                f"The diff has {len(diff):,} characters. A checker reads at most {MAX_REVIEW_CHARACTERS:,}, "
                "and does not pass what it has not read."
            )
        verifier_edits = sorted({path for verdict in earlier for path in verdict.verifier_edits})
        return sections(
            ("Goal", self._goal),
            ("Criteria", self._criteria),
            ("Checks so far", findings(earlier)),
            ("Changed files that those checks rely on", bullets(verifier_edits)),
            ("The maker's answer", fenced(clip(candidate.answer, 200_000)) if candidate.answer else "(none)"),
            ("Diff", fenced(diff, "diff") if diff else "" if locks else "No file was changed."),
            ("Changed lock files, left out of the diff", bullets(locks)),
        )
