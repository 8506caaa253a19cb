"""Python imports this at start-up. It waits for unittest to be imported, and costs nothing otherwise."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class UnittestWatcher:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "unittest":
            return None
        spec = PathFinder.find_spec(name)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_listen(module: ModuleType) -> None:
                if self in sys.meta_path:
                    sys.meta_path.remove(self)
                load(module)
                if PathFinder.find_spec("loopctl_unittest"):
                    __import__("loopctl_unittest").Listener(module)

            spec.loader.exec_module = load_and_listen  # type: ignore[method-assign]
        return spec


def run_the_one_we_shadow() -> None:
    others = [entry for entry in sys.path if "/probe-" not in entry]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, UnittestWatcher())
run_the_one_we_shadow()
