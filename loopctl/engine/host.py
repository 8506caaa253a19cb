"""What the process that runs a loop lends it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

from loopctl.clock import Clock
from loopctl.events import Emit
from loopctl.model import Candidate, Decision, Question
from loopctl.record.batch import Batch

_FINISHING_SECONDS = 600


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

    @classmethod
    def settling(cls, reason: str, *, may_publish: bool = True) -> Self:
        """A replay on a stopped clock: nothing new can start, and the spend and the work are recorded.

        Only publishing that had begun is finished, so that no later run does it again.
        """
        stopped = Clock()
        stopped.interrupt(reason)
        return cls(
            stopped, lambda _: None, outward_clock=Clock(_FINISHING_SECONDS) if may_publish else stopped
        )


class HandedOver(Exception):
    """The run is on the remote, still claimed, for other processes to go on with."""

    def __init__(self, batch: Batch | None = None) -> None:
        self.batch = batch
