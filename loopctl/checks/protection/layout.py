"""Which files are tests, or the helpers and data of tests. A name alone rarely decides."""

import posixpath
import re
from functools import cached_property

from loopctl.checks.protection import assertions, names
from loopctl.checks.protection.inline import has_python_tests, rust_product
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree, parents, stem
from loopctl.workspace.bounds import within

DEFINES_TESTS = re.compile(
    r"^\s*(async )?def test|^assert |TestCase\)|^\s*(test|it|describe)(\.\w+)?\(|node:(test|assert)"
    r"""|require\(.assert|#\[(\w+::)?test|@Test|\bTEST(_F|_CASE)?\(|\A#!.*sh\b""",
    re.MULTILINE,
)
_ASSERTS = re.compile(r"\bassert|\bexpect\(|AssertionError|\b(pytest|unittest)\b|\bthrow\b|exit\(")
_EXPECTS_ASSERTION = re.compile(r"(?i:raises|throws?)\(.*AssertionError")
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
        if not (names.maybe_test(path) or (tree is self._base and self._may_be_helper(path))):
            return False
        users = self._users(path, tree)
        if any(not self._plainly_test(user, tree) or self._named_after(user, path) for user in users):
            return False
        if not users:  # runners import these whatever they hold
            return names.maybe_test(path)
        return tree is self._base and self._is_helper(path, users)

    def _plainly_test(self, path: str, tree: Tree) -> bool:
        if (
            names.surely_test(path)
            or path in self._reach.verifier
            or self._folders.intersection(parents(path))
            or path in self._linked_tests
            or (path.endswith(".rs") and within(path.removesuffix(".rs"), self._rust_test_modules))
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

    def _may_be_helper(self, path: str) -> bool:
        """Spares most source files a search for their users."""
        text = self._base.text(path)
        if names.like_helper(path) or "@pytest.fixture" in text:
            return True
        return bool(_ASSERTS.search(text)) and any(assertions.definitions(path, text).values())

    def _is_helper(self, path: str, users: list[str]) -> bool:
        """Of the modules that only tests use, most are the code under test."""
        text, tests = self._base.text(path), "\n".join(map(self._base.text, users))
        if "@pytest.fixture" in text and "plugin" not in names.words(path):
            return True
        other_lines = "\n".join(line for line in tests.splitlines() if not imports(line, stem(path)))
        tests_other_code = self._imports_source(other_lines) or self._starts_source(other_lines)
        defined = assertions.definitions(path, text)
        asserts = any(map(defined.get, re.findall(r"\w+", tests))) and not _EXPECTS_ASSERTION.search(tests)
        if asserts and (tests_other_code or self._uses_source(path)):
            beside_script = any(user in self._reach.verifier for user in users) and names.in_tooling(path)
            if names.like_helper(path) or beside_script or all(defined.values()):
                return True
        if names.like_oracle(path) and tests_other_code:
            return True
        if not names.like_helper(path):
            return False
        folder = posixpath.dirname(path)
        if folder and folder not in self._holding_tests and not names.in_tooling(path):
            return False
        only_data = names.like_expectation(path) and not re.search(r"\b(def|function|class)\b|=>", text)
        return names.maybe_test(path) or only_data or imports(text, "pytest")

    def _is_test_data(self, path: str, tree: Tree) -> bool:
        expected = [part for part in path.split("/") if names.like_expectation(part)]
        if tree is not self._base and not expected:
            return False
        name = posixpath.basename(path)
        if self._only_in_rust_tests(name, tree):
            return True
        if not (expected or names.like_data(path)):
            return False
        clues = expected[:1] or [name, *filter(names.like_samples, path.split("/")[:-1])]
        readers = [reader for clue in clues for reader in self._readers(clue, tree)]
        if not all(self._plainly_test(reader, tree) for reader in readers):
            return False
        texts = [self._base.text(reader) for reader in readers]
        texts += [self._reach.command for clue in clues if f"{clue}/" in self._reach.command]
        # A test that runs none of the project's code is inspecting this file.
        runs_source = any(map(self._uses_source, readers)) or any(map(self._starts_source, texts))
        return bool(expected and readers) or runs_source

    def _only_in_rust_tests(self, name: str, tree: Tree) -> bool:
        if "cargo:test" not in self._reach.programs or name == "Cargo.toml":
            return False
        readers = self._readers(name, tree)
        inline = [path for path in readers if path.endswith(".rs") and not self._plainly_test(path, tree)]
        others = [path for path in readers if path not in inline]
        return (
            bool(inline)
            and not any(name in rust_product(tree.text(path)) for path in inline)
            and all(self._plainly_test(path, tree) for path in others)
        )

    def _readers(self, name: str, tree: Tree) -> list[str]:
        in_quotes = re.compile(rf"""["'`/]{re.escape(name)}["'`/]""")
        return [
            path
            for path in tree.mentioning(name)
            if path.endswith(".sh")
            or (in_quotes.search(tree.text(path)) if names.is_code(path) else path in self._reach.verifier)
        ]

    def _users(self, path: str, tree: Tree) -> list[str]:
        mentions = [other for other in tree.mentioning(stem(path)) if other != path and names.is_code(other)]
        return [other for other in mentions if imports(tree.text(other), stem(path))]

    def _uses_source(self, test: str) -> bool:
        return self._imports_source(self._base.text(test), besides=stem(test))

    def _imports_source(self, text: str, besides: str = "") -> bool:
        modules = self._source_names.intersection(re.findall(r"\w+", text)) - {besides}
        return any(imports(text, module) for module in modules)

    def _starts_source(self, text: str) -> bool:
        """As a program, rather than by importing it."""
        named = {posixpath.basename(word) for word in re.findall(r"[\w./-]+", text)}
        programs = {*self._source, *self._reach.subjects} - self._reach.verifier
        return not named.isdisjoint(map(posixpath.basename, programs))

    @staticmethod
    def _named_after(test: str, path: str) -> bool:
        return names.like_test(test) and _subject_of(test) == stem(path)

    @cached_property
    def _source(self) -> list[str]:
        return [path for path in self._base.files if names.is_code(path) and not names.like_test(path)]

    @cached_property
    def _source_names(self) -> set[str]:
        return {stem(part) for path in self._source for part in path.split("/")}

    @cached_property
    def _linked_tests(self) -> set[str]:
        links = filter(self._base.is_link, filter(names.maybe_test, self._base.files))
        return {posixpath.normpath(posixpath.join(link, "..", self._base.text(link))) for link in links}

    @cached_property
    def _rust_test_modules(self) -> set[str]:
        """Those declared as `#[cfg(test)] mod name;`, as paths without a suffix."""
        return {
            posixpath.join(re.sub(r"(^|/)(lib|main|mod)\.rs$|\.rs$", "", path), module)
            for path in self._base.mentioning("cfg")
            for module in re.findall(r"#\[cfg\(test\)\]\s*(?:pub\S* )?mod (\w+);", self._base.text(path))
        }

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
        mixed = {
            folder
            for path in self._source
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
        rf"^\s*(?:from|import|(?:pub )?mod|source|\.)\s.*\b{name}\b"
        rf"|(?:require\(|import\(|from )['\"][^'\"]*\b{name}\b"
    )
    return bool(re.search(forms, text, re.MULTILINE))
