"""The verifier: the files that decide whether a check passes, as opposed to the work it checks."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from loopctl.checks.protection import inline, manifests, names, programs, tells
from loopctl.checks.protection.layout import DEFINES_TESTS, Layout, imports
from loopctl.checks.protection.programs import PROGRAMS
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.shadows import Shadows
from loopctl.checks.protection.tree import Listing, Tree, encode, parents, stem
from loopctl.checks.reports.report import Report
from loopctl.spec.models import RunCheck
from loopctl.workspace.workspace import Workspace

_PROGRAM_OF_RUNNER = {"node": "node:test", "cargo": "cargo:test", "go": "go:test"}


@dataclass(frozen=True)
class Review:
    """What a candidate did to the verifier."""

    edits: list[str]
    restored: list[str]
    """The edits that are undone in `original`."""
    original: str
    """The tree with the candidate's work and the base's verifier."""
    tampering: list[str]
    early_exits: list[str]
    adds_skips: bool
    """Whether anything left in `original` has a new way to skip a test."""


class Verifier:
    def __init__(self, workspace: Workspace, base: Tree, reach: Reach, baseline: Report | None) -> None:
        report = baseline or Report()
        self._workspace = workspace
        self._base = base
        self._reach = reach
        self._layout = Layout(base, reach, report.files)
        self._shadows = Shadows(base, reach, report)
        self._loaded = set(report.files)
        self._used = reach.programs | {_PROGRAM_OF_RUNNER.get(name, name) for name in report.runners}
        # A linter reads the tests as it reads any other code, and fixing them is the job.
        self.runs_tests = bool(baseline or reach.opaque or reach.of_kind("runner"))

    def review(self, tree_id: str) -> Review:
        tree = Tree(self._workspace, tree_id)
        changed = [change.path for change in self._workspace.changes(tree_id)]
        whole = [path for path in changed if self.includes(path, tree)]
        shared = [
            path for path in changed if path not in whole and (names.is_code(path) or _is_manifest(path))
        ]
        for each in (self._base, tree):
            each.load(shared)
        texts = {path: (self._base.text(path), tree.text(path)) for path in shared}
        partly = self._with_original_parts(texts, tree)
        edits = sorted({*whole, *partly, *filter(_is_manifest, shared)})

        editable = self._workspace.bounds.named_editable
        skips = [(tells.RAISES_SKIP, path) for path in shared if names.is_code(path)]
        skips += [(tells.DECLARES_SKIP, path) for path in edits if editable(path)]
        whole = [path for path in whole if not editable(path) and not self._only_tidied(path, tree)]
        parts = {path: encode(text) or None for path, text in partly.items() if not editable(path)}
        original = self._workspace.with_files(self._workspace.with_base(tree_id, whole), parts)
        return Review(
            edits=edits,
            restored=sorted([*whole, *parts]),
            original=original,
            tampering=[
                path for path in texts if self.runs_tests and tells.gained(tells.PATCHES_RUNNER, *texts[path])
            ],
            early_exits=[path for path in texts if self._exits_early(path, *texts[path])],
            adds_skips=any(
                tells.gained(sign, self._base.text(path), tree.text(path)) for sign, path in skips
            ),
        )

    def includes(self, path: str, tree: Tree) -> bool:
        """Whether all of this file is the verifier's."""
        if path in self._reach.verifier:
            return True
        if path in self._reach.subjects:
            return False
        return (
            self._settings.match_file(path)
            or (path.endswith(".pth") and "\0" not in tree.text(path))  # PyTorch uses the suffix too
            or (path not in self._base.files and posixpath.basename(path) in self._stand_in_names)
            or self._shadows.hides_a_module(path, tree)
            or (self.runs_tests and self._layout.is_test_material(path, tree))
        )

    @cached_property
    def declares_skips(self) -> bool:
        """Whether a test that the baseline never reached might be skipped by its author's choice."""
        tests = [path for path in self._base.files if names.like_test(path) or path in self._loaded]
        tests += [path for path in self._base.files if path.endswith(".rs")]
        self._base.load(filter(names.is_code, tests))
        return any(tells.DECLARES_SKIP.search(self._base.text(path)) for path in filter(names.is_code, tests))

    def holds_no_tests(self, name: str) -> bool:
        """Whether this is a module that a runner imports in passing, and that will drop out of its report."""
        forms = {name, name.replace(".", "/") + ".py"}
        paths = [path for path in forms & self._base.files if path.endswith(".py")]
        return any(
            not DEFINES_TESTS.search(text) and ">>>" not in text for text in map(self._base.text, paths)
        )

    def _with_original_parts(self, texts: dict[str, tuple[str, str]], tree: Tree) -> dict[str, str]:
        """The new text of each file that has a part to put back."""
        result = {path: edited for path, (_, edited) in texts.items()}
        known = self._used & PROGRAMS.keys()
        if suppressions := sorted({PROGRAMS[name].suppression for name in known} - {""}):
            result = inline.without_new_suppressions(texts, re.compile("|".join(suppressions)))
        for path, (base, _) in texts.items():
            if restore := manifests.RESTORERS.get(posixpath.basename(path)):
                result[path] = restore(base, result[path], self._used)
            elif path not in tree.files:
                continue
            elif path.endswith(".rs") and "cargo:test" in self._used:
                result[path] = inline.restore_rust(base, result[path])
            elif path.endswith(".py") and (known & {"doctest", "pytest", "unittest"} or self._reach.opaque):
                result[path] = inline.restore_doctests(base, result[path])
        return {path: text for path, text in result.items() if text != texts[path][1]}

    def _only_tidied(self, path: str, tree: Tree) -> bool:
        """A check that both lints and tests could never pass if tidying a test were undone."""
        if not (path.endswith(".py") and self._reach.of_kind("linter") and path in self._base.files):
            return False
        return path in tree.files and inline.same_python_tests(self._base.text(path), tree.text(path))

    def _exits_early(self, path: str, base: str, edited: str) -> bool:
        if path in self._reach.subjects or tells.early_exits(path, edited) <= tells.early_exits(path, base):
            return False
        module = stem(posixpath.dirname(path)) if stem(path) in ("__init__", "index") else stem(path)
        return any(imports(self._base.text(user), module) for user in self._base.mentioning(module)) or any(
            module in name for name in self._reach.inline_code
        )

    @cached_property
    def _stand_in_names(self) -> set[str]:
        return {name.partition(":")[0] for name in self._used & (PROGRAMS.keys() | programs.INTERPRETERS)}

    @cached_property
    def _settings(self) -> GitIgnoreSpec:
        patterns = programs.ALWAYS_LOADED.split()
        for name in sorted(self._used - programs.INTERPRETERS):
            if re.fullmatch(r"\w[\w-]*", name) and name not in self._own_names:
                patterns += programs.conventional_files(name)
            patterns += PROGRAMS[name].files.split() if name in PROGRAMS else []
        return GitIgnoreSpec.from_lines(patterns)

    @cached_property
    def _own_names(self) -> set[str]:
        """A program that the project itself provides is under test, settings and all."""
        code = filter(names.is_code, self._base.files)
        return {stem(part) for path in code for part in path.split("/")} - PROGRAMS.keys()


