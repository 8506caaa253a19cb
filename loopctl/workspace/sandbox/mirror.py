"""Lending dependency folders where nothing can be mounted.

A mirror is a folder of links to the original, except that whatever named the checkout names the copy.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopctl.workspace.dependencies import is_python_environment
from loopctl.workspace.sandbox.installs import (
    cannot_redirect,
    editable_sources,
    is_pointer,
    python_prefixes,
    site_folders,
)
from loopctl.workspace.sandbox.paths import clear_place, entries, exists, has_room, inside, real, text_of
from loopctl.workspace.sandbox.policy import Policy
from loopctl.workspace.sandbox.toolchains import SYSTEM

NODE_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")
_OUTSIDE_MIRROR = "python"
_MAX_SCRIPT_BYTES = 100_000
_MAX_SHEBANG = 127


class Moves:
    """Folders that commands must find somewhere else."""

    def __init__(self, places: Mapping[Path, Path]) -> None:
        self._places = {str(old): str(new) for old, new in places.items()}
        longest_first = sorted(self._places, key=len, reverse=True)
        names = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w.-])(?:{names})(?![\w.+@~-])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._places[match[0]], text)


class Mirrors:
    """The mirrors that make one copy's commands judge that copy."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._outside = _outside_environment(policy)
        # Where an environment outside the checkout, with the project installed in it, is mirrored.
        self.environment = policy.temp / _OUTSIDE_MIRROR if self._outside else None
        places = {real(policy.checkout / name): policy.workspace / name for name in policy.borrowed}
        if self._outside and self.environment:
            places |= dict.fromkeys((self._outside, real(self._outside)), self.environment)
        # The copy may itself lie inside the checkout, as when the checkout is HOME.
        stay = {folder: folder for folder in (policy.workspace, policy.temp)}
        self.moves = Moves(places | stay | {policy.checkout: policy.workspace})

    def build(self) -> None:
        policy = self._policy
        for name in policy.borrowed:
            source = real(policy.checkout / name)
            if not (exists(source) and has_room(policy.workspace, name)):
                continue
            mirror = clear_place(policy.workspace, name)
            if mirror.name == "node_modules":
                self._mirror_modules(source, mirror)
            elif is_python_environment(source):
                self._mirror_python(source, mirror)
            else:
                # Code in it may find the project from its own real path, as Composer's does.
                shutil.copytree(source, mirror, symlinks=True)
        if self._outside:
            self._mirror_python(real(self._outside), clear_place(policy.temp, _OUTSIDE_MIRROR))

    def _link(self, entry: Path, mirror: Path) -> None:
        (mirror / entry.name).symlink_to(self.moves(str(real(entry))) if entry.is_symlink() else entry)

    def _mirror_modules(self, source: Path, mirror: Path) -> None:
        mirror.mkdir()
        for entry in entries(source):
            if (entry.name == ".bin" or entry.name.startswith("@")) and not entry.is_symlink():
                self._mirror_modules(entry, mirror / entry.name)
            elif entry.name not in NODE_CACHES:
                self._link(entry, mirror)

    def _mirror_python(self, source: Path, mirror: Path) -> None:
        (mirror / "bin").mkdir(parents=True)
        # Python takes the folder that holds this file for its environment, so any prefix can become one.
        config = text_of(source / "pyvenv.cfg") or f"home = {source / 'bin'}\n"
        (mirror / "pyvenv.cfg").write_bytes(os.fsencode(config))
        for entry in entries(source):
            if entry.name not in ("bin", "lib", "pyvenv.cfg", "conda-meta", ".lock"):
                self._link(entry, mirror)
        for program in entries(source / "bin"):
            if _is_script(program):
                self._rewrite(program, mirror / "bin")
            elif program.name.startswith(("python", "pypy")):
                (mirror / "bin" / program.name).symlink_to(real(program))
            else:
                self._link(program, mirror / "bin")
        for site in {real(site): site for site in site_folders(source)}.values():
            mirrored_site = mirror / site.relative_to(source)
            mirrored_site.mkdir(parents=True)
            for entry in entries(site):
                if is_pointer(entry):
                    self._rewrite(entry, mirrored_site)
                elif entry.name != "__pycache__":  # it holds the pointers as they were
                    self._link(entry, mirrored_site)

    def _rewrite(self, file: Path, mirror: Path) -> None:
        (mirror / file.name).write_bytes(os.fsencode(_runnable(self.moves(text_of(file)))))
        shutil.copymode(file, mirror / file.name)


def _is_script(file: Path) -> bool:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_SCRIPT_BYTES:
        return False
    return "\0" not in text_of(file)


def _runnable(script: str) -> str:
    """A first line cannot name a Python whose path is long or holds a space; sh can."""
    match = re.match(r"#!(/.*/bin/python[\d.]*)\n", script)
    if not match or (" " not in match[1] and len(match[0]) <= _MAX_SHEBANG):
        return script
    return f"#!/bin/sh\n'''exec' {shlex.quote(match[1])} \"$0\" \"$@\"\n' '''\n{script[match.end() :]}"


def _outside_environment(policy: Policy) -> Path | None:
    """The Python installation, not itself borrowed, that imports the project from the checkout."""
    lent = [real(policy.checkout / name) for name in policy.borrowed]
    found = [
        prefix
        for prefix in python_prefixes(policy)
        if not inside(real(prefix), [policy.checkout, *lent])
        and any(inside(real(source), [policy.checkout]) for source in editable_sources(prefix))
    ]
    for prefix in found:
        shared = inside(real(prefix), SYSTEM) and not is_python_environment(prefix)
        if shared or prefix != found[0] or not exists(prefix / "bin/python"):
            raise cannot_redirect(prefix, policy.checkout)
    return found[0] if found else None
