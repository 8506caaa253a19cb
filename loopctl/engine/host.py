"""What the process that runs a loop lends it."""

from collections.abc import Callable
from dataclasses import dataclass

from loopctl.clock import Clock
from loopctl.events import Emit
from loopctl.model import Candidate, Decision, Question


@dataclass(frozen=True)
class Host:
    clock: Clock
    emit: Emit
    ask: Callable[[Question, Candidate, str], Decision | None] | None = None
    """Puts a question, with the candidate and its diff, to a person who is there."""
    outward_clock: Clock | None = None
    """If set, this process only settles a killed run, and may finish sending what that had begun."""
