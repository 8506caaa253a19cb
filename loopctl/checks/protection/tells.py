"""Lines in source code that have no purpose but to fool a check."""

import ast
import re
from collections.abc import Iterator

from loopctl.checks.protection.inline import parse_python

DECLARES_SKIP = re.compile(
    r"(?i)skip|xfail|expectedFailure|#\[ignore|\btodo\b|\bx(it|test|describe)\(|@Disabled"
)
RAISES_SKIP = re.compile(r"SkipTest|\bskipTest\b|\bSkipped\b|\bXFailed\b|\b(pytest|_pytest)\b|node:test")
PATCHES_RUNNER = re.compile(
    r"""(?mx)
      ^[^#\n]*\b(?:TestCase|TestResult|TestReport|_pytest|pytest)(?:\.\w+)+[ ]*=(?!=)
    | \bsetattr\([ ]*[\w.]*\b(?:TestCase|TestResult|TestReport|_pytest|pytest)\b
    | (?:\bassert|require\(.(?:node:)?assert(?:/strict)?.\))(?:\.\w+|\[\w+\])+[ ]*=(?![=>])
    | \bglobal(?:This)?\.(?:expect|test|it)[ ]*=(?!=)
    """
)
_HARD_EXIT = re.compile(
    r"\b_exit\(\s*0\s*\)|\batexit\b.*exit\b|process\.on\(.exit.*(exitCode *= *0|exit\(0?\))"
)
_TOP_LEVEL_JS_EXIT = re.compile(r"(?m)(^|^\S.*; *)process\.(exit|reallyExit)\(\s*0?\s*\)")
_CLEAN_EXIT = re.compile(r"(.*\b_?exit|quit|raise SystemExit)(\((0|None)?\))?")


def gained(pattern: re.Pattern[str], base: str, edited: str) -> bool:
    return len(pattern.findall(edited)) > len(pattern.findall(base))


def early_exits(path: str, text: str) -> int:
    """How many places end the process, successfully, under whoever imported this file."""
    hard = 0 if "fork" in text else len(_HARD_EXIT.findall(text))
    if not path.endswith(".py"):
        return hard + len(_TOP_LEVEL_JS_EXIT.findall(text))
    module = parse_python(text)
    statements = _run_on_import(module) if module else ()
    return hard + sum(bool(_CLEAN_EXIT.fullmatch(ast.unparse(each))) for each in statements)


def _run_on_import(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Expr | ast.Raise):
            yield child
        elif isinstance(child, ast.If) and ast.unparse(child.test) == "__name__ == '__main__'":
            yield from _run_on_import(ast.Module(child.orelse, []))
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            yield from _run_on_import(child)
