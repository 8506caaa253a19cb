"""What a host is told, and what it has to say about a loop."""

from dataclasses import dataclass

from loopctl.errors import LoopctlError
from loopctl.receipt import EXIT_CODES, Receipt


@dataclass(frozen=True)
class Options:
    model: str | None = None
    sandbox: str | None = None


@dataclass(frozen=True)
class Report:
    loop: str
    why: str
    receipt: Receipt | None = None
    error: LoopctlError | None = None
    was_busy: bool = False
    was_woken: bool = False
    """By a source, and not only to have its gates asked once more."""

    @property
    def exit_code(self) -> int:
        if self.receipt:
            return EXIT_CODES[self.receipt.outcome]
        return self.error.exit_code if self.error else 0
