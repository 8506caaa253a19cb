"""Finding the folders of installed dependencies that a copy can borrow from the checkout."""

import os
from collections.abc import Iterator
from pathlib import Path

_NAMES = {"node_modules", "bower_components", "jspm_packages", "__pypackages__"}
# Names too common to trust alone, and what must be inside.
_MARKED_NAMES = {"vendor": ("autoload.php", "modules.txt", "bundle"), "Pods": ("Manifest.lock",)}
# These hold environments that their tool rebuilds, or a copy of node_modules that is only output.
_BUILD_FOLDERS = {".git", ".tox", ".nox", ".next", ".cache", "__pycache__", "build", "dist", "target"}
_MAX_DEPTH = 3


def find_dependencies(checkout: Path, ignored: list[str]) -> tuple[str, ...]:
    """The dependency folders among, or inside, the entries that git does not track."""
    found = {folder for entry in ignored for folder in _search(checkout / entry, _MAX_DEPTH)}
    outermost = (folder for folder in found if found.isdisjoint(folder.parents))
    return tuple(sorted(folder.relative_to(checkout).as_posix() for folder in outermost))


def is_python_environment(folder: Path) -> bool:
    return _holds(folder, "pyvenv.cfg", "conda-meta")


def _holds(folder: Path, *names: str) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def _search(path: Path, depth: int) -> Iterator[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it forgives a permission error)
        return
    if path.name in _NAMES or _holds(path, *_MARKED_NAMES.get(path.name, ())) or is_python_environment(path):
        yield path
    elif depth and not (path.name in _BUILD_FOLDERS or path.is_symlink() or _holds(path, ".git")):
        # git names an untracked folder once, whatever it holds.
        for name in next(os.walk(path), ("", [], []))[1]:
            yield from _search(path / name, depth - 1)
