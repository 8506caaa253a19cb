"""`items: {checklist: FILE}`: a Markdown task list or a prd.json. Ticking changes no other byte of it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any

from loopctl.errors import LoopctlError
from loopctl.items.source import View
from loopctl.model import Effect, Item, Mark
from loopctl.text import clip, digest, one_line, storable

if TYPE_CHECKING:
    from markdown_it.token import Token

MAX_BYTES = 1_000_000
_BOX = re.compile(r"\[( ?[xX~/]? {0,2})\](?![(\[:])\s*(?=\S)")
"""With `~` or `/`, someone has begun it."""
_LIKE_A_BOX = re.compile(r"(?:[\s>#*_+-]|\d+[.)])*\[ +\](?![(\[:]).*\w")
_LISTED_BOX = re.compile(rf"[\s>]*(?:[-*+]|\d+[.)])\s+{_BOX.pattern}")
_URGENCY = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")(?:\s*:\s*(true|false))?')


@dataclass
class _Entry:
    id: str
    title: str
    is_done: bool
    span: tuple[int, int]
    """What a tick replaces."""
    details: str = ""
    context: str = ""
    parent: "_Entry | None" = None
    children: list["_Entry"] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        """A box with open boxes below it is their heading, and not work of its own."""
        return not self.is_done and all(child.is_done for child in self.children)

    @property
    def criteria(self) -> str:
        """Its own, and what the boxes above it say before their first box: they get no turn of their own."""
        parts, above = [self.details], self.parent
        while above:
            said = takewhile(lambda line: not _LISTED_BOX.match(line), above.details.splitlines())
            parts += [f"From {above.title}:\n{text}"] if (text := "\n".join(said).rstrip()) else []
            above = above.parent
        return "\n\n".join(filter(None, parts))


class Checklist:
    def __init__(self, file: str, content: bytes | None, *, has_every_tick: bool = True) -> None:
        """The user's own copy lacks the ticks of work that they have not merged yet."""
        self._has_every_tick = has_every_tick
        if content is None:
            raise LoopctlError(f"items.checklist names {file}, which is missing or ignored by git.")
        if len(content) > MAX_BYTES:
            raise LoopctlError(f"The checklist {file} is over {MAX_BYTES // 1_000_000} MB.")
        try:
            self._text = content.decode()
        except UnicodeDecodeError:
            raise LoopctlError(f"The checklist {file} is not UTF-8. Save it as UTF-8.") from None
        self._file = file
        self._is_json = file.lower().endswith(".json")
        text = re.sub("^\ufeff", " ", self._text)  # of the same length, so that spans hold for both
        self._entries = _stories(file, text) if self._is_json else _tasks(file, text)
        if not self._entries:
            form = (
                'objects with `"passes": false`'
                if self._is_json
                else "lines such as `- [ ] Add a login page`"
            )
            raise LoopctlError(f"The checklist {file} has no items. They are {form}.")

    @property
    def done(self) -> set[str]:
        return {entry.id for entry in self._entries if entry.is_done}

    def ticked(self, ids: Collection[str]) -> bytes:
        """A heading's box is ticked along with the last one below it."""
        done, spans = self.done, []
        for entry in self._entries:
            box = entry if entry.id in ids else None
            while box and box.id not in done and all(child.id in done for child in box.children):
                done.add(box.id)
                spans.append(box.span)
                box = box.parent
        text = self._text
        for start, end in sorted(spans, reverse=True):
            text = text[:start] + ("true" if self._is_json else "x") + text[end:]
        return text.encode()

    def listing(self) -> list[Item]:
        return [
            Item(
                id=each.id,
                title=each.title,
                fields={
                    **each.fields,
                    "id": each.id,
                    "title": each.title,
                    "details": each.criteria,
                    "under": each.context,
                },
            )
            for each in self._entries
            if each.is_open
        ]

    def view(self, item: Item) -> View:
        under = f"Under: {item.fields['under']}" if item.fields["under"] else ""
        text = "\n\n".join(filter(None, [item.title, str(item.fields["details"]), under]))
        return View(item=item, text=clip(text, 30_000), mark=_mark(item))

    def reopened(self, item: Item, mark: Mark, *, awaits_reply: bool) -> str | Mark:
        if self._has_every_tick and not awaits_reply:
            return "its box is still open"
        return mark if mark == _mark(item) else f"it was edited in {self._file}"

    def mark_after(self, view: View, earlier: Mark, effects: list[Effect]) -> Mark:
        return view.mark


def _mark(item: Item) -> Mark:
    return Mark(head=digest(f"{item.title}\n{item.fields['details']}")[:20])


