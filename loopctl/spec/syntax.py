"""Parsing YAML within limits, and saying why it failed in terms of what was typed."""

import re
from typing import Any

import yaml

from loopctl.spec.problems import Unreadable, source_lines

MAX_DEPTH = 32
MAX_NODES = 10_000

_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_MEANING_OF = {
    "*": "an alias",
    "&": "an anchor",
    "!": "a tag",
    "{": "a mapping",
    "[": "a list",
    ">": "a block of text",
    "|": "a block of text",
}
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_FALSE_SPACE = re.compile(r" *+(?:-|(?:- +)?[\w-]+:)?([^\S \t])")
_VALUE_START = re.compile(r"\s*(?:- +)*(?:[\w-]+: +)?")


def position(mark: Any) -> tuple[int, int]:
    return mark.line + 1, mark.column + 1


def position_after(text: str) -> tuple[int, int]:
    lines = source_lines(text)
    return len(lines), len(lines[-1]) + 1


def needs_quotes(character: str) -> str:
    meaning = _MEANING_OF.get(character, "reserved syntax")
    return f"YAML reads an unquoted `{character}` as the start of {meaning}: put the value in quotes"


def compose(text: str) -> yaml.Node:
    """The one document in `text`."""
    if control := _CONTROL.search(text):
        message = f"remove the control character U+{ord(control[0]):04X}, and save the file as UTF-8"
        raise Unreadable(*position_after(text[: control.start()]), message)
    try:
        _screen(text)
        documents = [node for node in yaml.compose_all(text, _Loader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        raise _diagnose(error, source_lines(text)) from None
    if not documents:
        raise Unreadable(1, 1, "the file is empty: a loop needs a `goal` and a `verification`")
    if len(documents) > 1:
        message = "a second YAML document starts here: give each loop its own file"
        raise Unreadable(*position(documents[1].start_mark), message)
    root: yaml.Node = documents[0]
    return root


def _screen(text: str) -> None:
    """Refuse, while still streaming, what would overflow the composer or be dropped by it."""
    depth = nodes = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        nodes += isinstance(event, yaml.NodeEvent)
        where = position(event.start_mark)
        if depth > MAX_DEPTH:
            raise Unreadable(*where, _TOO_DEEP)
        if nodes > MAX_NODES:
            raise Unreadable(*where, f"more than {MAX_NODES:,} values, which is too many for a loop file")
        # Unquoted, `! grep TODO` would lose its `!` and mean the opposite.
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise Unreadable(*where, needs_quotes("!"))


def _diagnose(error: yaml.MarkedYAMLError, lines: list[str]) -> Unreadable:
    complaint = " ".join(filter(None, [error.problem, error.context]))
    found_late = re.search("quoted scalar|simple key|an alias", complaint) and "escape" not in complaint
    line, column = position(error.context_mark if found_late else error.problem_mark)
    if "flow" in complaint and error.context_mark and error.context_mark.line + 1 < line:
        line, column = position(error.context_mark)
    # The parser stumbles over a false space only later.
    for number, earlier in enumerate(lines[:line], 1):
        if space := _FALSE_SPACE.match(earlier):
            message = f"U+{ord(space[1]):04X} looks like a space, but not to YAML: retype it"
            return Unreadable(number, space.end(), message)
    source = lines[line - 1] if line <= len(lines) else ""
    return Unreadable(line, column, _cause(complaint, source, column - 1) or f"not valid YAML: {complaint}")


def _cause(complaint: str, source: str, column: int) -> str | None:
    value = _VALUE_START.sub("", source, count=1)
    at_line_start = not source[:column].strip()
    if re.match(r" *\t", source):
        return "YAML cannot be indented with tabs: use spaces"
    if re.match(r"(<{7}|={7}|>{7})( |$)", source):
        return "this is a marker of an unresolved merge conflict"
    if source.startswith("```"):
        return "this is a Markdown code fence: remove it"
    if "exceeded" in complaint:
        return _TOO_DEEP
    if "escape" in complaint or "hexdecimal" in complaint:
        return "a backslash starts an escape inside double quotes: use single quotes"
    if "quoted scalar" in complaint:
        return "this quote is never closed"
    if "undefined alias" in complaint:
        return f"no anchor has this name. {needs_quotes('*')}"
    if "alias" in complaint:
        return needs_quotes("*")
    if "a tag" in complaint:
        return needs_quotes("!")
    if "cannot start any token" in complaint:
        return needs_quotes(source[column : column + 1])
    if "simple key" in complaint:
        return "expected `key: value`, with a space after the colon, or deeper indentation"
    if "flow" in complaint and source.count("[") + source.count("{") > source.count("]") + source.count("}"):
        return "a bracket opened here is never closed"
    if "flow" in complaint:
        return "inside brackets, separate values with commas and quote any that has one of `[]{},:?`"
    if "mapping values" in complaint and re.match(r"\s*(- +)*[\w-]+$", source[:column]):
        return "this key continues the line above: check its indentation, and that line's `: `"
    if "mapping values" in complaint:
        return "YAML reads an unquoted `: ` as the start of a mapping: put the value in quotes"
    if at_line_start and "block" in complaint:
        return "this line's indentation does not line up with the lines above"
    if value.startswith((*_MEANING_OF, *"%,]}-?")):
        return needs_quotes(value[0])
    if value[:1] in ("'", '"'):
        return "text follows the closing quote: quote the whole value, or write it under `|`"
    return None
