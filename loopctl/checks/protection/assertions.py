"""Telling code that exists to assert from code that only checks its arguments on the way."""

import ast
import re

from loopctl.checks.protection.inline import parse_python

_PYTHON = re.compile(r"assert |raise AssertionError|(\w+\.)*(assert\w+|fail)\(")
_CALL = r"(?:assert[.\w]*!?|expect)\("
_CLOSING = re.compile(rf"=>\s*{_CALL}|\b{_CALL}.*\s*\}}|\bthrow new .*Assertion")
_DEFINITION = re.compile(r"(?m)^(?=\S)(?:.*?\b(?:function|const|let|fn|func)\s+|(?:module\.)?exports\.)(\w+)")


def definitions(path: str, text: str) -> dict[str, bool]:
    """Each top-level function or class, and whether asserting is its purpose."""
    if not path.endswith(".py"):
        _, *pieces = _DEFINITION.split(text)
        named = zip(pieces[::2], pieces[1::2], strict=True)
        return {name: bool(_CLOSING.search(body)) for name, body in named if "require(" not in body}
    module = parse_python(text)
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return {node.name: _asserts(node) for node in (module.body if module else ()) if isinstance(node, kinds)}


def _asserts(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        methods = (each for each in node.body if re.match("test|assert", getattr(each, "name", "")))
        return any(map(_asserts, methods))
    if body := getattr(node, "body", None):
        return _asserts(body[-1])
    return bool(_PYTHON.match(ast.unparse(node)))
