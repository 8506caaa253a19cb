"""Running a check's command in a clean copy of a tree, and gathering what it reports."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from loopctl.adapters.process import Completed
from loopctl.checks import feedback
from loopctl.checks.diagnosis import CannotRun, require_runnable
from loopctl.checks.protection import names
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree, encode
from loopctl.checks.reports import console, junit, untrusted
from loopctl.checks.reports.probes import Probes
from loopctl.checks.reports.report import Report, Session, combine
from loopctl.model import Data, Work
from loopctl.record.journal import Journal
from loopctl.spec.models import RunCheck
from loopctl.text import clip, digest, printable
from loopctl.workspace.copy import Copy
from loopctl.workspace.workspace import Workspace

_KEPT_CHARACTERS = 1_000_000


class Execution(Data):
    exit_code: int
    timed_out: bool
    seconds: float
    note: str
    feedback: str
    output: str = ""
    """Kept only if it failed, and the maker may see it."""
    report: Report | None
    rewritten: list[str]
    """Tests and scripts that were no longer as committed when the command ended."""


class Executor:
    def __init__(self, spec: RunCheck, workspace: Workspace, journal: Journal, reach: Reach) -> None:
        self._spec = spec
        self._workspace = workspace
        self._journal = journal
        self._reach = reach
        self._network = workspace.network if spec.network is None else spec.network

    def attempts(self, tree: str, work: Work | None = None, *, baseline: bool = False) -> Iterator[Execution]:
        """Up to `times` executions in one copy. A tree that has been tried does not get a second chance."""
        files = {name: text for name, text in _handed_over(work or Work()).items() if name in self._spec.run}
        key = f"{tree}-{digest(repr(files))[:16]}"
        stage = cache(partial(self._workspace.stage, tree, hidden=self._spec.hidden))
        for number in range(self._spec.times):

            def execute() -> Execution:
                return self._execute(stage(), tree, files, baseline=baseline)

            # What lies beyond the network changes while the tree does not.
            afresh = self._network and not baseline
            yield execute() if afresh else self._journal.step(f"{key}/{number}", Execution, execute)

    def _execute(self, copy: Copy, tree: str, files: dict[str, str], *, baseline: bool) -> Execution:
        probes = Probes(copy.shell.temp, copy.shell.root)
        env = {**probes.env, **{name: str(copy.hand_over(name, text)) for name, text in files.items()}}
        command = probes.kept_in(self._spec.run)
        if "go:test" in self._reach.programs:
            command = f'export GOFLAGS="${{GOFLAGS:-}} -v"; {command}'
        if self._spec.report:
            for stale in untrusted.matching(copy.path, self._spec.report):
                with suppress(OSError):
                    stale.unlink()

        done = copy.shell.run(
            command, timeout=self._spec.timeout, network=self._network, env=env, strict=True
        )
        report = combine(self._written(copy) if self._spec.report else self._overheard(probes, done))
        if baseline:
            self._require_runnable(done, report)
        output = self._workspace.site.redact(done.output)
        return Execution(
            exit_code=done.exit_code,
            timed_out=done.timed_out,
            seconds=done.seconds,
            note=done.note,
            feedback=feedback.explain(report, output),
            output=clip(printable(output), _KEPT_CHARACTERS)
            if done.exit_code and not self._spec.hidden
            else "",
            report=report,
            rewritten=self._rewritten(copy, Tree(self._workspace, tree)),
        )

    def _require_runnable(self, done: Completed, report: Report | None) -> None:
        try:
            require_runnable(done, report, self._reach)
            if self._spec.report and not report and not done.exit_code:
                raise CannotRun("it wrote no report", f"Expected {self._spec.report}.")
            all_skipped = report and set(report.tests.values()) == {"skipped"} and done.exit_code in (0, 5)
            if all_skipped and self._spec.skips != "none":
                raise CannotRun("no test ran", "All were skipped. To make that a failure, set `skips: none`.")
        except CannotRun as problem:
            problem.detail = problem.detail and f"{problem.detail} {done.note}".strip()
            raise

    def _written(self, copy: Copy) -> list[Session]:
        paths = untrusted.matching(copy.path, self._spec.report or "")
        return [junit.parse(content) for path in paths if (content := untrusted.read(copy.path, path))]

    def _overheard(self, probes: Probes, done: Completed) -> list[Session]:
        """Output is read only for runners that the command starts: a test may print another's."""
        sessions = probes.sessions()
        expected = {name.partition(":")[0] for name in self._reach.of_kind("runner")}
        if not expected and not sessions and self._reach.opaque:
            expected = set(console.PARSERS)
        output = printable(done.output)
        for runner in sorted((expected & console.PARSERS.keys()) - {each.runner for each in sessions}):
            sessions += console.PARSERS[runner](output)
        return sessions

    def _rewritten(self, copy: Copy, tree: Tree) -> list[str]:
        tests = {path for path in tree.files if names.is_code(path) and names.like_test(path)}
        watched = sorted(tests | (self._reach.verifier & tree.files))
        tree.load(watched)
        found = ((path, untrusted.read(copy.path, copy.path / path)) for path in watched)
        return [path for path, content in found if content not in (None, encode(tree.text(path)))]


def last_failing_output(journal: Journal) -> str:
    outputs = (entry.value.get("output") for _, entry in journal.entries() if "exit_code" in entry.value)
    return next(reversed([*filter(None, outputs)]), "")


def _handed_over(work: Work) -> dict[str, str]:
    """A command that names one of these variables finds the text in that file."""
    effects = [
        effect.model_dump(include={"kind", "target", "body", "add", "remove"}) for effect in work.effects
    ]
    return {"LOOPCTL_ANSWER": work.answer, "LOOPCTL_EFFECTS": json.dumps(effects)}
