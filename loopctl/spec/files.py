"""Finding loop files, and reviewing each without letting a bad one stop the rest."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from loopctl.errors import UsageError
from loopctl.spec.loader import read_source, review
from loopctl.spec.models import Spec
from loopctl.spec.problems import Problem, SpecError

DEFAULT_FOLDER = Path("loops")


class Review(NamedTuple):
    path: Path
    text: str
    problems: list[Problem]
    spec: Spec | None = None


def find_specs(paths: Sequence[Path] | None, *, may_be_empty: bool = False) -> list[Path]:
    """The files named, and the loop files under the folders named, each once."""
    if not paths and not DEFAULT_FOLDER.is_dir():
        raise UsageError("name a loop file or a folder of them; there is no loops/ here")
    found: list[Path] = []
    for path in paths or [DEFAULT_FOLDER]:
        specs = sorted(_specs_under(path)) if path.is_dir() else [path]
        if not (specs or may_be_empty):
            raise UsageError(f"there are no loop files (*.yaml or *.yml) in {path}")
        found += specs
    return list(dict.fromkeys(found))


def review_file(path: Path) -> Review:
    try:
        text = read_source(path)
    except SpecError as error:
        return Review(path, "", error.problems)
    root = next((folder for folder in path.absolute().parents if (folder / ".git").exists()), Path.cwd())
    spec, problems = review(text, path, root)
    return Review(path, text, problems, spec)


def _specs_under(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            stem, _, suffix = name.lower().rpartition(".")
            if suffix in ("yaml", "yml") and not name.startswith(".") and not stem.endswith(".replies"):
                yield Path(folder, name)
