"""`maker: {run: COMMAND}`: a deterministic job, with no model."""

from collections.abc import Sequence

from loopctl.agent.prompts import findings
from loopctl.errors import LoopctlError
from loopctl.events import Busy, Emit, ToolUsed
from loopctl.model import Candidate, Verdict, Work
from loopctl.record.journal import Journal
from loopctl.text import clip
from loopctl.workspace.workspace import Workspace

_CANNOT_RUN = (126, 127)


class CommandMaker:
    def __init__(
        self, command: str, workspace: Workspace, journal: Journal, emit: Emit, *, network: bool
    ) -> None:
        self._command = command
        self._workspace = workspace
        self._journal = journal
        self._emit = emit
        self._network = network

    def make(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Work:
        return self._journal.step(f"turn/{turn}/command", Work, lambda: self._run(turn, verdicts, last))

    def _run(self, turn: int, verdicts: Sequence[Verdict], last: Candidate | None) -> Work:
        workspace, site = self._workspace, self._workspace.site
        site.clock.check()
        self._emit(Busy(self._command))
        # After an interruption the command starts over, rather than on top of half its own work.
        workspace.start_tree = last.tree if last else workspace.base_tree
        copy = workspace.maker_copy()
        feedback = copy.hand_over("feedback.md", findings(verdicts))
        done = copy.shell.run(
            self._command,
            timeout=site.clock.remaining + 1,
            network=self._network,
            env={"LOOPCTL_TURN": str(turn), "LOOPCTL_FEEDBACK": str(feedback)},
            strict=True,
        )
        output = site.redact(done.output).strip()
        self._emit(ToolUsed("maker", "run", self._command, failed=bool(done.exit_code)))
        if not done.exit_code:
            return Work(answer=clip(output, 100_000))
        # Fixers such as `ruff --fix` exit 1 when work is left, so the checks still have their say.
        problem = f"it exited {done.exit_code}. {done.note}\n{clip(output, 1500)}".strip()
        if done.exit_code in _CANNOT_RUN:
            raise LoopctlError(f"The maker's command cannot run: {problem}")
        return Work(answer=clip(output, 100_000), cut_short=problem)
