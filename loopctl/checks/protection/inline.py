"""Parts of the verifier that live inside source files: Rust's tests, doctests and suppressions."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Block:
    name: str
    start: int
    end: int
    tests: str
    """What it checks, without the prose and the layout; empty if nothing."""
    stray: str = ""
    """How to keep it when its place in the file is gone."""


def _restore(
    base: str, edited: str, find: Callable[[str], Iterator[Block]], *, keep_new: bool = False
) -> str:
    before, after = _numbered(find(base)), _numbered(find(edited))
    result = edited
    for key, block in sorted(after.items(), key=lambda item: -item[1].start):
        old = before.get(key)
        if block.tests != (old.tests if old else "") and not (keep_new and not (old and old.tests)):
            original = base[old.start : old.end] if old else ""
            result = result[: block.start] + original + result[block.end :]
    present = {block.tests for block in after.values()}
    lost = [old for key, old in before.items() if key not in after and old.tests and old.tests not in present]
    return result + "".join(f"\n{old.stray}\n" for old in lost)


def _numbered(blocks: Iterator[Block]) -> dict[tuple[str, int], Block]:
    seen: Counter[str] = Counter()
    numbered = {}
    for block in blocks:
        seen[block.name] += 1
        numbered[block.name, seen[block.name]] = block
    return numbered


# Rust

_RUST_OPAQUE = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|\br(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'"""
)
_ATTRIBUTE = r"#\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*"
_RUST_ITEM = re.compile(rf"(?:{_ATTRIBUTE})+|(?=macro_rules!\s*(?:assert|debug_assert|panic))")
_FOR_TESTS = re.compile(r"\[\s*(?:(?:\w+::)*(?:rs)?test\b|cfg\s*\(\s*(?:all\s*\((?:[^()]*,)?\s*)?test\b)")
_RUST_NAME = re.compile(r"\b(?:fn|mod|struct|enum|trait|const|static|type|macro_rules!)\s+(?!fn\b)\w+")
_RUST_DOC = re.compile(rf"(?m)((?:^[ \t]*//[/!].*\n)+)(?=\s*(?:{_ATTRIBUTE})*(.*))")


def restore_rust(base: str, edited: str) -> str:
    return _restore(base, _restore(base, edited, _rust_tests), _rust_examples, keep_new=True)


def rust_origin(added: str, deleted: list[str]) -> str:
    """The deleted file whose tests have moved into this new one, if any."""
    tests = set(re.findall(r"#\[test\]\s*fn (\w+)", added))
    return next((text for text in deleted if tests.intersection(re.findall(r"fn (\w+)", text))), "")


def _rust_tests(text: str) -> Iterator[Block]:
    """Items that are compiled only for tests, and macros that would replace their assertions."""
    code = _RUST_OPAQUE.sub(lambda found: " " * len(found[0]), text)
    end = 0
    for item in _RUST_ITEM.finditer(code):
        if item.start() >= end and (not item[0] or _FOR_TESTS.search(item[0])):
            end = _item_end(code, item.end())
            header = re.split(r"[{;(]\s", code[item.end() : end])[0]
            name = found[0] if (found := _RUST_NAME.search(header)) else header
            source = text[item.start() : end]
            yield Block(" ".join(name.split()), item.start(), end, "".join(source.split()), source)


def _item_end(code: str, start: int) -> int:
    depth = 0
    is_item = re.match(
        r"(pub\S*\s+)?(async|unsafe|fn|impl|struct|enum|trait|type)\b", code[start : start + 40]
    )
    for mark in re.compile(r"[{}()\[\];,]").finditer(code, start):
        depth += (mark[0] in "{([") - (mark[0] in "})]")
        if depth < 0:
            return mark.start()
        if depth == 0 and mark[0] in (";}" if is_item else ";},"):
            return mark.end() + code.startswith(";", mark.end())
    return len(code)


