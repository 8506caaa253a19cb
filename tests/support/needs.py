"""Skipping what a machine cannot run, except in CI, where nothing may skip."""

import os
import shutil
from pathlib import Path

import pytest


def missing(reason):
    if os.environ.get("LOOPCTL_TEST_NO_SKIPS"):
        pytest.fail(f"would skip: {reason}")
    pytest.skip(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(f"{program} is not installed")


def installed(script, path):
    """Something that `.ci/install-SCRIPT` puts in the user's cache."""
    found = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "loopctl-tests", script, path)
    return found if found.exists() else missing(f"{found.name} is not installed: run .ci/install-{script}")
