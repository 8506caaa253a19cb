"""Parts of the verifier that live inside source files: Rust's tests, doctests and suppressions."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Versions = dict[str, tuple[str, str]]
"""Each file's text in the base and as edited."""


@dataclass(frozen=True)
class Block:
    name: str
    start: int
    end: int
    source: str
    tests: str
    """What it checks, without the prose and the layout; empty if nothing."""
    stray: str = ""
    """How to keep it when its place in the file is gone."""


def _restore(
    files: Versions, find: Callable[[str], Iterator[Block]], *, keep_new: bool = False
) -> dict[str, str]:
    """Each block is put back where it now stands, which may be in another file."""
    before = {path: _numbered(find(base)) for path, (base, _) in files.items()}
    after = {path: _numbered(find(edited)) for path, (_, edited) in files.items()}
    lost = [
        (path, old)
        for path in files
        for key, old in before[path].items()
        if old.tests and key not in after[path]
    ]
    result = {}
    for path, (_, text) in files.items():
        for key, block in sorted(after[path].items(), key=lambda item: -item[1].start):
            old = before[path].get(key)
            if not old and (moved := next((each for each in lost if _became(each[1], block)), None)):
                lost.remove(moved)
                old = moved[1]
            if block.tests != (old.tests if old else "") and not (keep_new and not (old and old.tests)):
                text = text[: block.start] + (old.source if old else "") + text[block.end :]
        result[path] = text
    for path, old in lost:
        result[path] += f"\n{old.stray}\n"
    return result


def _became(old: Block, new: Block) -> bool:
    """Many blocks are called `mod tests`, so what they hold counts too."""
    functions = [set(re.findall(r"\bfn (\w+)", block.source)) for block in (old, new)]
    related = not functions[0] or bool(functions[0] & functions[1])
    return old.tests == new.tests or (old.name == new.name and related)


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


def restore_rust(files: Versions) -> dict[str, str]:
    with_tests = _restore(files, _rust_tests)
    return _restore(
        {path: (files[path][0], with_tests[path]) for path in files}, _rust_examples, keep_new=True
    )


def rust_product(text: str) -> str:
    """What is left without the tests, and without the documentation, whose examples are tests."""
    for block in reversed(list(_rust_tests(text))):
        text = text[: block.start] + text[block.end :]
    return re.sub(r"#!?\[doc\b.*|(?m:^\s*//.*)", "", text)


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
            yield Block(" ".join(name.split()), item.start(), end, source, "".join(source.split()), source)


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
        yield Block(name, doc.start(1), doc.end(1), doc[1], "".join(examples.split()), stray)
    documented = {doc.end(1) for doc in _RUST_DOC.finditer(text)}
    for item in re.finditer(rf"(?m)^(?:[ \t]*{_ATTRIBUTE})*[ \t]*pub .*?({_RUST_NAME.pattern})", text):
        if item.start() not in documented:
            yield Block(item[1], item.start(), item.start(), "", "")


# Python


def restore_doctests(files: Versions) -> dict[str, str]:
    return _restore(_parsable(files), _docstrings, keep_new=True)


def _parsable(files: Versions) -> Versions:
    return {path: texts for path, texts in files.items() if all(map(parse_python, texts))}


def parse_python(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def has_python_tests(text: str) -> bool:
    return bool(re.search(r"(?m)^(async )?def test_|^class (Test(?![a-z]{2})|.*TestCase\))", text))


def restore_python_tests(files: Versions) -> dict[str, str]:
    """For modules that hold both code and its tests."""
    return _restore(_parsable(files), _python_tests)


def _python_tests(text: str) -> Iterator[Block]:
    for node in ast.parse(text).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            start, end = _span(text, node)
            if has_python_tests(text[start:end]):
                if node.decorator_list:
                    start = text.rfind("@", 0, _span(text, node.decorator_list[0])[0])
                yield Block(node.name, start, end, text[start:end], ast.dump(node), text[start:end])


def _docstrings(text: str) -> Iterator[Block]:
    for node in ast.walk(ast.parse(text)):
        if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if (doc := ast.get_docstring(node)) is not None:
            name = getattr(node, "name", "")
            examples = "\n".join(re.findall(r"(?m)^\s*>>>.*(?:\n.*\S.*)*", doc))
            stray = f"globals().setdefault('__test__', {{}})[{name!r}] = {doc!r}"
            start, end = _span(text, node.body[0])
            yield Block(name, start, end, text[start:end], examples, stray)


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


def without_new_suppressions(files: Versions, pattern: re.Pattern[str]) -> dict[str, str]:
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
