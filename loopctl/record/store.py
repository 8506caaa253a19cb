"""The record: a history of its own, on refs/loopctl/record.

runs/<first two characters>/<run>.json and .md    the receipt, for programs and for people
loops/<loop>/memory.md                            the loop's memory
loops/<loop>/topics/<topic>.md                    its older entries
loops/<loop>/state.json                           what its receipts add up to
loops/<loop>/trigger.json, switch.json            what has started it, and whether a person paused it
loops/<loop>/claim.json                           the run that some clone is working on
events/<id>.json                                  events for loops in other clones
"""

import json
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from pydantic import ValidationError

from loopctl.errors import LoopctlError
from loopctl.locks import locked
from loopctl.model import FORMAT, Data
from loopctl.receipt import Receipt
from loopctl.record.markdown import receipt_page
from loopctl.record.state import LoopState
from loopctl.text import one_line
from loopctl.workspace.repository import Repository

REF = "refs/loopctl/record"

Stored = TypeVar("Stored", bound=Data)
Files = Mapping[str, str | None]
"""New texts by path. None deletes."""


class Record:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo

    def writing(self) -> AbstractContextManager[None]:
        """Hold this from reading what you will change until it is committed."""
        return locked(self.repo.state / "record.lock", patience=60, otherwise="The record is locked.")

    def add(self, slug: str, receipt: Receipt, state: LoopState, memory: str | None, also: Files) -> None:
        files = {
            **also,
            f"{_place(receipt.run)}.json": receipt.model_dump_json(indent=2) + "\n",
            f"{_place(receipt.run)}.md": receipt_page(receipt),
            f"loops/{slug}/state.json": stored(state),
        }
        if memory is not None:
            files[_memory_path(slug)] = memory
        outcome = f"observed {receipt.outcome}" if receipt.observed else receipt.outcome
        subject = f"{one_line(receipt.loop)}: {outcome} ({receipt.run})"
        trailers = f"Loopctl-Loop: {slug}\nLoopctl-Run: {receipt.run}"
        self.commit(files, f"{subject}\n\n{one_line(receipt.reason, 500)}\n\n{trailers}\n")

    def add_memory_edit(self, slug: str, memory: str) -> None:
        self.commit({_memory_path(slug): memory}, f"{slug}: memory edited by hand\n")

    def memory(self, slug: str) -> str:
        return (self._read([_memory_path(slug)])[0] or b"").decode()

    def topics(self, slug: str) -> dict[str, str]:
        names = self.names_in(folder := f"loops/{slug}/topics")
        texts = zip(names, self._read(f"{folder}/{name}" for name in names) if names else (), strict=True)
        return {name.removesuffix(".md"): text.decode() for name, text in texts if text}

    def memory_revision(self, slug: str) -> str | None:
        return self.repo.git.maybe("rev-parse", "--verify", "-q", f"{REF}:{_memory_path(slug)}")

    def state(self, slug: str) -> LoopState | None:
        return next(iter(self.load(LoopState, [f"loops/{slug}/state.json"])), None)

    def states(self) -> dict[str, LoopState]:
        return self.of_loops(LoopState, "state.json", self.names_in("loops"))

    def of_loops(self, kind: type[Stored], name: str, slugs: Sequence[str]) -> dict[str, Stored]:
        """The file `name` of each loop that has it."""
        found = zip(slugs, self._read(f"loops/{slug}/{name}" for slug in slugs), strict=True)
        return {slug: parse(kind, f"loops/{slug}/{name}", data) for slug, data in found if data}

    def revision_of(self, slug: str) -> str | None:
        """Differs once anything is recorded about the loop."""
        return self.repo.git.maybe("rev-parse", "--verify", "-q", f"{REF}:loops/{slug}")

    def receipts(self, runs: Iterable[str]) -> list[Receipt]:
        return self.load(Receipt, [f"{_place(run)}.json" for run in runs])

    def runs_starting_with(self, prefix: str) -> list[str]:
        if not re.fullmatch("[0-9a-f]+", prefix):
            return []
        folders = [prefix[:2]] if len(prefix) > 1 else [f for f in self.names_in("runs") if f[0] == prefix]
        names = (name for folder in folders for name in self.names_in(f"runs/{folder}"))
        return [
            name.removesuffix(".json") for name in names if name.startswith(prefix) and name.endswith(".json")
        ]

    def latest_runs(self, limit: int, slug: str | None = None) -> list[str]:
        """Newest first. A resumed run has several commits, so this may have to look further back."""
        if not self.repo.commit_id(REF):
            return []
        wanted = f"^Loopctl-Loop: {slug.replace('.', '[.]')}$" if slug else "^Loopctl-Run: "
        depth = 2 * limit
        while True:
            log = self.repo.git("log", f"-{depth}", "-E", f"--grep={wanted}", "--format=%B", REF, "--")
            commits = re.findall(r"^Loopctl-Run: (\w+)$", log, re.MULTILINE)
            runs = list(dict.fromkeys(commits))
            if len(runs) >= limit or len(commits) < depth:
                return runs[:limit]
            depth *= 4

    def names_in(self, folder: str) -> list[str]:
        return (self.repo.git.maybe("ls-tree", "--name-only", f"{REF}:{folder}") or "").splitlines()

    def _read(self, paths: Iterable[str]) -> list[bytes | None]:
        return self.repo.git.blobs(f"{REF}:{path}" for path in paths)

    def load(self, kind: type[Stored], paths: list[str]) -> list[Stored]:
        return [parse(kind, path, data) for path, data in zip(paths, self._read(paths), strict=True) if data]

    def commit(self, files: Files, message: str, *, ref: str = REF, parents: Sequence[str] = ()) -> None:
        """fast-import rewrites only the trees on the way to each file, and only ever fast-forwards."""

        def data(text: str) -> bytes:
            content = text.encode(errors="replace")
            return b"data %d\n%b\n" % (len(content), content)

        name, email = self.repo.author
        parents = parents or [*filter(None, [self.repo.commit_id(REF)])]
        stream = [
            os.fsencode(
                f"commit {ref}\ncommitter {name} <{email}> {int(time.time())} {time.strftime('%z')}\n"
            ),
            data(message),
            *(f"{'merge' if at else 'from'} {parent}\n".encode() for at, parent in enumerate(parents)),
            *(
                f"D {path}\n".encode() if text is None else f"M 100644 inline {path}\n".encode() + data(text)
                for path, text in files.items()
            ),
            b"done\n",
        ]
        self.repo.git("fast-import", "--quiet", "--done", stdin=b"".join(stream))


def _place(run: str) -> str:
    return f"runs/{run[:2]}/{run}"


def _memory_path(slug: str) -> str:
    return f"loops/{slug}/memory.md"


def topic_path(slug: str, name: str) -> str:
    return f"loops/{slug}/topics/{name}.md"


def stored(value: Data) -> str:
    return (
        json.dumps({"format": FORMAT} | value.model_dump(mode="json", exclude_defaults=True), indent=1) + "\n"
    )


def parse(kind: type[Stored], name: str, data: bytes) -> Stored:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise LoopctlError(f"{name} in the record was written by a newer loopctl. Upgrade to read it.")
        return kind.model_validate(fields)
    except (ValueError, ValidationError, KeyError, TypeError) as error:
        raise LoopctlError(f"{name} in the record is damaged: {one_line(str(error))}") from None
