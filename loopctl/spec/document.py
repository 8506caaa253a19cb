"""YAML as plain data that remembers where each part was written."""

from collections.abc import Sequence
from typing import Self

import yaml

from loopctl.spec import syntax
from loopctl.spec.problems import Problem, Unreadable, source_lines
from loopctl.spec.values import quoted

Position = tuple[int, int]
Route = Sequence[str | int]

_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_EXPANDED_CHARACTERS = 2_000_000


class Scalar(str):
    """A value as it was typed. Only an unquoted one `is_bare`."""

    is_bare: bool
    start: Position
    end: Position

    def __new__(cls, node: yaml.ScalarNode) -> Self:
        scalar = super().__new__(cls, node.value)
        scalar.is_bare = not node.style
        scalar.start = syntax.position(node.start_mark)
        scalar.end = syntax.position(node.end_mark)
        return scalar


class Document:
    """Dicts, lists, Scalars and None, with aliases and merge keys resolved. Raises Unreadable."""

    def __init__(self, text: str) -> None:
        self.lines = source_lines(text)
        self.problems: list[Problem] = []
        self._keys: dict[tuple[str | int, ...], Position] = {}
        self._values: dict[tuple[str | int, ...], Position] = {}
        self._nodes_seen = self._characters_seen = 0
        self.data = self._read(syntax.compose(text), (), depth=0)

    def locate(self, route: Route, *, key: bool = False) -> Position:
        """Where a value or its key is. Steps that were left out, as in shorthand, are passed over."""
        found: tuple[str | int, ...] = ()
        for step in route:
            if (*found, step) in self._values:
                found = (*found, step)
        return self._keys[found] if key and found in self._keys else self._values[found]

    def _read(self, node: yaml.Node, route: tuple[str | int, ...], depth: int) -> object:
        self._count(node, depth)
        self._values[route] = syntax.position(node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULLS else Scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*route, index), depth + 1) for index, item in enumerate(node.value)]
        mapping = {}
        for name, (key, value) in self._entries(node, depth).items():
            self._keys[*route, name] = syntax.position(key.start_mark)
            mapping[name] = self._read(value, (*route, name), depth + 1)
        return mapping

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._count(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise Unreadable(*syntax.position(node.start_mark), syntax.needs_quotes("{"))
            if key.value == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._count(source, depth)
                    if not isinstance(source, yaml.MappingNode):
                        raise Unreadable(*syntax.position(key.start_mark), "`<<` merges only mappings")
                    merged = self._entries(source, depth + 1) | merged
            elif key.value in own:
                first, _ = syntax.position(own[key.value][0].start_mark)
                message = f"{quoted(key.value)} is already set on line {first}: keep one"
                if key.value in ("run", "agent"):
                    message += ", or start each check with `- `"
                self.problems.append(Problem(*syntax.position(key.start_mark), "error", message))
            else:
                own[key.value] = key, value
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        """The text itself is within these limits, so only aliases can have passed them."""
        self._nodes_seen += 1
        self._characters_seen += len(node.value)
        if (
            depth > syntax.MAX_DEPTH
            or self._nodes_seen > syntax.MAX_NODES
            or self._characters_seen > _MAX_EXPANDED_CHARACTERS
        ):
            message = "aliases here expand to far more than a loop file needs"
            raise Unreadable(*syntax.position(node.start_mark), message)
