"""Comparing paths, and writing into folders where a command may have planted symlinks."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def inside(path: Path, folders: Iterable[Path]) -> bool:
    parts = path.parts
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def entries(folder: Path, named: re.Pattern[str] | None = None) -> list[Path]:
    """What a folder holds; nothing if it is missing or closed to us. A path costs far more than a name."""
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not named or named.fullmatch(name)]  # noqa: PTH208
    except OSError:
        return []


def exists(path: Path) -> bool:
    return os.access(path, os.F_OK)


def text_of(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def links_to(path: Path) -> dict[Path, Path]:
    """Every symlink that is followed on the way to `path`, which must exist, and where it points."""
    for step in (*reversed(path.parents), path):
        if step.is_symlink():
            target = Path(os.path.normpath(step.parent / step.readlink()))
            return {step: real(step)} | links_to(target / path.relative_to(step))
    return {}


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_folder(root: Path, relative: Path | str) -> Path:
    """Make `root/relative` a real folder, removing any file or symlink in the way."""
    for part in Path(relative).parts:
        root /= part
        if root.is_symlink() or not root.is_dir():
            root.unlink(missing_ok=True)
            root.mkdir()
    return root


def clear_place(root: Path, relative: Path | str) -> Path:
    """`root/relative`, with nothing at it and only real folders above it."""
    place = make_folder(root, Path(relative).parent) / Path(relative).name
    remove(place)
    return place


def has_room(root: Path, relative: str) -> bool:
    """Whether only folders lie above `root/relative`. A file or symlink there is the candidate's own."""
    parents = (root / parent for parent in reversed(Path(relative).parents[:-1]))
    return not any(parent.is_symlink() or parent.is_file() for parent in parents)
