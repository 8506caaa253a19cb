"""The page as a file. It holds the record only as data, which its script shows only as text."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from loopctl.errors import LoopctlError
from loopctl.record.memory_file import FOLDER

_SCRIPTS = ("elements.js", "charts.js", "overview.js", "run.js", "page.js")
_SIGNATURE = b"<!doctype html>\n<!-- loopctl report -->\n"


def page(overview: Mapping[str, object], packs: Sequence[str]) -> bytes:
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    html = Template(_asset("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # Only a `<` can end a script element.
        overview=json.dumps(overview, separators=(",", ":")).replace("<", "\\u003c"),
        packs="\n".join(f'<script type="application/gzip">{pack}</script>' for pack in packs),
    )
    return _SIGNATURE + html.encode()


def usual_place(root: Path) -> Path:
    """In a folder that ignores itself, or the next run would take the report for the user's work."""
    path = root / FOLDER / "report" / "index.html"
    advice = "Move it, or choose a file with -o FILE."
    if path.resolve() != path:
        raise LoopctlError(f"{path} is, or is behind, a link. {advice}")
    if path.exists() and not _is_a_report(path):
        raise LoopctlError(f"{path} is not an earlier report, so it was left alone. {advice}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not ((ignore := path.with_name(".gitignore")).exists() or ignore.is_symlink()):
        ignore.write_text("/.gitignore\n/index.html\n")
    return path


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def _asset(name: str) -> str:
    return (files("loopctl.report") / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
