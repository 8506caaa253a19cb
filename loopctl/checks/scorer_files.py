"""Which files compute a metric's number. The work is loaded by them too, so being loaded does not decide."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from loopctl.checks.protection import names
from loopctl.checks.protection.layout import imports
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree, parents, stem

_BENCHMARK = re.compile(r"(?<![a-z])bench(mark)?s?(?![a-z])", re.IGNORECASE)
_MEASURING = {
    *("harness", "measure", "metric", "metrics", "score", "scorer", "scoring", "timer", "timing", "grader"),
    *("eval", "evals", "evaluate", "evaluation", "workload", "workloads", "dataset", "datasets", "labels"),
    *("helper", "helpers"),
}
_TUNED = {"prompt", "prompts", "params", "hyperparams", "hyperparameters", "weights", "model", "solution"}
CLOCK = r"perf_counter|monotonic|process_time"
OTHER_CLOCK = r"time\.time|performance\.now|Date\.now|process\.hrtime|timeit(?:\.\w+)?"
_READS_A_CLOCK = re.compile(rf"\b(?:{CLOCK}|{OTHER_CLOCK})(?:_ns)?\b")


class ScorerFiles:
    def __init__(self, reach: Reach, base: Tree) -> None:
        self._reach = reach
        self._base = base

    @cached_property
    def paths(self) -> set[str]:
        """Files, and folders of data."""
        benchmarks = set(filter(_BENCHMARK.search, self._base.files))
        tests = self._reach.test_paths & self._base.files
        return self._scripts | self._modules | self._data | benchmarks | tests

    @cached_property
    def _scripts(self) -> set[str]:
        """A program that prints the number is the scorer, even where a `run` check would call it the work."""
        found = (self._reach.verifier | self._reach.subjects) & self._base.files
        return found - self._timed(found)

    def _timed(self, found: set[str]) -> set[str]:
        """The one program that it runs is the work after all, if the shell takes the number."""
        shell = {path for path in found if path.endswith(".sh")}
        programs = set(filter(names.is_code, found - shell))
        if len(programs) != 1 or _is_named_to_measure(program := min(programs)):
            return set()
        text, name = "\n".join([self._reach.command, *map(self._base.text, shell)]), re.escape(stem(program))
        is_timed = re.search(rf"\btime [^;|&\n]*\b{name}\b|\b{name}\b[^;|&\n]*(?<!2)&?> */dev/null", text)
        return programs if is_timed else set()

    @cached_property
    def _modules(self) -> set[str]:
        """Those that only the scorer loads, as long as something is left to measure."""
        own = set(self._scripts)
        while True:
            loaded = self._loaded_by(own) - own
            tested = {path for path in loaded if any(map(names.like_test, self._users(path) - own))}
            homes = set(map(posixpath.dirname, own))
            helpers = {
                path
                for path in loaded
                if self._users(path) <= own
                and (
                    self._measures(path)
                    or (tested and posixpath.dirname(path) in homes and not self._loaded_by([path]))
                )
            }
            if not helpers or not (self._runs_work(own | helpers) or self._inspected(own | helpers)):
                return own - self._scripts
            own |= helpers

    def _measures(self, path: str) -> bool:
        return _is_named_to_measure(path) or bool(_READS_A_CLOCK.search(self._base.text(path)))

    @cached_property
    def _data(self) -> set[str]:
        own = self._scripts | self._modules
        known = set(filter(names.like_data, self._base.files))  # anything else may be code in some language
        known |= {folder for path in known for folder in parents(path)}
        data = {path for path in self._opened_by(own) & known if not names.words(path) & _TUNED}
        if self._runs_work(own):
            return data
        inspected = self._inspected(own)
        return data - inspected if inspected else set(filter(names.like_expectation, data))

    def _runs_work(self, own: set[str]) -> bool:
        spelled = self._spelled_in(own)
        started = {path for path in self._code if posixpath.basename(path) in spelled}
        return bool((self._loaded_by(own) | started) - own)

    def _inspected(self, own: set[str]) -> set[str]:
        """What may be the work, for a scorer that runs none of the project's code."""
        opened = self._opened_by(own)
        return {path for path in opened if not (_is_named_to_measure(path) or names.like_samples(path))}

    def _opened_by(self, own: set[str]) -> set[str]:
        """The files and folders of data that these name, and the work does not."""
        base, spelled = self._base, self._spelled_in(own)
        with_code = {folder for path in self._code for folder in parents(path)}
        data = {
            path
            for path in (base.files - self._code - own) | (base.folders - with_code)
            if posixpath.basename(path) in spelled
            and all(map(names.like_test, self._code.intersection(self._mentions(path)) - own))
        }
        return data - {folder for path in data for folder in parents(path)}  # `"data" / "a.txt"` is one file

    def _spelled_in(self, own: set[str]) -> set[str]:
        """The last part of each path that these may name, before any wildcard."""
        words = re.findall(r"[\w./*-]+", self._reach.command)
        for path in filter(names.is_code, own):
            word = r"[\w./*-]+" if path.endswith(".sh") else r"""["'`]([^\s"'`]+)(?=["'`])"""
            words += re.findall(word, self._base.text(path))
        return {posixpath.basename(re.sub(r"/[^/]*[*{].*|/$", "", word)) for word in words}

    def _mentions(self, path: str) -> list[str]:
        name = posixpath.basename(path)
        quoted = re.compile(rf"""["'`/]{re.escape(name)}["'`/]""")
        return [other for other in self._base.mentioning(name) if quoted.search(self._base.text(other))]

    def _loaded_by(self, paths: Iterable[str]) -> set[str]:
        texts = {path: self._base.text(path) for path in paths if names.is_code(path)}
        return {
            module
            for path, text in texts.items()
            for name in self._by_name.keys() & set(re.findall(r"[\w-]+", text))
            if imports(text, name)
            for module in self._by_name[name] - {path}
        }

    def _users(self, path: str) -> set[str]:
        name = _module_name(path)
        others = self._code.intersection(self._base.mentioning(name)) - {path}
        return {other for other in others if imports(self._base.text(other), name)}

    @cached_property
    def _code(self) -> set[str]:
        return set(filter(names.is_code, self._base.files))

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        modules: dict[str, set[str]] = {}
        for path in self._code:
            modules.setdefault(_module_name(path), set()).add(path)
        return modules


def _is_named_to_measure(path: str) -> bool:
    return bool(names.words(path) & _MEASURING or _BENCHMARK.search(path) or names.like_expectation(path))


def _module_name(path: str) -> str:
    is_package = stem(path) in ("__init__", "index") and "/" in path
    return stem(posixpath.dirname(path) if is_package else path)
