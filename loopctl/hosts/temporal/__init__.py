"""Temporal places, retries and schedules whole runs and items. All else is in the journal, on the remote."""

from importlib.util import find_spec

from loopctl.errors import UsageError

if not find_spec("temporalio"):
    raise UsageError(
        "--temporal needs Temporal's SDK. Install loopctl with its extra: pipx install '.[temporal]'"
    )
