"""What the process that runs a loop lends it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from loopctl.clock import Clock
from loopctl.events import Emit
from loopctl.model import Candidate, Decision, Question
from loopctl.record.batch import Batch


@dataclass(frozen=True)
class Host:
    clock: Clock
    emit: Emit
    ask: Callable[[Question, Candidate, str], Decision | None] | None = None
    """Puts a question, with the candidate and its diff, to a person who is there."""
    outward_clock: Clock | None = None
    """If set, this process only settles a killed run, and may finish sending what that had begun."""
    role: Literal["runner", "submitter", "worker"] = "runner"
    """A submitter only claims a run, for workers to carry out. A worker hands out the items of a queue."""


class HandedOver(Exception):
    """The run is on the remote, still claimed, for other processes to go on with."""

    def __init__(self, run: str, batch: Batch | None = None) -> None:
        self.run = run
        self.batch = batch
