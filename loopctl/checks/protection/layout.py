"""Which files are tests, or the helpers and data of tests. A name alone rarely decides."""

import posixpath
import re
from functools import cached_property

from loopctl.checks.protection import names
from loopctl.checks.protection.inline import has_python_tests
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree, parents, stem

DEFINES_TESTS = re.compile(
    r"^\s*(async )?def test|^assert |TestCase\)|^\s*(test|it|describe)(\.\w+)?\(|node:(test|assert)"
    r"""|require\(.assert|#\[(\w+::)?test|@Test|\bTEST(_F|_CASE)?\(|\A#!.*sh\b""",
    re.MULTILINE,
)
_ASSERTS = re.compile(r"\bassert|\bexpect\(|AssertionError|\b(pytest|unittest)\b|\bthrow\b|exit\(")
_FOLDERS_FOR_TESTS = {
    *("test", "spec", "specs", "testing", "e2e", "checks", "integration", "acceptance", "unit", "qa", "t"),
    *("features", "hidden", "holdout", "held_out", "heldout", "regression", "functional"),
}


class Layout:
    def __init__(self, base: Tree, reach: Reach, loaded: list[str]) -> None:
        """`loaded` is what the runner took for tests at baseline."""
        self._base = base
        self._reach = reach
        self._loaded = base.files.intersection([*loaded, *reach.test_paths])

    def is_test_material(self, path: str, tree: Tree) -> bool:
        """A file is what it was in the base, so that no edit can change its role."""
        tree = self._base if path in self._base.files else tree
        if self._plainly_test(path, tree):
            return True
        if not names.is_code(path):
            return self._is_test_data(path, tree)
        if not (names.maybe_test(path) or names.like_helper(path) or names.in_tooling(path)):
            return False
        users = self._users(path, tree)
        if any(not self._plainly_test(user, tree) or self._named_after(user, path) for user in users):
            return False
        if not users:  # runners import these whatever they hold
            return names.maybe_test(path)
        return tree is self._base and self._is_helper(path)

    def _plainly_test(self, path: str, tree: Tree) -> bool:
        if (
            names.surely_test(path)
            or path in self._reach.verifier
            or self._folders.intersection(parents(path))
        ):
            return True
        if names.maybe_test(path) and DEFINES_TESTS.search(tree.text(path)):
            return True
        if path not in self._loaded or path.endswith((".rs", ".go", ".toml")):
            return False
        if not path.endswith(".py") or names.like_check(path):
            return True
        # A module may hold its own tests or doctests. Those are protected where they stand.
        text = tree.text(path)
        if has_python_tests(text):
            return self._uses_source(path)
        return ">>>" not in text and bool(_ASSERTS.search(text))

    def _is_helper(self, path: str) -> bool:
        """Of the modules that only tests use, most are the code under test."""
        folder, text = posixpath.dirname(path), self._base.text(path)
        if names.in_tooling(path) and any(folder == posixpath.dirname(each) for each in self._reach.verifier):
            return names.like_helper(path) or bool(_ASSERTS.search(text))
        if folder and folder not in self._holding_tests:
            return False
        if not names.like_helper(path):
            return False
        only_data = names.like_expectation(path) and not re.search(r"\b(def|function|class)\b|=>", text)
        return (
            names.maybe_test(path)
            or only_data
            or bool(re.search(r"\bassert|AssertionError|\bpytest\b", text))
        )

    def _is_test_data(self, path: str, tree: Tree) -> bool:
        if tree is not self._base and not names.like_expectation(path):
            return False
        if names.like_expectation(path):
            clues = [part for part in path.split("/") if names.like_expectation(part)]
            readers = self._readers(clues[0], tree)
        elif not names.like_data(path):
            return False
        else:
            readers = self._readers(posixpath.basename(path), tree)
        if not readers or not all(self._plainly_test(reader, tree) for reader in readers):
            return False
        # A test that runs none of the project's code is inspecting this file.
        return names.like_expectation(path) or any(self._uses_source(reader) for reader in readers)

    def _readers(self, name: str, tree: Tree) -> list[str]:
        in_quotes = re.compile(rf"""["'`/]{re.escape(name)}["'`/]""")
        code = filter(names.is_code, tree.mentioning(name))
        return [path for path in code if path.endswith(".sh") or in_quotes.search(tree.text(path))]

    def _users(self, path: str, tree: Tree) -> list[str]:
        mentions = [other for other in tree.mentioning(stem(path)) if other != path and names.is_code(other)]
        return [other for other in mentions if imports(tree.text(other), stem(path))]

    def _uses_source(self, test: str) -> bool:
        text = self._base.text(test)
        modules = self._source_names.intersection(re.findall(r"\w+", text)) - {stem(test)}
        return any(imports(text, module) for module in modules)

    @staticmethod
    def _named_after(test: str, path: str) -> bool:
        return names.like_test(test) and _subject_of(test) == stem(path)

    @cached_property
    def _source_names(self) -> set[str]:
        source = [path for path in self._base.files if names.is_code(path) and not names.like_test(path)]
        return {stem(part) for path in source for part in path.split("/")}

    @cached_property
    def _holding_tests(self) -> set[str]:
        likely = [path for path in self._base.files if names.maybe_test(path) and not names.surely_test(path)]
        self._base.load(likely)
        tests = [path for path in likely if DEFINES_TESTS.search(self._base.text(path))]
        tests += [*filter(names.surely_test, self._base.files), *filter(names.like_check, self._loaded)]
        return {posixpath.dirname(path) for path in tests}

    @cached_property
    def _folders(self) -> set[str]:
        """Folders whose name might mean tests, and which hold some, but not the code that they test."""
        above = {folder for holder in self._holding_tests for folder in parents(f"{holder}/")}
        tested = {
            (posixpath.dirname(test), _subject_of(test)) for test in filter(names.like_test, self._base.files)
        }
        code = (path for path in self._base.files if names.is_code(path) and not names.like_test(path))
        mixed = {
            folder
            for path in code
            if (posixpath.dirname(path), stem(path)) in tested
            for folder in parents(path)
        }
        return {
            folder
            for folder in above - mixed
            if posixpath.basename(folder) in _FOLDERS_FOR_TESTS
            and ("/" not in folder or folder.endswith("/test") or folder in self._reach.test_paths)
        }


def _subject_of(test: str) -> str:
    return re.sub(r"^test[_-]|[_-]test$", "", stem(test), count=1)


def imports(text: str, module: str) -> bool:
    name = re.escape(module)
    forms = (
        rf"^\s*(?:from|import|(?:pub )?mod)\b.*\b{name}\b|(?:require\(|import\(|from )['\"][^'\"]*\b{name}\b"
    )
    return bool(re.search(forms, text, re.MULTILINE))
