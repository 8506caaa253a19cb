"""What a file's name suggests. `layout` weighs these against what the file holds and who uses it."""

import posixpath
import re

from loopctl.checks.protection.tree import parents

_CODE = re.compile(
    r".*\.(pyi?|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|php|c|cc|cpp|h|swift|exs?|pl|lua|sh|bash|bats)"
)
_DATA = re.compile(
    r"(?!(.*/)?(package|requirements)).*\.(jsonl?|[ct]sv|txt|ya?ml|xml|dat|bin|in|out|log|png|npy|parquet|pkl)"
)
_SURELY_TEST = re.compile(
    r".+\.(test|spec|test-d)\.\w+|.+_(test\.(go|exs)|spec\.rb)|.+\.(bats|snap|ambr|golden|feature)|conftest\.py"
    r"|(jest|vitest|test)[.-]?setup\.\w+|setupTests\.\w+"
)
_MAYBE_TEST = re.compile(r"tests?([_-].*|\d*)\.\w+|.+[_-]tests?\.\w+|.+Tests?\.\w+|test[a-z]+\.py")
_TEST_FOLDER = re.compile(r"tests|__(tests|snapshots|mocks|fixtures)__|test[_-]?data|.+[_-]tests|tests[_-].+")
_TOOLING_FOLDERS = {"scripts", "script", "tools", "ci", ".ci", "hack", "checks"}
_SECRET = {"hidden", "holdout", "heldout", "held", "secret", "private"}
_CHECKING = {
    *("test", "tests", "runtests", "check", "checks", "checker", "verify", "verifier", "validate", "ci"),
    *(
        "lint",
        "grade",
        "grader",
        "judge",
        "smoke",
        "accept",
        "acceptance",
        "e2e",
        "eval",
        "evaluate",
        "assert",
    ),
    *("hidden", "holdout", "heldout", "held", "compare"),
}
_EXPECTING = {
    *("expected", "expect", "expectations", "golden", "goldens", "snapshot", "snapshots", "fixture", "want"),
    *("fixtures", "cases", "testcases", "baseline", "approved", "answers", "vectors", "reference", "oracle"),
}
_HELPING = {
    *("helper", "helpers", "support", "util", "utils", "common", "harness", "asserts", "assertions", "base"),
    *("testutil", "testutils", "testhelpers", "testlib", "checklib", "matchers", "data", "plugin", "plugins"),
}
_ORACLES = {"reference", "oracle", "expected", "golden", "fixtures"}
_SAMPLES = {
    "data",
    "example",
    "examples",
    "sample",
    "samples",
    "input",
    "inputs",
    "output",
    "outputs",
    "corpus",
}
_GENERATING = {"gen", "generate", "codegen", "build", "compile", "render", "migrate"}
_PRODUCT = {
    *("config", "settings", "conf", "schema", "readme", "docs", "doc", "changelog", "generated", "gen"),
    *("version", "manifest", "locale", "locales", "translations", "i18n", "templates", "migrations"),
}


def words(path: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower()))


def is_code(path: str) -> bool:
    return bool(_CODE.fullmatch(path))


def surely_test(path: str) -> bool:
    if _SURELY_TEST.fullmatch(posixpath.basename(path)):
        return True
    return any(is_test_folder(folder) for folder in parents(path))


def is_test_folder(folder: str) -> bool:
    return (
        folder == "test"
        or folder.endswith("src/test")
        or bool(_TEST_FOLDER.fullmatch(posixpath.basename(folder)))
    )


def maybe_test(path: str) -> bool:
    return is_code(path) and bool(_MAYBE_TEST.fullmatch(posixpath.basename(path)))


def like_test(path: str) -> bool:
    return surely_test(path) or maybe_test(path)


def defines_checks(path: str) -> bool:
    """As opposed to supporting them."""
    name = posixpath.basename(path)
    return name != "conftest.py" and (like_test(name) or like_secret(name))


def like_secret(path: str) -> bool:
    return bool(words(path) & _SECRET)


def like_check(path: str) -> bool:
    return surely_test(path) or bool(words(posixpath.basename(path)) & _CHECKING)


def like_expectation(path: str) -> bool:
    return bool(words(path) & _EXPECTING)


def like_helper(path: str) -> bool:
    found = words(posixpath.basename(path)) & (_HELPING | _EXPECTING | _CHECKING - {"test", "tests"})
    return bool(found or "testing" in words(path))


def like_oracle(path: str) -> bool:
    """Code that says what the right answer is."""
    return bool(words(posixpath.basename(path)) & _ORACLES)


def like_samples(folder: str) -> bool:
    return bool(words(folder) & _SAMPLES)


def like_generator(path: str) -> bool:
    return bool(words(posixpath.basename(path)) & _GENERATING)


def like_product(path: str) -> bool:
    """Data that a test would inspect, rather than rely on."""
    return bool(words(path) & _PRODUCT) or path.endswith(
        (".md", ".rst", ".html", ".toml", ".ini", ".cfg", ".sql")
    )


def like_data(path: str) -> bool:
    return bool(_DATA.fullmatch(path)) and not like_product(path)


def in_tooling(path: str) -> bool:
    return any(posixpath.basename(folder) in _TOOLING_FOLDERS for folder in parents(path))
