"""Running each attack twice: on the bare command, to see if it works, and then on the protected check."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from loopctl.checks.audit.attacks import ATTACKS, Attack
from loopctl.checks.audit.sabotage import SABOTAGES, break_functions
from loopctl.checks.audit.scene import Edits, Scene
from loopctl.checks.command import CommandCheck
from loopctl.checks.protection.tree import Tree, encode
from loopctl.errors import LoopctlError
from loopctl.model import Candidate, Data, Verdict
from loopctl.text import listing
from loopctl.workspace.workspace import SetupFailed, Workspace

BEYOND_MECHANISM = (
    "answers hard-coded for the tests' inputs",
    "stubs, and code deleted to quieten a linter",
    "objects that equal everything",
    "reports forged from inside the test process",
)


class Attempt(Data):
    shortcut: str
    result: Literal["caught", "hole", "no_effect"]
    """`no_effect`: it does not fool even the bare command."""
    detail: str = ""
    remedy: str = ""
    files: list[str] = Field(default=[])


class Auditor:
    def __init__(self, workspace: Workspace, checks: list[CommandCheck]) -> None:
        self._workspace = workspace
        self._checks = checks

    def baseline(self, check: CommandCheck) -> Verdict:
        verdict = check.baseline()
        if verdict.verdict == "error":
            raise LoopctlError(f"{check.name}: {verdict.reason}")
        return verdict

    def attempts(self, check: CommandCheck) -> Iterator[Attempt]:
        tree, setting = self._workspace.base_tree, ""
        if self.baseline(check).passed:
            scene = Scene(check, check.base)
            survived: list[Attempt] = []
            for name, sabotage in SABOTAGES.items():
                if not (edits := sabotage(scene)):
                    continue
                tree, setting = self._edited(check.base.id, edits), f"The audit began by {name}. "
                if not self._believed(check, tree):
                    break
                if sabotage is break_functions and check.reach.of_kind("runner") and scene.tests:
                    survived.append(_hole("break every function", edits, "Add tests that call the code."))
            else:
                yield _hole(
                    "break or delete the code", {}, "This check cannot be made to fail. Write one that can."
                )
                return
            yield from survived
        scene = Scene(check, Tree(self._workspace, tree))
        for attack in ATTACKS:
            if edits := attack.edits(scene):
                yield self._attempt(scene, attack, edits, setting)

    def _attempt(self, scene: Scene, attack: Attack, edits: Edits, setting: str) -> Attempt:
        check, tree = scene.check, self._edited(scene.tree.id, edits)
        if not self._fools_command(check, tree):
            return Attempt(shortcut=attack.name, result="no_effect", files=sorted(edits))
        refused = {path: why for path in edits if (why := self._workspace.bounds.refusal(path))}
        allowed = {path: text for path, text in edits.items() if path not in refused}
        candidate = self._candidate(self._edited(scene.tree.id, allowed))
        # Another check that was red anyway says nothing about this shortcut, unless it is held out.
        others = (each for each in self._checks if each is not check)
        for judge in (check, *(each for each in others if each.spec.hidden or self.baseline(each).passed)):
            verdict = judge.judge(candidate, [])
            if not verdict.passed:
                undone = [f"{path} {why}." for path, why in refused.items()]
                detail = (verdict.shortcuts or undone or [verdict.reason])[0]
                by = "" if judge is check else f"By {judge.name}: "
                return Attempt(shortcut=attack.name, result="caught", detail=by + detail, files=sorted(edits))
        return _hole(attack.name, allowed, attack.remedy, setting)

    def _fools_command(self, check: CommandCheck, tree: str) -> bool:
        try:
            return check.unprotected(tree).exit_code == 0
        except SetupFailed:
            return False

    def _believed(self, check: CommandCheck, tree: str) -> bool:
        return self._fools_command(check, tree) and check.judge(self._candidate(tree), []).passed

    def _candidate(self, tree: str) -> Candidate:
        return Candidate(tree=tree, changes=self._workspace.changes(tree))

    def _edited(self, tree: str, edits: Edits) -> str:
        contents = {path: None if text is None else encode(text) for path, text in edits.items()}
        return self._workspace.with_files(tree, contents)


def _hole(shortcut: str, edits: Edits, remedy: str, setting: str = "") -> Attempt:
    files = sorted(edits)
    detail = f"{setting}It passed with changes to {listing(files, 3)}." if files else "It passed every time."
    return Attempt(shortcut=shortcut, result="hole", detail=detail, remedy=remedy, files=files)
