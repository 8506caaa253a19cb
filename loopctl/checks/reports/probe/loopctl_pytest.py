"""A pytest plugin that logs every test as it is planned and as it ends. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import re
from typing import Any

import loopctl_log  # type: ignore[import-not-found]
import pytest

_FALLBACK = re.compile(r"'--junitxml=[^']*/probe-\w+/fallback\.xml'|--junitxml=\S*/probe-\w+/fallback\.xml")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    args[:] = [arg for arg in args if not (_FALLBACK.fullmatch(arg) or _FALLBACK.fullmatch(f"'{arg}'"))]
    if loopctl_log.wanted():
        early_config.pluginmanager.register(Listener(early_config))


class Listener:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.log = loopctl_log.Log("pytest")
        self.options = os.environ.get("PYTEST_ADDOPTS", "")
        os.environ["PYTEST_ADDOPTS"] = _FALLBACK.sub("", self.options)
        self.interrupted = False
        self.root = loopctl_log.relative(getattr(config, "rootpath", None) or config.rootdir)
        config.add_cleanup(self.close)

    def name(self, nodeid: str) -> str:
        """Relative to the repository, because pytest's own root moves with its config file."""
        return nodeid if self.root == "." else f"{self.root}/{nodeid}"

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            kind = "trouble" if report.nodeid in ("", ".") else report.outcome
            self.log.write(kind, self.name(report.nodeid), report.longreprtext)
            self.log.write("files", [self.name(report.nodeid)])

    def pytest_collection_finish(self, session: Any) -> None:
        self.plan([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plan(ids)

    def plan(self, nodeids: list[str]) -> None:
        for nodeid in nodeids:
            self.log.write("unrun", self.name(nodeid), "")
        manager = self.config.pluginmanager
        # A project that is itself a plugin has its source loaded through an entry point.
        installed = [plugin for plugin, _ in manager.list_plugin_distinfo()]
        local = [
            each for each in manager.get_plugins() if each not in installed and hasattr(each, "__file__")
        ]
        plugins = [loopctl_log.relative(each.__file__) for each in local]
        self.log.write("files", [path for path in plugins if "-packages/" not in path])
        self.log.write("files", list({self.name(nodeid.split("::")[0]) for nodeid in nodeids}))
        self.log.describe_imports()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            printed = "".join(f"\n--- {title}\n{text[-600:]}" for title, text in report.sections)
            self.log.write("failed", self.name(report.nodeid), report.longreprtext + printed)
        elif report.skipped or (report.passed and report.when == "call"):
            self.log.write(report.outcome, self.name(report.nodeid), "")

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        # pytest stops itself this way after a collection error, which is an ordinary failure.
        self.interrupted = excinfo.typename != "Interrupted"

    def pytest_sessionfinish(self) -> None:
        if not self.interrupted:
            self.log.write("end")

    def close(self) -> None:
        listing_only = ("collectonly", "help", "version", "markers", "showfixtures", "setupplan", "setuponly")
        self.log.close(keep=not any(getattr(self.config.option, name, False) for name in listing_only))
        os.environ["PYTEST_ADDOPTS"] = self.options
