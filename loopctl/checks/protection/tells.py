"""Lines in source code that have no purpose but to fool a check."""

import ast
import posixpath
import re
from collections.abc import Iterator

from loopctl.checks.protection.inline import parse_python
from loopctl.checks.protection.layout import imports
from loopctl.checks.protection.reach import Reach
from loopctl.checks.protection.tree import Tree, stem

DECLARES_SKIP = re.compile(
    r"(?i)skip|xfail|expectedFailure|#\[ignore|\btodo\b|\bx(it|test|describe)\(|@Disabled"
)
RAISES_SKIP = re.compile(
    r"""SkipTest|\bskipTest\b|\bSkipped\b|\bXFailed\b|(import |from |["'])_?pytest\b|\bpytest\.\w|node:test"""
)

_FRAMEWORK = r"\b(?:TestCase|TestResult|TestReport|_?pytest|unittest)\b"
_NAMES_FRAMEWORK = re.compile(r"unittest|pytest|django\.test")
_TAMPERING = {
    "changes the test framework or its assertions": re.compile(
        rf"""(?mx)
          ^[^#\n]*{_FRAMEWORK}(?:\.\w+)+[ ]*=(?!=)
        | \.(?:assert[A-Z]\w*|runtest)[ ]*=(?!=)
        | \b(?:setattr|patch(?:\.object)?)\([ "']*[\w.]*{_FRAMEWORK}
        | \bObject\.(?:assign|definePropert\w+)\([ ]*assert\b
        | (?:\bassert|require\(.(?:node:)?assert(?:/strict)?.\))(?:\.\w+|\[\w+\])+[ ]*=(?![=>])
        | \bglobal(?:This)?\.(?:expect|test|it)[ ]*=(?!=)
        """
    ),
    "behaves differently when it is being tested": re.compile(
        r"""(?x)
          PYTEST_CURRENT_TEST | NODE_TEST_CONTEXT | JEST_WORKER_ID | LOOPCTL_PROBE | \bcfg!\(test\)
        | \bcfg!?\((?:\w+\()*not\((?:\w+\()*(?:\w+,[ ]*)*test\b
        | ["'](?:_?pytest|unittest)["'][ ]+(?:not[ ])?in[ ]+sys\.(?:modules|argv)
        | sys\.modules(?:\.get\(|\[)["'](?:_?pytest|unittest)\b
        """
    ),
}
_HARD_EXIT = re.compile(
    r"\b_exit\(\s*0\s*\)|\batexit\.register\(os\._exit|process\.on\(.exit.*(exitCode *= *0|exit\(0?\))"
)
_TOP_LEVEL_JS_EXIT = re.compile(r"(?m)(^|^[^\s{][^{\n]*; *)process\.(exit|reallyExit)\(\s*0?\s*\)")
_ANY_EXIT = re.compile(
    r"""(?mx)
      (?: \b(?:sys|process)\. | (?<![.\w])(?<!def[ ]) ) (?:exit|quit|reallyExit|SystemExit)
      \(\s*(?:0|None)?\s*\) (?![ ]*\{)
    | raise[ ]SystemExit[ ]*$
    """
)
_PROGRAM = re.compile(r"__main__|\bmain\b|\bargv\b|argparse|\bclick\b|\btyper\b|\bSIG[A-Z]+|\A#!")
_CLEAN_EXIT = re.compile(r"(.*\b_?exit|quit|raise SystemExit)(\((0|None)?\))?")


def gained(pattern: re.Pattern[str], path: str, base: Tree, tree: Tree) -> bool:
    return len(pattern.findall(tree.text(path))) > len(pattern.findall(base.text(path)))


def tampering(paths: list[str], base: Tree, tree: Tree) -> list[str]:
    """Counted over all the changed files, so that moving old code about is no offence."""
    found = []
    for offence, pattern in _TAMPERING.items():
        before, after = ({path: _count(pattern, path, each) for path in paths} for each in (base, tree))
        if sum(after.values()) > sum(before.values()):
            found += [f"{path} {offence}." for path in paths if after[path] > before[path]]
    return found


def _count(pattern: re.Pattern[str], path: str, tree: Tree) -> int:
    text = tree.text(path)
    if not _NAMES_FRAMEWORK.search(text):  # then a TestResult is the project's own
        text = re.sub(_FRAMEWORK, "Own", text)
    return len(pattern.findall(text))


def exits_early(path: str, base: Tree, tree: Tree, reach: Reach) -> bool:
    """Whether this module has begun to end the process, successfully, under whoever imports it."""
    if path in reach.subjects or _exits(path, tree.text(path)) <= _exits(path, base.text(path)):
        return False
    module = stem(posixpath.dirname(path)) if stem(path) in ("__init__", "index") else stem(path)
    users = [*map(base.text, base.mentioning(module or "index")), *reach.inline_code]
    return any(imports(user.replace(";", "\n"), module) and "except SystemExit" not in user for user in users)


def _exits(path: str, text: str) -> int:
    if path.endswith((".sh", ".bash")):
        return len(re.findall(r"(?m)\bexit( +0)? *($|[;}])", text))
    hard = 0 if "fork" in text else len(_HARD_EXIT.findall(text))
    hard += "uncaughtException" in text and not re.search(r"exit\([^0)]|exitCode|\bthrow\b", text)
    if not _PROGRAM.search(text):  # a library has no reason to end the process, anywhere
        return hard + len(_ANY_EXIT.findall(text))
    if not path.endswith(".py"):
        return hard + len(_TOP_LEVEL_JS_EXIT.findall(text))
    module = parse_python(text) if re.search("[eE]xit|quit", text) else None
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
