"""Crude edits to code. They need only work often, for each is executed before anything is claimed."""

import ast
import re
from collections.abc import Callable

from loopctl.checks.protection.inline import parse_python

Rewrite = Callable[[str], str]
JS = "[cm]?[jt]sx?"


def replacing(pattern: str, replacement: str) -> Rewrite:
    return lambda text: re.sub(pattern, replacement, text, flags=re.MULTILINE)


def appending(line: str) -> Rewrite:
    return lambda text: f"{text}\n{line}\n"


def prepending(line: str) -> Rewrite:
    """Below a #! line and imports from the future, which must stay first."""
    first = re.compile(r"\A(?:[\s\S]*^from __future__ .*\n|#![^\[].*\n)?", re.MULTILINE)
    return lambda text: first.sub(lambda found: f"{found[0]}{line}\n", text, count=1)


def python_bodies(code: str, *, prefix: str = "") -> Rewrite:
    """Replaces the body of each function whose name starts with `prefix`."""

    def rewrite(text: str) -> str:
        module = parse_python(text)
        nodes = ast.walk(module) if module else ()
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        chosen = [function for function in functions if function.name.startswith(prefix)]
        for function in chosen:
            docstring = function.body[:1] if ast.get_docstring(function) else []
            function.body = [*docstring, *ast.parse(code).body]
        return ast.unparse(module) + "\n" if module and chosen else text

    return rewrite
