"""Skipping what a machine cannot run, except in CI, where nothing may skip."""

import os
import shutil

import pytest


def missing(reason):
    if os.environ.get("LOOPCTL_TEST_NO_SKIPS"):
        pytest.fail(f"would skip: {reason}")
    pytest.skip(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(f"{program} is not installed")
