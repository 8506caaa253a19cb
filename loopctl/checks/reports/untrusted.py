"""Reading files in places where the candidate's code has run."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_LIMIT = 64 * 2**20


def within(root: Path, path: Path) -> bool:
    """Whether the way from `root` to the folder of `path` is free of symlinks."""
    return os.path.realpath(path.parent) == os.path.normpath(root.resolve() / path.parent.relative_to(root))


def read(root: Path, path: Path) -> bytes | None:
    """The start of a regular file. Links, pipes and devices count as missing."""
    if not within(root, path):
        return None
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                with os.fdopen(descriptor, "rb", closefd=False) as file:
                    return file.read(_LIMIT)
        finally:
            os.close(descriptor)
    return None


def matching(root: Path, pattern: str) -> list[Path]:
    exact = root / pattern
    paths = [exact] if os.path.lexists(exact) else sorted(root.glob(pattern))
    return [path for path in paths if within(root, path)]
