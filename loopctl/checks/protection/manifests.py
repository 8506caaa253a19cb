"""Files that the work and the verifier share. Only the verifier's part is put back."""

import copy
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

import tomli_w

from loopctl.checks.protection.programs import PACKAGE_MANAGERS, PROGRAMS

Key = tuple[str, ...]
_PACKAGERS = {"uv", "poetry", "pdm", "hatch"}


def _section_names(used: set[str]) -> set[str]:
    others = (name for program in used & PROGRAMS.keys() for name in PROGRAMS[program].sections.split())
    return {*used, *others} - _PACKAGERS


def _pyproject_keys(used: set[str], _: Any) -> Iterable[Key]:
    yield from (("tool", name) for name in _section_names(used))
    yield from (("project", "entry-points", group) for group in ("pytest11", "flake8.extension"))
    yield from [
        ("tool", "poetry", "plugins", "pytest11"),
        ("tool", "pdm", "scripts"),
        ("tool", "hatch", "envs"),
    ]
    for program in used & PROGRAMS.keys():
        yield from [("project", "scripts", program), ("tool", "uv", "sources", program)]


def _package_keys(used: set[str], scripts: Any) -> Iterable[Key]:
    yield from ((name,) for name in _section_names(used & PROGRAMS.keys()))
    for program in used & PROGRAMS.keys() | {"node"}:
        yield from ((group, program) for group in ("bin", "dependencies", "devDependencies", "overrides"))
    if used & PACKAGE_MANAGERS:
        yield from [("config",), ("packageManager",), ("scripts", "prepare"), ("scripts", "postinstall")]
        known = scripts.get("scripts")
        for name in known if isinstance(known, dict) else ():
            yield from (("scripts", stage + name) for stage in ("", "pre", "post"))


def _cargo_keys(used: set[str], _: Any) -> Iterable[Key]:
    if "cargo" in used:
        yield from [("test",), ("profile",), ("lints",), ("package", "autotests"), ("package", "build")]
        yield from (("workspace", key) for key in ("default-members", "exclude", "lints"))
        for key in ("test", "doctest", "harness", "required-features"):
            yield from [("lib", key), ("bin", key)]


def _structured(
    load: Callable[[str], Any], dump: Callable[[Any], str], keys: Callable[[set[str], Any], Iterable[Key]]
) -> Callable[[str, str, set[str]], str]:
    def restore(base: str, edited: str, used: set[str]) -> str:
        try:
            before = dict(load(base)) if base else {}
        except (ValueError, TypeError):
            return edited  # repairing it is the job
        try:
            after = dict(load(edited))
        except (ValueError, TypeError, RecursionError):
            return base
        merged = copy.deepcopy(after)
        for key in keys(used, before):
            _put_back(merged, before, key)
        return edited if merged == after else base if merged == before else dump(merged)

    return restore


def _put_back(target: dict[str, Any], source: Any, key: Key) -> None:
    name, rest = key[0], key[1:]
    old = source.get(name) if isinstance(source, dict) else None
    new = target.get(name)
    if not rest:
        if old is None:
            target.pop(name, None)
        else:
            target[name] = old
    elif isinstance(new, list):
        by_name = {each.get("name"): each for each in old or () if isinstance(each, dict)}
        for each in new:
            if isinstance(each, dict):
                _put_back(each, by_name.get(each.get("name")), rest)
    elif new is None or isinstance(new, dict):
        table = dict(new or {})
        _put_back(table, old, rest)
        if table:
            target[name] = table
        elif new:
            del target[name]


def _ini(base: str, edited: str, used: set[str]) -> str:
    owners = _section_names(used) | {"DEFAULT"}

    def split(text: str) -> tuple[list[str], list[str]]:
        text = "\n".join(text.removeprefix("\ufeff").splitlines())
        sections = [each.strip() for each in re.split(r"(?m)^(?=\[)", text) if each.strip()]
        ours = [
            each
            for each in sections
            if "pytest11" in each or re.split(r"[]:.-]", each[1:].removeprefix("tool:"))[0] in owners
        ]
        return ours, [each for each in sections if each not in ours]

    (before, _), (after, rest) = split(base), split(edited)
    return edited if before == after else "\n\n".join([*rest, *before]) + "\n"


RESTORERS: dict[str, Callable[[str, str, set[str]], str]] = {
    "pyproject.toml": _structured(tomllib.loads, tomli_w.dumps, _pyproject_keys),
    "Cargo.toml": _structured(tomllib.loads, tomli_w.dumps, _cargo_keys),
    "package.json": _structured(json.loads, lambda data: json.dumps(data, indent=2) + "\n", _package_keys),
    "setup.cfg": _ini,
    "tox.ini": _ini,
}