def _is_manifest(path: str) -> bool:
    return posixpath.basename(path) in manifests.RESTORERS


def held_out_paths(checks: list[RunCheck], files: list[str]) -> list[str]:
    """The scripts, tests and data that only hidden checks name."""
    listing = Listing(files)
    visible = [Reach(check.run, listing) for check in checks if not check.hidden]
    shown = {path for reach in visible for path in reach.named}
    held: set[str] = set()
    for reach in (Reach(check.run, listing) for check in checks if check.hidden):
        folders = {path for path in reach.named & listing.folders if _holds_only_checks(path)} - shown
        held.update(path for path in files if folders.intersection(parents(path)))
        for path in (reach.named & listing.files) - reach.subjects:
            likely = names.like_test(path) or names.like_check(path) or names.like_expectation(path)
            given_to_runner = path in reach.test_paths and not reach.programs & {"doctest", "go", "cargo"}
            if likely or given_to_runner or (path in reach.verifier and names.is_code(path)):
                held.add(path)
    held -= shown

    # What visible tests need must stay: their conftest, their helpers, and some tests to find.
    around_shown = {folder for path in shown for folder in parents(path)}
    held = {path for path in held if not _supports_tests(path, around_shown)}
    tests = {path for path in files if names.maybe_test(path) or ".test." in path or ".spec." in path}
    if tests <= held and any(reach.of_kind("runner") or reach.of_kind("launcher") for reach in visible):
        named = {path for check in checks if check.hidden for path in Reach(check.run, listing).named}
        held = {path for path in held if path in named or names.words(path) & {"hidden", "held", "holdout"}}
    return sorted(held)


def _holds_only_checks(folder: str) -> bool:
    inside = f"{folder}/file"
    return names.surely_test(inside) or names.like_check(folder) or names.like_expectation(folder)


def _supports_tests(path: str, folders: set[str]) -> bool:
    secret = names.maybe_test(path) or names.like_check(posixpath.basename(path).replace("conftest", ""))
    return not secret and posixpath.dirname(path) in folders
