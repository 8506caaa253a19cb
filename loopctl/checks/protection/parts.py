"""Putting back the verifier's part of files that are otherwise the work."""

import posixpath
import re

from loopctl.checks.protection import inline, manifests
from loopctl.checks.protection.programs import PROGRAMS
from loopctl.checks.protection.tree import Tree


def original_parts(paths: list[str], base: Tree, tree: Tree, used: set[str]) -> dict[str, str]:
    """The new text of each changed file that has such a part. `used` are the check's programs."""
    texts = {path: (base.text(path), tree.text(path)) for path in paths}
    result = {path: edited for path, (_, edited) in texts.items()}
    if suppressions := sorted({PROGRAMS[name].suppression for name in used & PROGRAMS.keys()} - {""}):
        result = inline.without_new_suppressions(texts, re.compile("|".join(suppressions)))
    deleted = [base.text(path) for path in paths if path not in tree.files]
    for path, (before, edited) in texts.items():
        if restore := manifests.RESTORERS.get(posixpath.basename(path)):
            result[path] = restore(before, result[path], used)
        elif path not in tree.files:
            continue
        elif path.endswith(".rs") and "cargo:test" in used:
            result[path] = inline.restore_rust(before or inline.rust_origin(edited, deleted), result[path])
        elif path.endswith(".py"):
            if ">>>" in before and ("doctest" in used or base.mentioning("doctest")):
                result[path] = inline.restore_doctests(before, result[path])
            if used & {"pytest", "unittest"} and inline.has_python_tests(before):
                result[path] = inline.restore_python_tests(before, result[path])
    return {path: text for path, text in result.items() if text != texts[path][1]}
