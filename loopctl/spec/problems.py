"""What is wrong with a loop file, and how that is shown."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from loopctl.errors import UsageError
from loopctl.text import printable

_EXCERPT_WIDTH = 120
_SECRET = re.compile(
    r"""((?:key|key_env|token|secret|password|authorization)["']?[ ]*[:=]\s*+(?:[>|]-?\s+)?+["']?+)
        (?!(?-i:\$?\{?[A-Z_]+\b(?!-)))  # the name of a variable is no secret
        (?![a-z_]+:\s)                  # nor is the next key
        ([^\r\n,}"']+)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    column: int
    severity: Literal["error", "warning"]
    message: str


class SpecError(UsageError):
    """A loop file that cannot be used. Its text shows every error."""

    def __init__(self, path: Path, text: str, problems: Sequence[Problem]) -> None:
        super().__init__(render(path, text, problems).replace(": error: ", ": ", 1))
        self.problems = list(problems)


class Unreadable(Exception):
    """A problem after which the rest of the file means nothing."""

    def __init__(self, line: int, column: int, message: str) -> None:
        super().__init__(message)
        self.problem = Problem(line, column, "error", message)


def source_lines(text: str) -> list[str]:
    """Split where YAML does, so that line numbers agree."""
    return re.split("\r\n|[\r\n\x85\u2028\u2029]", text.removeprefix("\ufeff"))


def render(path: Path, text: str, problems: Sequence[Problem]) -> str:
    """Each problem as `file:line:column`, above its source line with any secret masked."""
    lines = source_lines(_SECRET.sub(lambda match: match[1] + "*" * len(match[2]), text))
    shown = []
    for problem in problems:
        shown.append(f"{path}:{problem.line}:{problem.column}: {problem.severity}: {problem.message}")
        if problem.line <= len(lines) and lines[problem.line - 1].strip():
            shown += _excerpt(lines[problem.line - 1], problem)
    return "\n".join(printable(line).replace("\n", " ") for line in shown)


def _excerpt(line: str, problem: Problem) -> list[str]:
    column = problem.column - 1
    start = 0 if column < _EXCERPT_WIDTH else column - _EXCERPT_WIDTH // 2
    line = line.replace("\t", " ")
    indent = sum(map(_width, printable(line[start:column])))
    return [f"{problem.line:>4} | {line[start : start + _EXCERPT_WIDTH]}", f"{'':>4} | {' ' * indent}^"]


def _width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
