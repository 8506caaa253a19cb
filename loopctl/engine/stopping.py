"""`loopctl stop`: the step in hand is finished, and no other begins."""

import re
from pathlib import Path
from typing import Any

from loopctl.errors import Stopped
from loopctl.record.journal import Guard, Journal

_BEGINNING = re.compile(r"^ledger/|/(begun|candidate|effects|view/first|effect/\d+/state)$")


def unless_stopped(request: Path, journal: Journal) -> Guard:
    """Every step that costs or sends something is journalled before it begins, so this sees them all."""
    request.unlink(missing_ok=True)

    def guard(values: dict[str, Any]) -> None:
        if any(_BEGINNING.search(key) and key not in journal for key in values) and request.exists():
            raise Stopped(None, "Stopped by `loopctl stop`.")

    return guard
