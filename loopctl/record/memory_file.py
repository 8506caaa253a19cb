"""The memory file in the checkout: a copy of the record's, for people to read and edit."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopctl.errors import LoopctlError
from loopctl.model import FORMAT
from loopctl.record.memory import END_OF_STATUS, Memory
from loopctl.record.store import Record
from loopctl.spec.loader import SpecError, load_spec
from loopctl.spec.models import Spec

FOLDER = ".loopctl"
MAX_BYTES = 10_000_000
_STAMP = re.compile(
    r"^<!-- loopctl memory format=(\d+) loop=(\S+) revision=([0-9a-f]+)\b.*-->[ \t]*\n?", re.M
)


def memory_path(spec: Spec) -> str:
    return spec.memory.file or f"{FOLDER}/memory/{spec.slug}.md"


@dataclass(frozen=True)
class MemoryFile:
    record: Record
    spec: Spec

    @property
    def path(self) -> Path:
        return self.record.repo.root / memory_path(self.spec)

    def text(self) -> str | None:
        name, root = memory_path(self.spec), self.record.repo.root
        if not self.path.resolve().is_relative_to(root):
            raise LoopctlError(f"The memory file {name} is a link that leads out of the repository.")
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise LoopctlError(f"The memory file {name} is over {MAX_BYTES // 1_000_000} MB.")
            return self.path.read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return None
        except UnicodeDecodeError:
            raise LoopctlError(f"The memory file {name} is not UTF-8. Save it as UTF-8.") from None
        except OSError as error:
            raise LoopctlError(f"Cannot read the memory file {name}: {error.strerror}.") from None

    def recorded(self) -> Memory:
        stored = self.record.memory(self.spec.slug)
        return Memory.parse(stored) if stored else Memory.new(self.spec.name)

    def merged(self, text: str | None, into: Memory) -> Memory:
        """`into`, with whatever a person did to the file's `text`."""
        if text is None:
            return into
        stamp = _STAMP.search(text)
        if not stamp and END_OF_STATUS not in text:
            return into.with_notes(text.split("\n"))
        edited = Memory.parse(_STAMP.sub("", text))
        if not stamp:  # ours, with its first line deleted; its Status tells whether it is the latest
            return into.with_edits(edited, since=into if edited.status == into.status else None)
        if int(stamp[1]) > FORMAT:
            raise LoopctlError(
                f"{memory_path(self.spec)} was written by a newer loopctl. Upgrade to read it."
            )
        if stamp[2] != self.spec.slug and (other := self._file_of_loop_that_shares_it(stamp[2])):
            raise LoopctlError(f"{memory_path(self.spec)} is the memory of {other}. Give each loop its own.")
        # Without a base that this loop once had, nothing can count as deleted.
        base = self.record.repo.git.blobs([stamp[3]])[0] if stamp[2] == self.spec.slug else None
        since = Memory.parse(base.decode()) if base and self.record.memory(self.spec.slug) else None
        return into.with_edits(edited, since)

    def _file_of_loop_that_shares_it(self, slug: str) -> str | None:
        """None if that loop is only this one under its old name."""
        state = self.record.state(slug)
        for receipt in self.record.receipts([state.last_run] if state and state.last_run else []):
            with suppress(SpecError):
                other = load_spec(self.record.repo.root / receipt.spec)
                return receipt.spec if (other.slug, other.memory) == (slug, self.spec.memory) else None
        return None

    def export(self, memory: Memory, replacing: str | None) -> bool:
        """False if a person saved since `replacing` was read. Their file stays, for the next run to merge."""
        revision = self.record.memory_revision(self.spec.slug)
        fields = f"format={FORMAT} loop={self.spec.slug} revision={revision}"
        stamp = f"<!-- loopctl memory {fields} (keep this line) -->"
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        if not self.spec.memory.file and not (ignore := target.parent / ".gitignore").exists():
            ignore.write_text("*\n")
        draft = target.with_name(f".{target.name}.loopctl")
        try:
            draft.write_text(f"{stamp}\n{memory.render()}", encoding="utf-8", errors="replace")
            if target.exists():
                draft.chmod(target.stat().st_mode)
            if self.text() != replacing:
                return False
            draft.replace(target)
            return True
        finally:
            draft.unlink(missing_ok=True)
