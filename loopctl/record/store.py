"""The record: a history of its own, on refs/loopctl/record.

runs/<first two characters>/<run>.json and .md    the receipt, for programs and for people
loops/<loop>/memory.md                            the loop's memory
loops/<loop>/state.json                           what its receipts add up to
"""

import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TypeVar

from pydantic import ValidationError

from loopctl.errors import LoopctlError
from loopctl.model import FORMAT, Data
from loopctl.receipt import Receipt
from loopctl.record.locks import locked
from loopctl.record.markdown import receipt_page
from loopctl.record.state import LoopState
from loopctl.text import one_line
from loopctl.workspace.repository import Repository

REF = "refs/loopctl/record"

Stored = TypeVar("Stored", bound=Data)


class Record:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo

    def writing(self) -> AbstractContextManager[None]:
        """Hold this from reading what you will change until it is committed."""
        return locked(self.repo.state / "record.lock", patience=60, otherwise="The record is locked.")

    def add(self, slug: str, receipt: Receipt, state: LoopState, memory: str | None) -> None:
        files = {
            f"{_place(receipt.run)}.json": receipt.model_dump_json(indent=2) + "\n",
            f"{_place(receipt.run)}.md": receipt_page(receipt),
            f"loops/{slug}/state.json": json.dumps(
                {"format": FORMAT} | state.model_dump(exclude_defaults=True), indent=1
            )
            + "\n",
        }
        if memory is not None:
            files[_memory_path(slug)] = memory
        outcome = f"observed {receipt.outcome}" if receipt.observed else receipt.outcome
        subject = f"{one_line(receipt.loop)}: {outcome} ({receipt.run})"
        trailers = f"Loopctl-Loop: {slug}\nLoopctl-Run: {receipt.run}"
        self._commit(files, f"{subject}\n\n{one_line(receipt.reason, 500)}\n\n{trailers}\n")

    def add_memory_edit(self, slug: str, memory: str) -> None:
        self._commit({_memory_path(slug): memory}, f"{slug}: memory edited by hand\n")

    def memory(self, slug: str) -> str:
        return (self._read([_memory_path(slug)])[0] or b"").decode()

    def memory_revision(self, slug: str) -> str | None:
        return self.repo.git.maybe("rev-parse", "--verify", "-q", f"{REF}:{_memory_path(slug)}")

    def state(self, slug: str) -> LoopState | None:
        return next(iter(self._load(LoopState, [f"loops/{slug}/state.json"])), None)

    def states(self) -> dict[str, LoopState]:
        slugs = self._names_in("loops")
        found = self._read(f"loops/{slug}/state.json" for slug in slugs)
        return {slug: _parse(LoopState, slug, data) for slug, data in zip(slugs, found, strict=True) if data}

    def receipts(self, runs: Iterable[str]) -> list[Receipt]:
        return self._load(Receipt, [f"{_place(run)}.json" for run in runs])

    def runs_starting_with(self, prefix: str) -> list[str]:
        if not re.fullmatch("[0-9a-f]+", prefix):
            return []
        folders = [prefix[:2]] if len(prefix) > 1 else [f for f in self._names_in("runs") if f[0] == prefix]
        names = (name for folder in folders for name in self._names_in(f"runs/{folder}"))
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

    def _names_in(self, folder: str) -> list[str]:
        return (self.repo.git.maybe("ls-tree", "--name-only", f"{REF}:{folder}") or "").splitlines()

    def _read(self, paths: Iterable[str]) -> list[bytes | None]:
        return self.repo.git.blobs(f"{REF}:{path}" for path in paths)

    def _load(self, kind: type[Stored], paths: list[str]) -> list[Stored]:
        return [_parse(kind, path, data) for path, data in zip(paths, self._read(paths), strict=True) if data]

    def _commit(self, files: Mapping[str, str], message: str) -> None:
        """fast-import rewrites only the trees on the way to each file, and only ever fast-forwards."""

        def data(text: str) -> bytes:
            content = text.encode(errors="replace")
            return b"data %d\n%b\n" % (len(content), content)

        name, email = self.repo.author
        parent = self.repo.commit_id(REF)
        stream = [
            os.fsencode(
                f"commit {REF}\ncommitter {name} <{email}> {int(time.time())} {time.strftime('%z')}\n"
            ),
            data(message),
            f"from {parent}\n".encode() if parent else b"",
            *(f"M 100644 inline {path}\n".encode() + data(text) for path, text in files.items()),
            b"done\n",
        ]
        self.repo.git("fast-import", "--quiet", "--done", stdin=b"".join(stream))


def _place(run: str) -> str:
    return f"runs/{run[:2]}/{run}"


def _memory_path(slug: str) -> str:
    return f"loops/{slug}/memory.md"


def _parse(kind: type[Stored], name: str, data: bytes) -> Stored:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise LoopctlError(f"{name} in the record was written by a newer loopctl. Upgrade to read it.")
        return kind.model_validate(fields)
    except (ValueError, ValidationError, KeyError, TypeError) as error:
        raise LoopctlError(f"{name} in the record is damaged: {one_line(str(error))}") from None
