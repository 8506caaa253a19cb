"""Temporal places, retries and schedules whole runs and items. All else is in the journal, on the remote."""

from loopctl.adapters import extras

extras.require("temporal", "temporalio", "Running on Temporal")
