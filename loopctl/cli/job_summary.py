"""The page that GitHub Actions shows for a job."""

import os
from collections.abc import Iterable
from pathlib import Path

from loopctl.hosts.report import Report
from loopctl.record.markdown import plain, receipt_page

_MAX_BYTES = 900_000  # GitHub drops a summary of over a mebibyte altogether


def add_to_job_summary(reports: Iterable[Report]) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        parts = (
            receipt_page(each.receipt) if each.receipt else f"- {plain(each.loop)}: {plain(each.why)}\n"
            for each in reports
        )
        with Path(path).open("ab") as summary:
            summary.write("\n".join(parts).encode(errors="replace")[:_MAX_BYTES])