def _tasks(file: str, text: str) -> list[_Entry]:
    """A Markdown parser finds the list items, so that code, comments and links are not taken for boxes."""
    from markdown_it import MarkdownIt

    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    tokens = MarkdownIt("commonmark", {"maxNesting": 100}).disable("inline").parse(text)
    heading, ids = "", Counter[str]()
    around: list[tuple[int, _Entry]] = []
    entries, understood = [], _examples(tokens)
    for at, (token, following) in enumerate(pairwise(tokens)):
        if token.type == "heading_open" and not token.level:
            heading = following.content
        if token.type != "list_item_open" or following.type != "paragraph_open":
            continue
        assert token.map and following.map
        first, end = following.map[0], token.map[1]
        if not (box := _BOX.match(content := tokens[at + 2].content)):
            continue
        around = [(last, entry) for last, entry in around if last > first]
        parent = around[-1][1] if around else None
        title = " ".join(content[box.end() :].partition("\n")[0].split())
        context = " > ".join(filter(None, [heading, *(entry.title for _, entry in around)]))
        name = _name(title, context)
        ids[name] += 1
        start = starts[first] + lines[first].index("[") + 1
        entry = _Entry(
            id=name if ids[name] == 1 else f"{name}-{ids[name]}",
            title=title,
            is_done="x" in box[1].lower(),
            span=(start, start + len(box[1])),
            details="\n".join(line.rstrip() for line in lines[first + 1 : end]).strip("\n"),
            context=context,
            parent=parent,
        )
        if parent:
            parent.children.append(entry)
        around.append((end, entry))
        entries.append(entry)
        understood.add(first)
        # What is indented below it is its criteria.
        understood.update(number for number in range(first, end) if lines[number][:1] in " \t>")
    for number, line in enumerate(lines):
        if number not in understood and _LIKE_A_BOX.match(line):
            raise LoopctlError(
                f"In the checklist {file}, line {number + 1} looks like an open box, but Markdown does not "
                f"read it as one: {one_line(line, 80)}\nWrite it as `- [ ] …`, not indented and after a "
                "blank line; or, if it is no task, put it in a code fence or a comment."
            )
    return entries


def _examples(tokens: Sequence["Token"]) -> set[int]:
    """The lines of code and comments. A list indented right below a heading is code only by accident."""
    found: set[int] = set()
    for before, token in pairwise([*tokens[:1], *tokens]):
        is_comment = token.type in ("html_block", "inline") and re.search("<!--|<pre", token.content)
        is_code = token.type == "fence" or (token.type == "code_block" and before.type != "heading_close")
        if token.map and (is_comment or is_code):
            found.update(range(*token.map))
    return found


def _name(title: str, context: str) -> str:
    """The same wherever the line is moved to in its section."""
    words = "-".join(re.findall(r"[a-z0-9]+", title.lower())[:3])[:24].strip("-")
    return f"{words or 'item'}-{digest(f'{context} > {title}')[:4]}"


def _stories(file: str, text: str) -> list[_Entry]:
    try:
        stories = list(_with_passes(json.loads(text)))
    except (ValueError, RecursionError) as error:
        raise LoopctlError(f"The checklist {file} is not JSON: {one_line(str(error))}") from None
    spans = [found.span(2) for found in _JSON_STRING.finditer(text) if found[1] == '"passes"' and found[2]]
    if len(spans) != len(stories) or not all(isinstance(story.get("passes"), bool) for story in stories):
        raise LoopctlError(
            f'In the checklist {file}, each item needs one `"passes"`, which is true or false.'
        )
    entries: dict[str, _Entry] = {}
    for story, span in zip(stories, spans, strict=True):
        story = storable(story)
        title = one_line(str(story.get("title") or story.get("description") or story.get("name") or ""), 300)
        rest = {
            key: value for key, value in story.items() if key not in ("id", "title", "passes", "priority")
        }
        details = json.dumps(rest, indent=1, ensure_ascii=False) if rest else ""
        name = str(story.get("id", "")).strip() or _name(title, details)
        if name in entries:
            raise LoopctlError(f"In the checklist {file}, two items are both {one_line(name)}.")
        entries[name] = _Entry(name, title, story["passes"], span, details, fields=story)

    def rank(entry: _Entry) -> float:
        priority = str(entry.fields.get("priority")).strip().lower()
        number = re.fullmatch(r"p?(-?\d+(?:\.\d+)?)", priority)
        return float(number[1]) if number else _URGENCY.get(priority, float("inf"))

    return _after_dependencies(sorted(entries.values(), key=rank))


def _after_dependencies(entries: list[_Entry]) -> list[_Entry]:
    """Each in its place, but behind what its `dependsOn` names."""
    unseen, ordered = {entry.id: entry for entry in entries}, []
    stack: list[str | _Entry] = [*reversed(unseen)]
    while stack:
        if isinstance(top := stack.pop(), _Entry):
            ordered.append(top)
        elif entry := unseen.pop(top, None):
            needs = entry.fields.get("dependsOn")
            stack += [entry, *map(str, reversed(needs if isinstance(needs, list) else [needs]))]
    return ordered


def _with_passes(value: object) -> Iterator[dict[str, Any]]:
    """Tools differ in what they call the list. An item that lacks the key is yielded too, to be refused."""
    if isinstance(value, dict):
        for each in value.values():
            yield from _with_passes(each)
    elif isinstance(value, list):
        objects = [each for each in value if isinstance(each, dict)]
        if any("passes" in each for each in objects):
            yield from objects
        else:
            for each in objects:
                yield from _with_passes(each)
