"""Events that wait for a tick: on this disk, or in the record for other clones."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from loopctl.firing import Occurrence
from loopctl.record.store import Files, Record, parse, stored
from loopctl.text import digest

KEPT = timedelta(days=7)
"""GitHub offers a delivery again for three days."""


class Inbox:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.folder = record.repo.state / "events"
        self._known: dict[str, Occurrence] = {}

    def add(self, event: Occurrence) -> bool:
        """On the disk before this returns. False if it was there already."""
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f".{_name(event)}.{os.urandom(4).hex()}"
        try:
            with draft.open("w") as file:
                file.write(stored(event))
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, self.folder / _name(event))
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(self.folder, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        return True

    def as_files(self, event: Occurrence) -> Files:
        """For the record, from which the old ones go at the same time."""
        shared = self._shared()
        if any(each.id == event.id for each in shared):
            return {}
        return {f"events/{_name(each)}": None for each in shared if _is_old(each)} | {
            f"events/{_name(event)}": stored(event)
        }

    def headlines(self) -> list[Occurrence]:
        """Without their payloads, so that a week of them is cheap to keep in mind."""
        known = {}
        for path in self.folder.glob("[!.]*.json"):
            with suppress(FileNotFoundError):
                event = self._known.get(path.name) or parse(Occurrence, str(path), path.read_bytes())
                if _is_old(event):
                    path.unlink()
                else:
                    known[path.name] = event.model_copy(update={"payload": {}}) if event.payload else event
        self._known = known
        return [*known.values(), *(event for event in self._shared() if not _is_old(event))]

    def whole(self, event: Occurrence) -> Occurrence:
        path = self.folder / _name(event)
        return parse(Occurrence, str(path), path.read_bytes()) if path.exists() else event

    def _shared(self) -> list[Occurrence]:
        names = self._record.names_in("events")
        return self._record.load(Occurrence, [f"events/{name}" for name in names]) if names else []


def _name(event: Occurrence) -> str:
    return f"{digest(event.id)[:24]}.json"


def _is_old(event: Occurrence) -> bool:
    return event.at < datetime.now(UTC) - KEPT
