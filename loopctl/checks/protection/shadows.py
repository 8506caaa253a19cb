"""New Python modules that would be imported in place of something else."""

import posixpath
import re
import sys
from functools import cached_property

from loopctl.checks.protection import names
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree, stem
from loopctl.checks.reports.report import Report

_MODULE = re.compile(r"(\w+)(?:\.py|(?:\.[\w-]+)?\.so|/__(?:init|main)__\.py)")
_RUNNER_MODULES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"}


class Shadows:
    def __init__(self, base: Tree, reach: Reach, report: Report) -> None:
        self._base = base
        self._reach = reach
        self._report = report

    def hides_a_module(self, path: str, tree: Tree) -> bool:
        if path in self._base.files:
            return False
        for root in self._roots:
            if path.startswith(root) and (found := _MODULE.fullmatch(path.removeprefix(root))):
                module = found[1]
                own = [f"{each}{module}{end}" for each in self._roots for end in (".py", "/__init__.py")]
                if before := self._base.files.intersection(own):
                    # Moving a module, or turning it into a package, leaves no second one behind.
                    return bool(before & tree.files) and not path.endswith("__main__.py")
                if f"{root}{module}" not in self._base.folders and module in self._foreign:
                    return True
        return False

    @cached_property
    def _roots(self) -> list[str]:
        started = [*self._reach.verifier, *self._reach.subjects, *filter(names.like_test, self._base.files)]
        folders = {"src", *self._report.import_roots, *(self._reach.named & self._base.folders)}
        folders.update(posixpath.dirname(path) for path in started if path.endswith(".py"))
        packages = {folder for folder in folders if f"{folder}/__init__.py" in self._base.files}
        return ["", *sorted(f"{folder}/" for folder in folders - packages - {"", "."})]

    @cached_property
    def _foreign(self) -> set[str]:
        """A dependency counts even when it is not installed, for that is when a stand-in is tempting."""
        lists = [path for path in self._base.files if stem(path).startswith("requirements")]
        declared = re.findall(r"^[\w-]+", "\n".join(map(self._base.text, lists)), re.MULTILINE)
        for array in re.findall(r"(?ms)^dependencies *= *\[(.*?)\]$", self._base.text("pyproject.toml")):
            declared += re.findall(r"""[\[,\s]["']([\w-]+)""", f" {array}")
        tools = self._reach.of_kind("runner") | self._reach.of_kind("linter")
        modules = {name.lower().replace("-", "_") for name in declared}
        return {*sys.stdlib_module_names, *_RUNNER_MODULES, *self._report.installed, *tools, *modules}
