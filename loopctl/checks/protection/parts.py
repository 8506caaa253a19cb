"""Putting back the verifier's part of files that are otherwise the work."""

import posixpath
import re

from loopctl.checks.protection import inline, manifests
from loopctl.checks.protection.programs import PROGRAMS
from loopctl.checks.protection.tree import Tree


def original_parts(
    paths: list[str], base: Tree, tree: Tree, used: set[str], loaded: set[str]
) -> dict[str, str]:
    """The new text of each changed file that has such a part.

    `used` are the check's programs, and `loaded` the files in which its runner looks for tests.
    """
    result = {path: tree.text(path) for path in paths}

    def versions(suffix: str) -> inline.Versions:
        return {path: (base.text(path), text) for path, text in result.items() if path.endswith(suffix)}

    if suppressions := sorted({PROGRAMS[name].suppression for name in used & PROGRAMS.keys()} - {""}):
        result = inline.without_new_suppressions(versions(""), re.compile("|".join(suppressions)))
    if "cargo:test" in used:
        result |= inline.restore_rust(versions(".rs"))
    has_examples = any(">>>" in before for before, _ in versions(".py").values())
    if has_examples and ("doctest" in used or base.mentioning("doctest")):
        result |= inline.restore_doctests(versions(".py"))
    if used & {"pytest", "unittest"}:
        holding = {
            path: each for path, each in versions(".py").items() if path in loaded or "TestCase)" in each[0]
        }
        result |= inline.restore_python_tests(holding)
    result = {path: text for path, text in result.items() if path in tree.files}
    for path in paths:
        if restore := manifests.RESTORERS.get(posixpath.basename(path)):
            result[path] = restore(base.text(path), result.get(path, ""), used)
    return {path: text for path, text in result.items() if text != tree.text(path)}
