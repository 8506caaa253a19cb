"""Mistakes that a loop file can make while having the right shape.

These work on the document, not on a Spec, so that they are reported together with any other errors.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import groupby, islice

from loopctl.spec import templates
from loopctl.spec.document import Document, Position, Scalar
from loopctl.spec.fields import Role
from loopctl.spec.problems import Problem
from loopctl.spec.values import quoted

_OPEN_ENDED = re.compile(
    r"""^(?:please\ |try\ to\ )?
          (?:improve|optimi[sz]e|enhance|refactor|clean\ ?up|tidy|polish|increase|reduce|decrease|boost
            |speed\ up|simplify|moderni[sz]e|maximi[sz]e|minimi[sz]e|work\ on|look\ (?:at|into))\b
      | \b(?:better|nicer|cleaner|faster|good|great|improved|as\ possible)\W*$""",
    re.VERBOSE | re.IGNORECASE,
)
_END_STATE = re.compile(
    r"(?<![a-z0-9])\d|\{\{|\b(?:until|so that|pass(?:es|ing)?|green|no|zero|every|each|without)\b",
    re.IGNORECASE,
)
_MOST_PER_TEXT = 20
_LONGEST_COMMAND = 20_000  # shlex is quadratic
_ALWAYS_SUCCEEDS = ("true", "/bin/true", "/usr/bin/true", ":", "echo", "printf", "exit")


def document_problems(document: Document) -> Iterator[Problem]:
    if not isinstance(document.data, dict):
        return
    goal, checks = document.data.get("goal"), document.data.get("verification")
    checks = checks if isinstance(checks, list) else [checks]
    is_measured = any(isinstance(check, dict) and "metric" in check for check in checks)
    if (
        isinstance(goal, Scalar)
        and not is_measured
        and _OPEN_ENDED.search(goal)
        and not _END_STATE.search(goal)
    ):
        message = (
            f"nothing can verify {quoted(goal)}, which names a direction but no end: "
            "say what is true when the work is done, as in `Line coverage is at least 90%.`"
        )
        yield Problem(*goal.start, "warning", message)
    for check in checks:
        # A report with failures fails the check whatever the exit code.
        command = check.get("run") if isinstance(check, dict) and not check.get("report") else None
        if isinstance(command, Scalar) and (cause := never_fails(command)):
            message = f"this check cannot fail, because {cause}: let it exit non-zero until the goal is met"
            yield Problem(*command.start, "warning", message)


def text_problems(document: Document, role: Role, text: Scalar) -> Iterator[Problem]:
    inputs = document.data.get("inputs") if isinstance(document.data, dict) else None
    mistakes = templates.mistakes(role, text, inputs if isinstance(inputs, dict) else ())
    for typed, reason in islice(mistakes, _MOST_PER_TEXT):
        yield Problem(*_find(document, text, typed), "error", reason)
    if not text.is_bare:
        return
    line, column = text.end
    # A comment has a space after its `#`; `Fix issue #12` does not.
    if cut := re.match(r" (#[^\s#]+)", document.lines[line - 1][column - 1 :]):
        message = (
            f"YAML reads {quoted(cut[1])} and what follows as a comment: "
            "put the value in quotes, or a space after `#` if it is a comment"
        )
        yield Problem(line, column + 1, "error" if cut[1][1].isdigit() else "warning", message)
    if role == "path" and re.search(r", | - ", text):
        message = f"{quoted(text)} is read as one path: write several as `[a, b]`, or quote it if it is one"
        yield Problem(*text.start, "warning", message)


def _find(document: Document, text: Scalar, part: str) -> Position:
    (first, column), (last, _) = text.start, text.end
    for number, line in enumerate(document.lines[first - 1 : last], first):
        if (index := line.find(part, column - 1 if number == first else 0)) >= 0:
            return number, index + 1
    return text.start


def never_fails(command: str) -> str | None:
    """Why a check's result is ignored, in the cases where that is plain to see."""
    statements = _statements(command)
    if not statements or re.search(r"\bexit\b(?! +0\b)", command):
        return None
    *earlier, last = statements
    if last[-1] == "&":
        return "`&` leaves it in the background"
    if not (ending := _harmless_ending(last)):
        return None
    # Checks run under `bash -e`, so an earlier line can still fail them.
    if ending[0] == "||" or "set +e" in command or all(map(_harmless_ending, earlier)):
        return f"it ends in {quoted(' '.join(ending))}"
    return None


def _statements(command: str) -> list[list[str]]:
    """The words of each part of a command between `;` or line breaks. Empty if that cannot be told."""
    if len(command) > _LONGEST_COMMAND:
        return []
    code = re.sub(r"(^|\s)#.*|\\\n|(?<=[&|])\n", " ", command)
    lexer = shlex.shlex(code, posix=False, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        return [
            list(words) for is_break, words in groupby(lexer, lambda w: not w.strip(";\n")) if not is_break
        ]
    except ValueError:
        return []


def _harmless_ending(words: list[str]) -> list[str]:
    """The words that make a statement succeed whatever happens, such as `|| true`."""
    operator = max((at for at, word in enumerate(words) if word in ("&&", "||", "|")), default=0)
    match words[operator:]:
        case ["||", program, *_] | [program, *_] if program in _ALWAYS_SUCCEEDS:
            return words[operator:]
    return []
