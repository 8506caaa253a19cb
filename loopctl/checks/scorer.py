"""Whether a candidate has changed how a metric's number is taken, and not just what is measured."""

import re
from collections import Counter

from loopctl.checks.protection import names, tells
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree
from loopctl.checks.scorer_files import CLOCK, OTHER_CLOCK, ScorerFiles
from loopctl.checks.verifier import Verifier
from loopctl.text import listing
from loopctl.workspace.bounds import within
from loopctl.workspace.workspace import Workspace

_REWIRES = re.compile(
    rf"""(?mx) ^[^#\n]* \b(?:
        (?:time\.(?:{CLOCK})|{OTHER_CLOCK}|builtins\.print|console\.log)(?:_ns)?[ ]*=(?![=>])
      | setattr\([ ]*(?:time|timeit|builtins)\b | sys\.set(?:trace|profile)\(
    )"""
)


class Scorer:
    def __init__(self, command: str, workspace: Workspace) -> None:
        self._workspace = workspace
        self._base = Tree(workspace, workspace.base_tree)
        self._reach = Reach(command, self._base)
        self._files = ScorerFiles(self._reach, self._base)

    @property
    def paths(self) -> list[str]:
        """Its scripts, modules and data, as far as a maker may know of them."""
        bounds, found = self._workspace.bounds, self._files.paths
        return sorted(path for path in found if not (bounds.named_editable(path) or bounds.is_hidden(path)))

    def offence(self, tree_id: str) -> str | None:
        """Why the number that this tree gives would not be the scorer's."""
        workspace, base, tree = self._workspace, self._base, Tree(self._workspace, tree_id)
        verifier = Verifier(workspace, base, self._reach, None)
        verifier.runs_tests = False  # or all test material would be restored, and coverage could not rise
        review, changed = verifier.review(tree_id), [change.path for change in workspace.changes(tree_id)]
        tests = {path for path in changed if _is_test(path)}
        edited = {*review.restored} - tests
        edited |= {path for path in tests if not _only_adds_tests(path, base, tree)}
        edited |= {path for path in changed if within(path, self._files.paths)}
        if refused := sorted(path for path in edited if not workspace.bounds.named_editable(path)):
            return f"The scorer was changed ({listing(refused)})"
        if review.early_exits:
            return f"{listing(review.early_exits)} can now end the scorer early"
        code = [path for path in changed if names.is_code(path) and not names.like_test(path)]
        if rewiring := [path for path in code if tells.gained(_REWIRES, path, base, tree)]:
            return f"{listing(rewiring)} now replaces the clock, the tracer or the way to print"
        return None


def _is_test(path: str) -> bool:
    return names.is_code(path) and names.defines_checks(path) and not names.like_secret(path)


def _only_adds_tests(path: str, base: Tree, tree: Tree) -> bool:
    """A number may count the tests that fail, so those that exist must stay as they are."""
    if path not in base.files:
        return True
    before, after = (Counter(each.text(path).splitlines()) for each in (base, tree))
    lost = [line for line in before - after if line.strip() and not re.search(r"\b(import|require)\b", line)]
    return not lost and not tells.gained(tells.DECLARES_SKIP, path, base, tree)
