"""What the engine needs from a queue."""

from typing import Protocol

from loopctl.model import Data, Effect, Item, Mark


class View(Data):
    """An item as it is right now."""

    item: Item
    text: str
    """For a model."""
    mark: Mark = Mark()
    essence: str = ""
    """Differs when a person did something that could make a proposal wrong."""
    people: list[str] = []
    gone: str | None = None
    """Why it is no longer in the queue, if it is not."""


class Source(Protocol):
    def listing(self) -> list[Item]:
        """Everything in the queue, oldest first. A failure raises: it is never an empty list."""

    def view(self, item: Item) -> View: ...

    def reopened(self, item: Item, mark: Mark, *, awaits_reply: bool) -> str | Mark:
        """Why a handled item is due again or, if it is not, the mark to compare it with next time."""

    def mark_after(self, view: View, earlier: Mark, effects: list[Effect]) -> Mark:
        """What to compare the item with in later runs."""
