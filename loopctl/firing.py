"""Why a loop started by itself."""

import json
from datetime import datetime

from pydantic import Field, JsonValue

from loopctl.model import FORMAT, Data


class Occurrence(Data):
    """Something that happened in the world: an event, as loop files and the docs call it."""

    format: int = FORMAT
    id: str
    name: str
    at: datetime
    payload: dict[str, JsonValue] = {}
    chain: list[str] = []
    """The loops whose runs led to it."""

    def field(self, *steps: str) -> JsonValue:
        value: JsonValue = self.payload
        for step in steps:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    @property
    def variables(self) -> dict[str, str]:
        return {"LOOPCTL_EVENT_NAME": self.name}

    @property
    def files(self) -> dict[str, str]:
        """What commands find in files, by the variable that names each."""
        return {"LOOPCTL_EVENT": json.dumps(self.payload)}

    @property
    def issue(self) -> int | None:
        """The number of the issue or pull request that it is about."""
        number = self.field("issue", "number") or self.field("pull_request", "number")
        return number if isinstance(number, int) else None


class Firing(Data):
    """What woke the loop."""

    source: str = Field(description="`schedule`, `every`, `after`, `tick`, or an event's name.")
    reason: str
    slot: datetime | None = Field(default=None, description="The time for which it was due.")
    missed: int = Field(default=0, description="Earlier slots that went by with no run.")
    event: str | None = Field(default=None, description="The event's id.")
    chain: list[str] = Field(default=[], description="The loops whose runs led to this one.")
