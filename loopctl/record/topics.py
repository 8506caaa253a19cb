"""Keeping memory small: older entries move to topic files, and an index of those stays behind.

No model takes part, so nothing is reworded and nothing is paid for. Notes and open deferrals never move.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from loopctl.record.memory import INDEX_ENTRY, PROMPT_CHARACTERS, Memory
from loopctl.text import count

MAX_TOPICS = 16
TOPIC_BYTES = 24_000
_SMALLEST_TOPIC = 3
_OTHER = "other"
_DATED = re.compile(r"- \d{4}-\d\d-\d\d: ")
_HISTORY = ("### To try again", "### Handled, newest first")
_FILLER = frozenset(("a", "an", "the", "please"))
_COMMON = frozenset(
    """about after again also always and any are back beat because been before being but can cannot does
    each every for from had has have how into its just like make makes more most must need needs never not
    now once one only other our out over rolled same should some still than that the their them then there
    these they this tried under until use used uses using was were what when where which while who will with
    without would you your""".split()  # noqa: SIM905
)

Topics = dict[str, str]
"""The text of each topic file, by its name."""


def kept_small(memory: Memory, topics: Mapping[str, str], max_size: int) -> tuple[Memory, Topics]:
    """The memory, and the topic files that changed."""
    immovable = _size(_with_less_history(replace(memory, learned=()), 0))
    if immovable >= max_size:  # the limit cannot be kept, and long notes must not stop the loop learning
        max_size = immovable + max_size // 2
    if _size(memory) <= max_size:
        return memory, {}
    entries = _distinct(_entries(line for line in memory.learned if not INDEX_ENTRY.match(line)))
    # Room is left free, so that this does not happen again after every run.
    room = min((max_size - immovable) // 2, PROMPT_CHARACTERS["learned"])
    newest = _newest(entries, room) or entries[-1:]
    while True:
        filed = _filed(entries[: len(entries) - len(newest)], topics)
        learned = [*_index({**topics, **filed}), *(line for entry in newest for line in entry.split("\n"))]
        smaller = _with_less_history(replace(memory, learned=tuple(learned)), max_size)
        if _size(smaller) <= max_size or len(newest) <= 1:
            return smaller, filed
        newest = newest[(len(newest) + 1) // 2 :]


def recalled(query: str, memory: Memory, topics: Mapping[str, str]) -> str:
    """A topic by its name, or else the entries anywhere that have all of these words."""
    if text := topics.get(query.strip(" `").casefold()):
        return text
    lines = "\n".join([*topics.values(), *memory.learned]).splitlines()
    words = query.casefold().split()
    texts = {entry: _DATED.sub("", entry, 1).casefold() for entry in _entries(lines)}
    found = [entry for entry, text in texts.items() if all(word in text for word in words)]
    return "\n".join(_newest(sorted(found), TOPIC_BYTES))


def _size(memory: Memory) -> int:
    """With room for the first line of the exported file."""
    return len(memory.render().encode(errors="replace")) + 200


def _entries(lines: Iterable[str]) -> list[str]:
    """An indented line belongs to the one above."""
    return [each.rstrip() for each in re.split(r"\n(?=\S)", "\n".join(lines)) if each.strip()]


def _distinct(entries: Sequence[str]) -> list[str]:
    """Entries that differ only in date, case, articles and full stops are merged into the newest."""
    by_meaning: dict[tuple[str, ...], str] = {}
    for entry in entries:
        words = (word.rstrip(".,;") for word in _DATED.sub("", entry, 1).casefold().split())
        meaning = tuple(word for word in words if word not in _FILLER)
        by_meaning.pop(meaning, None)
        by_meaning[meaning] = entry
    return list(by_meaning.values())


def _newest(entries: Sequence[str], room: int) -> list[str]:
    for at in reversed(range(len(entries))):
        if (room := room - len(entries[at].encode(errors="replace")) - 1) < 0:
            return list(entries[at + 1 :])
    return list(entries)


def _keywords(entry: str) -> set[str]:
    return set(re.findall(r"\b[a-z][a-z0-9_]{2,23}\b", entry.casefold())) - _COMMON


def _commonest(keywords: Iterable[set[str]]) -> list[tuple[str, int]]:
    return sorted(
        Counter(word for words in keywords for word in words).items(), key=lambda each: (-each[1], each[0])
    )


def _filed(entries: Sequence[str], topics: Mapping[str, str]) -> Topics:
    """Each entry goes to a topic that it names. The rest start new ones, by the words they share."""
    left = {entry: _keywords(entry) for entry in [*_entries([topics.get(_OTHER, "")]), *entries]}
    groups: dict[str, list[str]] = {}

    def take(word: str) -> None:
        groups[word] = [entry for entry, words in left.items() if word in words]
        for entry in groups[word]:
            del left[entry]

    for name in sorted(topics.keys() - {_OTHER}):
        take(name)
    # A word that nearly every entry has tells none of them apart.
    everywhere = {word for word, times in _commonest(left.values()) if times > max(20, len(left) // 2)}
    while len(groups) < MAX_TOPICS - 1:
        shared = [word for word, times in _commonest(left.values()) if times >= _SMALLEST_TOPIC]
        if not (word := next((each for each in shared if each not in everywhere), None)):
            break
        take(word)

    files = {name: [*_entries([topics.get(name, "")]), *group] for name, group in groups.items()}
    texts = {
        name: "".join(f"{entry}\n" for entry in _newest(_distinct(group), TOPIC_BYTES) or group[-1:])
        for name, group in (files | {_OTHER: list(left)}).items()
    }
    return {name: text for name, text in texts.items() if text != topics.get(name, "")}


def _index(topics: Mapping[str, str]) -> list[str]:
    lines = []
    for name, text in sorted(topics.items()):
        if entries := _entries([text]):
            words = [word for word, _ in _commonest(map(_keywords, entries)) if word != name][:4]
            lines.append(
                f"- Topic `{name}`, {count(len(entries), 'older note')}: {', '.join(words)}".rstrip(": ")
            )
    return lines


def _with_less_history(memory: Memory, max_size: int) -> Memory:
    """Status ends with what is over and done with, which the receipts have too."""
    status = list(memory.status)
    first = next((at for at, line in enumerate(status) if line in _HISTORY), len(status))
    while len(status) > first and (
        _size(replace(memory, status=tuple(status))) > max_size or not status[-1].startswith("- ")
    ):
        status.pop()
    while status and not status[-1]:
        status.pop()
    return replace(memory, status=tuple(status))