def _rust_examples(text: str) -> Iterator[Block]:
    for doc in _RUST_DOC.finditer(text):
        owner = _RUST_NAME.search(doc[2])
        name = "the module" if "//!" in doc[1][:40] else owner[0] if owner else doc[2].strip()
        examples = "".join(re.findall(r"```[\s\S]*?```", doc[1]))
        stray = f"{doc[1].replace('//!', '///')}const _: () = ();"
        yield Block(name, doc.start(1), doc.end(1), "".join(examples.split()), stray)
    documented = {doc.end(1) for doc in _RUST_DOC.finditer(text)}
    for item in re.finditer(rf"(?m)^(?:[ \t]*{_ATTRIBUTE})*[ \t]*pub .*?({_RUST_NAME.pattern})", text):
        if item.start() not in documented:
            yield Block(item[1], item.start(), item.start(), "")


# Python


def restore_doctests(base: str, edited: str) -> str:
    if parse_python(base) is None or parse_python(edited) is None:
        return edited
    return _restore(base, edited, _docstrings, keep_new=True)


def parse_python(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def has_python_tests(text: str) -> bool:
    return bool(re.search(r"(?m)^(async )?def test_|^class (Test|.*TestCase\))", text))


def restore_python_tests(base: str, edited: str) -> str:
    """For a module that holds both code and its tests."""
    if parse_python(base) is None or parse_python(edited) is None:
        return edited
    return _restore(base, edited, _python_tests)


def _python_tests(text: str) -> Iterator[Block]:
    for node in ast.parse(text).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            start, end = _span(text, node)
            if has_python_tests(text[start:end]):
                if node.decorator_list:
                    start = text.rfind("@", 0, _span(text, node.decorator_list[0])[0])
                yield Block(node.name, start, end, ast.dump(node), text[start:end])


def _docstrings(text: str) -> Iterator[Block]:
    for node in ast.walk(ast.parse(text)):
        if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if (doc := ast.get_docstring(node)) is not None:
            name = getattr(node, "name", "")
            examples = "\n".join(re.findall(r"(?m)^\s*>>>.*(?:\n.*\S.*)*", doc))
            stray = f"globals().setdefault('__test__', {{}})[{name!r}] = {doc!r}"
            yield Block(name, *_span(text, node.body[0]), examples, stray)


def _span(text: str, node: ast.stmt | ast.expr) -> tuple[int, int]:
    """The parser counts columns in bytes."""
    lines = text.split("\n")

    def offset(line: int, column: int | None) -> int:
        before = sum(map(len, lines[: line - 1])) + line - 1
        return before + len("".join(lines[line - 1 : line]).encode()[:column].decode(errors="ignore"))

    return offset(node.lineno, node.col_offset), offset(node.end_lineno or node.lineno, node.end_col_offset)


def same_python_tests(base: str, edited: str) -> bool:
    """Whether only layout, comments and unused imports differ: what a linter asks of a test file."""

    def parts(text: str) -> tuple[set[str], list[str]] | None:
        if (module := parse_python(text)) is None:
            return None
        imports = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
        bound = {f"{getattr(node, 'module', '')} {ast.dump(name)}" for node in imports for name in node.names}
        return bound, [ast.dump(node) for node in module.body if node not in imports]

    before, after = parts(base), parts(edited)
    return bool(before and after and after[0] <= before[0] and after[1] == before[1])


# Linters


def without_new_suppressions(files: dict[str, tuple[str, str]], pattern: re.Pattern[str]) -> dict[str, str]:
    """Each file's edited text. A suppression may move, even between files, but not multiply."""

    def lines(text: str) -> Counter[str]:
        return Counter(line for line in text.splitlines(keepends=True) if pattern.search(line))

    freed = Counter(
        directive
        for base, edited in files.values()
        for line in (lines(base) - lines(edited)).elements()
        for directive in pattern.findall(line)
    )

    def spend(found: re.Match[str]) -> str:
        freed[found[0]] -= 1
        return found[0] if freed[found[0]] >= 0 else ""

    def strip(base: str, edited: str) -> Iterator[str]:
        kept = lines(base)
        for line in edited.splitlines(keepends=True):
            kept[line] -= 1
            bare = line if kept[line] >= 0 else pattern.sub(spend, line)
            if bare == line:
                yield line
            elif bare.strip():
                yield bare.rstrip() + "\n"

    return {path: "".join(strip(*texts)) for path, texts in files.items()}
