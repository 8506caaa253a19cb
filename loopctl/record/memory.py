"""A loop's memory as a document: its sections, how two versions merge, and what a prompt gets of it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from loopctl.text import clip

NOTES, LEARNED, STATUS = "## Notes", "## Learned", "## Status"
END_OF_STATUS = "<!-- Status, up to here, is rewritten after every run. -->"
PROMPT_CHARACTERS = {"notes": 20_000, "learned": 6_000, "status": 4_000}
INDEX_ENTRY = re.compile(r"- Topic `\w+`, [\d,]+ older note")

Lines = tuple[str, ...]


@dataclass(frozen=True)
class Memory:
    """Everything but the bodies of Learned and Status belongs to people, wherever they put it."""

    top: Lines = ()
    learned: Lines = ()
    middle: Lines = ()
    status: Lines = ()
    bottom: Lines = ()

    @classmethod
    def new(cls, title: str) -> "Memory":
        return cls(top=(f"# {title}", "", NOTES))

    @classmethod
    def parse(cls, text: str) -> "Memory":
        """Ours are the last headings of their names: notes that were imported may use the same."""
        lines = text.split("\n")
        headings = _headings(lines)

        def section(title: str, after: int) -> tuple[int, int]:
            starts = [at for at in headings if lines[at].rstrip() == title and at >= after]
            if not starts:
                return len(lines), len(lines)
            return starts[-1], next((at for at in headings if at > starts[-1]), len(lines))

        learned, learned_end = section(LEARNED, 0)
        status, status_end = section(STATUS, learned_end if learned < len(lines) else 0)
        if learned > status:  # someone deleted the Learned section
            learned = learned_end = status
        bottom = status_end
        if END_OF_STATUS in lines[status:status_end]:
            status_end = lines.index(END_OF_STATUS, status)
            bottom = status_end + 1
        parts = (0, learned), (learned + 1, learned_end), (learned_end, status), (status + 1, status_end)
        return cls(*(_trimmed(lines[start:end]) for start, end in (*parts, (bottom, len(lines)))))

    def render(self) -> str:
        status = (STATUS,), self.status, (END_OF_STATUS,)
        blocks = (self.top, (LEARNED,), self.learned, self.middle, *status, self.bottom)
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    def with_notes(self, lines: Sequence[str]) -> "Memory":
        notes = _trimmed(lines)
        if not notes or "\n" + "\n".join(notes) + "\n" in "\n" + "\n".join(self.top) + "\n":
            return self
        return replace(self, top=(*self.top, "", *notes))

    def with_edits(self, edited: "Memory", since: "Memory | None") -> "Memory":
        """Merge a person's version, which they made from `since`. Where both changed, theirs stands."""
        old = since or Memory()
        merged = Memory(
            top=_merged(self.top, edited.top, old.top),
            learned=_merged(self.learned, edited.learned, old.learned),
            middle=_merged(self.middle, edited.middle, old.middle),
            status=self.status if since or self.status else edited.status,
            bottom=_merged(self.bottom, edited.bottom, old.bottom),
        )
        # Status is about to be rewritten, and what a person typed there must outlive that.
        return merged.with_notes([line for line in edited.status if line not in old.status] if since else [])

    def after_run(self, day: str, notes: Iterable[str], status: Sequence[str]) -> "Memory":
        known = {line.partition(": ")[2] for line in self.learned}
        new = [f"- {day}: {note}" for note in dict.fromkeys(notes) if note not in known]
        return replace(self, learned=(*self.learned, *new), status=tuple(status))

    @property
    def exceeds_a_prompt(self) -> bool:
        is_long = len("\n".join(self.learned)) > PROMPT_CHARACTERS["learned"]
        return is_long or any(map(INDEX_ENTRY.match, self.learned))

    def for_prompt(self) -> str:
        """Bounded however old the loop is: people's notes, the newest entries, and where things stand."""
        top = self.top[self.top.index(NOTES) + 1 :] if self.top[1:3] == ("", NOTES) else self.top
        notes = "\n".join((*top, *self.middle, *self.bottom)).strip()
        learned = "\n".join(line for line in self.learned if not INDEX_ENTRY.match(line))
        if len(learned) > PROMPT_CHARACTERS["learned"]:
            learned = learned[-PROMPT_CHARACTERS["learned"] :].partition("\n")[2]
        parts = {
            "Notes from the people who run this loop; follow them": clip(notes, PROMPT_CHARACTERS["notes"]),
            "Older notes, which `recall` reads": "\n".join(filter(INDEX_ENTRY.match, self.learned))[:3000],
            "What the loop learned, oldest first; it may be out of date": learned,
            "Status. Work from earlier runs is in your files only if a person merged it": "\n".join(
                self.status
            )[: PROMPT_CHARACTERS["status"]],
        }
        return "\n\n".join(f"## {title}\n{text}" for title, text in parts.items() if text)


def _headings(lines: Sequence[str]) -> list[int]:
    """The line numbers of top- and second-level headings, outside closed code blocks."""
    text = "\n".join(lines)
    code = re.compile(r"^(`{3,}|~{3,})[^`\n]*\n(?:.*\n)*?\1\s*?$", re.MULTILINE)
    blanked = code.sub(lambda block: "\n" * block[0].count("\n"), text)
    return [at for at, line in enumerate(blanked.split("\n")) if re.match("##? ", line)]


def _trimmed(lines: Sequence[str]) -> Lines:
    filled = [at for at, line in enumerate(lines) if line.strip()]
    return tuple(lines[filled[0] : filled[-1] + 1]) if filled else ()


def _merged(recorded: Lines, edited: Lines, old: Lines) -> Lines:
    """The person's lines, less what the record has dropped since `old`, plus what it has gained."""
    if edited == old:
        return recorded
    dropped = Counter(old) - Counter(recorded)
    dropped -= Counter(old) - Counter(edited)
    gained = Counter(recorded) - Counter(old)
    gained -= Counter(edited) - Counter(old)
    kept = [line for line in edited if not _take(dropped, line)]
    added = [line for line in reversed(recorded) if _take(gained, line)]
    return _trimmed([*kept, *reversed(added)])


def _take(counts: Counter[str], line: str) -> bool:
    counts[line] -= 1
    return counts[line] >= 0
